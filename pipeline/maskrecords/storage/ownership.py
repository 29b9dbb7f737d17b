"""The rule for writing among other people's files: replace only what maskrecords itself wrote.

Every writer checks its paths here. Writers differ only in the proof that a file is theirs: a mark
inside the file, or a list of files that they keep beside it.
"""

import contextlib
import os
from collections.abc import Callable
from typing import TypeVar

from maskrecords import storage
from maskrecords.errors import UsageError

_Proof = TypeVar("_Proof")


def check_folder(folder: str, purpose: str) -> None:
    """Raises `UsageError` if a file stands where a folder is to be written."""
    if storage.stat(folder):
        raise UsageError(f"{folder}: expected a folder for {purpose}, found a file. Name another.")


def claim(
    path: str, read_proof: Callable[[str], _Proof], instead: str = "name a new folder"
) -> _Proof | None:
    """Checks that a path may be written to, because it is free or holds a file of ours.

    Args:
        path: The file that is about to be written.
        read_proof: Takes the path of an existing file, and returns what proves it ours. For
            anyone else's file it returns a false value, or raises `ValueError` or `LookupError`.
        instead: What the user can do other than move the file away.

    Returns:
        The proof, or None if the path is free.
    """
    is_file = storage.stat(path) is not None
    if not is_file and not os.path.lexists(path):
        return None
    with contextlib.suppress(ValueError, LookupError):
        if is_file and (proof := read_proof(path)):
            return proof
    raise refusal(path, instead)


def refusal(path: str, instead: str = "name a new folder") -> UsageError:
    return UsageError(
        f"{path}: expected nothing there, or earlier output of this command, found something that "
        f"maskrecords did not write or that was changed since. Move it away, or {instead}."
    )
