"""The files that a build does not use: why, whether they stop it, and how it says so."""

import collections
import glob
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from maskrecords.errors import UsageError
from maskrecords.sources import names
from maskrecords.sources.accounting.images import KnownImages
from maskrecords.sources.accounting.ledger import Found
from maskrecords.sources.accounting.suspects import find_suspects
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.storage.local import File
from maskrecords.text import counted, listed, printable

_NO_SAMPLE = "No sample uses it."
_SHOWN_GROUPS = 8

Excuse = Callable[[File], bool]
"""Tells whether the user's options chose other labels in place of a file."""


class Unused(NamedTuple):
    """A listed file that is not read. One that could be labels `stops` a build, unless allowed."""

    path: str
    reason: str
    could_be_labels: bool = False
    stops: bool = False


def judge_unused(
    layout: Layout,
    files: Sequence[File],
    found: Found,
    entries: Sequence[Entry],
    is_excused: Excuse,
) -> list[Unused]:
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
            judged.append(Unused(printable(file.path), layout.left.get(file.path, _NO_SAMPLE)))
    return judged


def _grouped(unused: Iterable[Unused]) -> dict[str, list[Unused]]:
    """Puts files of one kind together, under a glob that matches them."""
    alike = collections.defaultdict(list)
    for one in unused:
        alike[one.reason, one.path.count("/"), names.extension_of(one.path)].append(one)
    return {_glob_of([one.path for one in same]): same for same in alike.values()}


def _glob_of(paths: Collection[str]) -> str:
    pattern = []
    for parts in map(set, zip(*(path.split("/") for path in paths), strict=True)):
        ending = os.path.commonprefix([part[::-1] for part in parts])[::-1]  # noqa: RUF071
        pattern.append(glob.escape(ending) if len(parts) == 1 else f"*{glob.escape(ending)}")
    # Without a slash, it would match at any depth.
    return "/".join(pattern if len(pattern) > 1 else [".", *pattern])


def _examples(same: Sequence[Unused]) -> str:
    return listed((one.path for one in same), 3)


def describe_unused(unused: Sequence[Unused]) -> list[str]:
    """Returns a note for each reason that files are unused for."""
    by_reason = collections.defaultdict(list)
    for one in unused:
        by_reason[one.reason].append(one)
    return [
        f"Did not read {counted(len(same), 'file')}: {_examples(same)}."
        + ("" if reason == _NO_SAMPLE else f" {reason}")
        for reason, same in by_reason.items()
    ]


def check_unused(root: str, unused: Sequence[Unused], listed_in: str = "") -> None:
    """Raises `UsageError` if a file that is not read could be labels."""
    groups = _grouped(one for one in unused if one.stops)
    if not groups:
        return
    shown = list(groups.items())[:_SHOWN_GROUPS]
    lines = [f"  {_examples(same)}: {same[0].reason}" for _, same in shown]
    if len(groups) > len(shown):
        lines.append(f"  And {counted(len(groups) - len(shown), 'more kind')} of file.")
    flags = " ".join(f"--allow-unused {shlex.quote(pattern)}" for pattern, _ in shown)
    raise UsageError(
        f"{root}: expected to read every label, found "
        f"{counted(sum(map(len, groups.values())), 'unused file')} that could hold some.\n"
        + "\n".join(lines)
        + (f"\nAll are listed in {listed_in}." if listed_in else "")
        + f"\nIf the data set is right without them, give {flags}"
    )
