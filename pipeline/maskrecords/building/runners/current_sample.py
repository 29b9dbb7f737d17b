"""Lets a build name the sample that a process was reading when it died.

Each process keeps that key in a small file of its own, in a folder that the build reads.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path

FOLDER_VARIABLE = "MASKRECORDS_CURRENT_SAMPLES"

_stop_conditions: set[Callable[[], bool]] = set()


@functools.cache
def _descriptor(folder: str, process: int) -> int:
    return os.open(os.path.join(folder, str(process)), os.O_WRONLY | os.O_CREAT)


def announce(key: str) -> None:
    """Says which sample this process is on, or with "" that it is on none."""
    if any(condition() for condition in tuple(_stop_conditions)):
        raise RuntimeError("The job was cancelled.")
    if folder := os.environ.get(FOLDER_VARIABLE):
        os.pwrite(_descriptor(folder, os.getpid()), key.encode() + b"\0", 0)


def stop_when(condition: Callable[[], bool]) -> None:
    """Makes `announce` raise whenever the condition holds, which ends the task that called it."""
    _stop_conditions.add(condition)


def take_over(process: int) -> None:
    """Makes a dead worker's sample this process's own, just before this one ends too."""
    announce(of_process(os.environ[FOLDER_VARIABLE], process))


def of_process(folder: str, process: int) -> str:
    with contextlib.suppress(FileNotFoundError):
        return Path(folder, str(process)).read_bytes().partition(b"\0")[0].decode()
    return ""
