"""A helper process that imports a heavy library while the build goes on, then runs calls.

It leads a process group of its own, which dies with the build however the build ends, and its
output, that of C libraries included, stays out of the user's terminal.
"""

import contextlib
import importlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self

import cloudpickle

from maskrecords import console
from maskrecords.building.runners import current_sample
from maskrecords.errors import MaskRecordsError

_LOG = logging.getLogger(__name__)
_POLL_SECONDS = 0.25

WORKER_DIED = 70
"""The exit status of a helper process that lost one of its own workers."""


class HelperProcess:
    """Calls one function, in a helper process or, if `inline`, in this one.

    `function` is `module:name`, and the module is imported only where the function runs. `task`
    says in messages what the function does.
    """

    def __init__(self, task: str, function: str, inline: bool) -> None:
        self._task = task
        self._function = function
        self._inline = inline
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Starts the imports, ahead of a call."""
        if self._inline or self._process:
            return
        self._connection, theirs = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._samples = tempfile.TemporaryDirectory()
        is_verbose = _LOG.isEnabledFor(logging.DEBUG)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._function, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=2 if is_verbose else self._output,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env={
                    # Workers are processes already; a thread pool in each would only contend.
                    "OPENBLAS_NUM_THREADS": "1",
                    # With an arena for each of gRPC's threads, freed shuffle data is never reused.
                    "MALLOC_ARENA_MAX": "1",
                    **os.environ,
                    current_sample.FOLDER_VARIABLE: self._samples.name,
                    "PYTHONPATH": os.pathsep.join([*filter(None, sys.path), os.getcwd()]),
                },
            )

    def stop(self) -> None:
        if self._process is None:
            return
        with self._connection, self._output, self._samples:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._process = None

    def call(self, *arguments: Any, while_waiting: Callable[[], None] = lambda: None) -> Any:
        """Returns the function's result. A helper process ends with the call."""
        if self._inline:
            return _run(self._task, self._function, arguments)
        self.start()
        assert self._process is not None
        try:
            self._connection.send_bytes(cloudpickle.dumps((self._task, arguments)))
            while not self._connection.poll(_POLL_SECONDS):
                if self._process.poll() is not None and not self._connection.poll():
                    raise EOFError
                while_waiting()
            result, error, details = self._connection.recv()
        except (EOFError, ConnectionError):
            raise self._died() from None
        finally:
            self.stop()
        if error:
            error.add_note(details)
            raise error
        return result

    def _died(self) -> MaskRecordsError:
        assert self._process is not None
        status = self._process.wait()
        self._output.seek(0)
        last_lines = self._output.read().decode(errors="replace").strip().splitlines()[-1:]
        cause = f"was killed by signal {-status}" if status < 0 else f"ended: {''.join(last_lines)}"
        if status == WORKER_DIED:
            cause = "ended because a worker died"
        if key := current_sample.of_process(self._samples.name, self._process.pid):
            cause += f", while on the sample {key}. If that happens again, look at its files"
        return MaskRecordsError(
            f"The process for {self._task} {cause}. If memory ran out, give fewer --workers. "
            "Nothing was published; run the command again to go on from the finished work."
        )


def _run(task: str, function: str, arguments: tuple[Any, ...]) -> Any:
    module, _, name = function.partition(":")
    try:
        return getattr(importlib.import_module(module), name)(*arguments)
    except MaskRecordsError:
        raise
    except Exception as error:
        # A runner hands on a worker's whole traceback as the message; its end says what happened.
        cause = "".join(traceback.format_exception_only(error)).strip().splitlines()[-1]
        raise MaskRecordsError(
            f"{task.capitalize()} failed: {cause}. Nothing was published; mend the cause "
            "(--verbose shows more), then run the command again to go on from the finished work."
        ) from error


def die_with_parent() -> None:
    """Ends this process group once the build's end of standard input closes."""

    def watch() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _serve(function: str, descriptor: str) -> None:
    die_with_parent()
    console.collect_garbage_seldom()
    logging.basicConfig(level=logging.INFO)
    connection = Connection(int(descriptor))
    with console.fast_imports():
        importlib.import_module(function.partition(":")[0])
    task, arguments = pickle.loads(connection.recv_bytes())
    try:
        connection.send((_run(task, function, arguments), None, ""))
    except MaskRecordsError as error:
        connection.send((None, error, traceback.format_exc()))
    # The build kills this process; an orderly exit of TensorFlow or gRPC would only take time.
    threading.Event().wait()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
