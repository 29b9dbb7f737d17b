"""The files that a build does not use: why, whether they stop it, and how it says so."""

import collections
import glob
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from maskrecords.errors import UsageError
from maskrecords.sources import names
from maskrecords.sources.accounting.images import KnownImages
from maskrecords.sources.accounting.ledger import Found, paths_of
from maskrecords.sources.accounting.suspects import find_suspects
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.remarks import Examples
from maskrecords.storage.local import File
from maskrecords.text import counted, printable

_NO_SAMPLE = "No sample uses it."
_SHOWN_GROUPS = 8

Excuse = Callable[[File], bool]
"""Tells whether the user's options chose other labels in place of a file."""


class Unused(NamedTuple):
    """A listed file that is not read. One that could be labels `stops` a build, unless allowed.

    One that `is_skipped` belongs to a sample that is left out, which another note counts.
    """

    path: str
    reason: str
    could_be_labels: bool = False
    stops: bool = False
    is_skipped: bool = False


def judge_unused(
    layout: Layout,
    files: Sequence[File],
    found: Found,
    entries: Sequence[Entry],
    skipped: Iterable[str],
    is_excused: Excuse,
) -> list[Unused]:
    of_skipped = {path for key in skipped for path in paths_of(found[key])}
    open_cases = [file for file in files if file.path not in layout.left]
    suspects = {}
    if open_cases:
        images = KnownImages(layout.source, found, entries)
        suspects = find_suspects(layout.source, open_cases, images)
    judged = []
    for file in files:
        if form := suspects.get(file):
            stops = not layout.source.may_leave(file.path) and not is_excused(file)
            reason = f"It seems to be {form.name}. {form.way_out}."
            judged.append(Unused(printable(file.path), reason, True, stops))
        else:
            reason = layout.left.get(file.path, _NO_SAMPLE)
            judged.append(Unused(printable(file.path), reason, is_skipped=file.path in of_skipped))
    return judged


class _Kind:
    """Files that are unused for one reason and lie at one depth, and a glob that matches them."""

    def __init__(self, first: Unused) -> None:
        self.examples = Examples()
        self._endings = first.path.split("/")
        self._varies = [False] * len(self._endings)

    def add(self, path: str) -> None:
        self.examples += Examples(1, (path,))
        for depth, (ending, part) in enumerate(zip(self._endings, path.split("/"), strict=True)):
            shared = names.shared_start(reversed(ending), reversed(part))
            self._endings[depth] = ending[len(ending) - shared :]
            self._varies[depth] |= part != ending

    def glob(self) -> str:
        parts = zip(self._varies, map(glob.escape, self._endings), strict=True)
        pattern = [f"*{ending}" if varies else ending for varies, ending in parts]
        # Without a slash, it would match at any depth.
        return "/".join(pattern if len(pattern) > 1 else [".", *pattern])


def describe_unused(unused: Iterable[Unused]) -> list[str]:
    """Returns a note for each reason that files are unused for."""
    by_reason: dict[str, Examples] = collections.defaultdict(Examples)
    for one in unused:
        if not one.is_skipped:
            by_reason[one.reason] += Examples(1, (one.path,))
    return [
        f"Did not read {counted(same.count, 'file')}: {same.listed()}."
        + ("" if reason == _NO_SAMPLE else f" {reason}")
        for reason, same in sorted(by_reason.items(), key=lambda item: item[1].first)
    ]


def check_unused(root: str, unused: Iterable[Unused], listed_in: str = "") -> None:
    """Raises `UsageError` if a file that is not read could be labels."""
    kinds: dict[tuple[str, int, str], _Kind] = {}
    for one in unused:
        if one.stops:
            name = one.reason, one.path.count("/"), names.extension_of(one.path)
            kinds.setdefault(name, _Kind(one)).add(one.path)
    if not kinds:
        return
    shown = sorted(kinds.items(), key=lambda item: item[1].examples.first)[:_SHOWN_GROUPS]
    lines = [f"  {kind.examples.listed()}: {reason}" for (reason, _, _), kind in shown]
    if len(kinds) > len(shown):
        lines.append(f"  And {counted(len(kinds) - len(shown), 'more kind')} of file.")
    patterns = dict.fromkeys(kind.glob() for _, kind in shown)
    flags = " ".join(f"--allow-unused {shlex.quote(pattern)}" for pattern in patterns)
    total = sum(kind.examples.count for kind in kinds.values())
    raise UsageError(
        f"{root}: expected to read every label, found {counted(total, 'unused file')} that could "
        "hold some.\n"
        + "\n".join(lines)
        + (f"\nAll are listed in {listed_in}." if listed_in else "")
        + f"\nIf the data set is right without them, give {flags}"
    )
