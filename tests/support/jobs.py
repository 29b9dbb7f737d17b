"""Builds that are caught in the middle of their job on a cluster."""

import contextlib
import os
import time

import pytest

from deploy.clusters.servers import missing_tools
from tests.support import slow_layout
from tests.support.folders import file_contents
from tests.support.processes import MASKRECORDS, running, wait_until
from tests.support.sources import write_source

_SAMPLES = 120


def require_java():
    if problem := missing_tools():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)


@contextlib.contextmanager
def underway(folder, *flags):
    """Yields a command that has just begun to decode a source that takes a worker a minute."""
    src = folder / "src"
    write_source(src, _SAMPLES, shapes=[(8, 8)])
    slow = ["--layout", slow_layout.SLOWER]
    with running(*MASKRECORDS, "build", src, folder / "out", *slow, *flags) as command:
        wait_until(lambda: slow_layout.drawn(src) or command.poll() is not None, "a sample")
        assert command.poll() is None, command.stderr.read()
        yield command


def assert_no_more_work(folder):
    """The job of `underway` was cut short, and neither decodes nor writes any more."""
    before = slow_layout.drawn(folder / "src"), file_contents(folder / "out")
    time.sleep(1.5)
    assert (slow_layout.drawn(folder / "src"), file_contents(folder / "out")) == before
    assert len(before[0]) < _SAMPLES
