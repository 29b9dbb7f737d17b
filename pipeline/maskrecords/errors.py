"""The errors that a user can act on. Each says what was expected, what was found and the fix."""

from typing import NamedTuple


class MaskRecordsError(Exception):
    """The data or the run failed. The command prints the message and exits with status 1."""


class UsageError(MaskRecordsError, ValueError):
    """The call was wrong. The command prints the message and exits with status 2."""


class DataError(MaskRecordsError):
    """A source or a stored data set cannot be used as it is."""


class SampleError(DataError):
    """One sample cannot be used. A build rejects it and goes on."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Rejection(NamedTuple):
    """An input that is not written: its sample's key, the file or folder at fault, and the reason.

    The reason says what was expected, what was found and the fix.
    """

    key: str
    path: str
    reason: str
