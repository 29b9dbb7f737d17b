"""Runs one update many times, each on its own copy of OUT, killed just before its n-th change.

Usage: kill_at_each_step.py SRC OUT COPIES. The copies are COPIES/1, COPIES/2, ...; the last is
the first that ran to its end.
"""

import itertools
import os
import shutil
import signal
import sys

import maskrecords
import maskrecords.building.beam.pipeline  # Loaded once, before the forks.


def build_until(step, src, out):
    changes = itertools.count(1)

    def hook(event, arguments):
        is_change = event in ("os.rename", "os.remove", "os.rmdir")
        path = str(arguments[0]) if is_change else ""
        if path.startswith(out) and os.path.exists(path) and next(changes) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    maskrecords.build(src, out, workers=0)


def main(src, out, copies):
    for step in itertools.count(1):
        copy = shutil.copytree(out, f"{copies}/{step}")
        if not (child := os.fork()):
            build_until(step, src, copy)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
