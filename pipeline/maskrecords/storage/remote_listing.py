"""Lists a folder in object storage a page at a time, whole or in parts.

Parts are sets of key prefixes, not ranges of keys, because stores disagree on where `/` sorts. In
any of their orders, the keys with one prefix follow one another.
"""

import bisect
import dataclasses
import itertools
import logging
import os
from collections.abc import Iterator
from typing import NamedTuple

from maskrecords.errors import DataError
from maskrecords.storage import remote
from maskrecords.storage.local import File

_LOG = logging.getLogger(__name__)

_PAGE = 1000
_GLANCE = 50
_GLANCES, _GLANCES_PER_PART = 40, 10
# Names that branch this widely at one character count up or are hashes, as the next one will be.
_REGULAR_BRANCHES = 8
_LAST_CHARACTER = "\U0010ffff"


def _objects(folder: str, prefix: str, after: str | None, first_page: int) -> Iterator[File]:
    """Yields the objects with a prefix, folder markers included, by relative paths."""
    start = None if after is None else f"{folder}/{after}"
    try:
        page = remote.page(f"{folder}/{prefix}", start, None, first_page)
    except FileNotFoundError:
        return
    while True:
        for file in page.files:
            yield File(file.path[len(folder) + 1 :], file.size, file.stamp)
        if not page.token:
            return
        page = remote.page(f"{folder}/{prefix}", start, page.token, _PAGE)


def _is_file(folder: str, found: File) -> bool:
    """Tells a file from a folder's marker, and refuses a name that cannot be a relative path."""
    url = f"{folder}/{found.path}"
    if url.endswith("/"):
        if found.size:
            _LOG.warning("%s is taken for a folder, so its %d bytes are not read.", url, found.size)
        return False
    if found.path.startswith("/") or "://" in found.path:
        raise DataError(
            f"{url}: expected a relative path below {folder}, found {found.path!r}, which would "
            "be read as an absolute path or a URL. Rename the object, without the double slash."
        )
    return True


@dataclasses.dataclass(frozen=True)
class PrefixPart:
    """The files whose paths start with one of `prefixes`, and with none of the sorted `skipped`."""

    folder: str
    prefixes: tuple[str, ...] = ("",)
    skipped: tuple[str, ...] = ()

    def files(self) -> Iterator[File]:
        for prefix in self.prefixes:
            yield from (found for found in self._objects(prefix) if _is_file(self.folder, found))

    def _objects(self, prefix: str) -> Iterator[File]:
        objects, passed = _objects(self.folder, prefix, None, _PAGE), None
        while found := next(objects, None):
            index = bisect.bisect_right(self.skipped, found.path) - 1
            if index < 0 or not found.path.startswith(self.skipped[index]):
                yield found
            elif self.skipped[index] != passed:
                passed = self.skipped[index]
                objects = _objects(self.folder, prefix, passed + _LAST_CHARACTER, _GLANCE)


def walk(folder: str) -> Iterator[File]:
    return PrefixPart(folder).files()


class _Branch(NamedTuple):
    """A prefix that many keys have.

    Attributes:
        share: The part of all keys that is guessed to have it.
        keys: The first keys with it; if the branch is a guess, those of the branch above.
        alphabet: The last characters of this prefix and of its siblings.
    """

    share: float
    prefix: str
    keys: list[str]
    alphabet: str = ""


class _Look:
    """Finds where a folder's keys branch, with a limited number of short listings."""

    def __init__(self, folder: str, glances: int) -> None:
        self._folder = folder
        self._glances_left = glances

    def glance(self, prefix: str, after: str | None, count: int = 0) -> list[str]:
        count = count or _GLANCE
        if not self._glances_left:
            return []
        self._glances_left -= 1
        objects = _objects(self._folder, prefix, after, count)
        return [found.path for found in itertools.islice(objects, count)]

    def split(self, branch: _Branch) -> list[_Branch]:
        """Returns the large branches just below one, or none if they cannot be found."""
        share, prefix, keys, alphabet = branch
        following = keys[-1][len(prefix) : len(prefix) + 1]
        if len(alphabet) >= _REGULAR_BRANCHES and following and following in alphabet:
            found = {prefix + character: keys for character in alphabet}
        elif keys[0].startswith(prefix):
            found = self._large_branches(prefix, keys)
        else:
            found = {}
        alphabet = "".join(longer[-1] for longer in found)
        return [_Branch(share / len(found), *each, alphabet) for each in found.items()]

    def _large_branches(self, prefix: str, keys: list[str]) -> dict[str, list[str]]:
        length = self._common_length(prefix, keys) + 1
        found = {}
        while len(keys) == _GLANCE:
            last = keys[-1][:length]
            if earlier := [key for key in keys if key[:length] != last]:
                keys = self.glance(prefix, earlier[-1])
            else:
                found[last] = keys
                keys = self.glance(prefix, last + _LAST_CHARACTER)
        return found if self._glances_left else {}

    def _common_length(self, prefix: str, keys: list[str]) -> int:
        """Returns how many characters all keys with the prefix share, by bisection."""
        least, most = len(prefix), len(os.path.commonprefix(keys))  # noqa: RUF071
        while least < most:
            middle = (least + most + 1) // 2
            if self.glance(prefix, keys[0][:middle] + _LAST_CHARACTER, 1):
                most = middle - 1
            else:
                least = middle
        return least


def divide_listing(folder: str, count: int) -> list[PrefixPart]:
    """Deals out large prefixes. The first part lists whatever no other part has."""
    look = _Look(folder, _GLANCES + _GLANCES_PER_PART * count)
    if count == 1 or not _can_divide(folder, look):
        return [PrefixPart(folder)]
    waiting, final = [_Branch(1.0, "", look.glance("", None))], []
    while waiting:
        branch = waiting.pop(waiting.index(max(waiting)))
        below = look.split(branch) if branch.share * count > 0.75 and branch.keys else []
        if below:
            waiting += below
        else:
            final.append(branch)

    loads = [0.0] * count
    dealt: list[list[str]] = [[] for _ in loads]
    for branch in sorted(final, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += branch.share
        dealt[lightest].append(branch.prefix)
    others = [PrefixPart(folder, tuple(prefixes)) for prefixes in dealt[1:] if prefixes]
    skipped = sorted(prefix for part in others for prefix in part.prefixes)
    return [PrefixPart(folder, skipped=tuple(skipped)), *others]


def _can_divide(folder: str, look: _Look) -> bool:
    """It takes more than a page of files, and a store that can start a listing in the middle."""
    try:
        first = remote.page(f"{folder}/", None, None, _PAGE)
        if not first.token:
            return False
        keys = [file.path[len(folder) + 1 :] for file in first.files] or look.glance("", None)
        return bool(keys) and look.glance("", keys[-1], 1) not in ([], keys[:1])
    except OSError:
        # If the store is out of reach, the listing itself will say so.
        return False
