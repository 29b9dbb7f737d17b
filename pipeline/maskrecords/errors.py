"""The errors that a user can act on. Each says what was expected, what was found and the fix."""

from typing import NamedTuple


class MaskRecordsError(Exception):
    """The data or the run failed. The command prints the message and exits with status 1."""


class UsageError(MaskRecordsError, ValueError):
    """The call was wrong. The command prints the message and exits with status 2."""


class DataError(MaskRecordsError):
    """A source or a stored data set cannot be used as it is."""


class DamagedFileError(DataError):
    """A file of a data set is missing or differs from what the manifest says."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return (
            f"{self.path}: {self.problem}. Run `maskrecords verify` on the data set, "
            "then `maskrecords build` to repair it."
        )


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
