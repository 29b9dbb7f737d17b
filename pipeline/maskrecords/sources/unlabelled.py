"""Tells the images that show no object from those whose labels are not known."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, Self

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.sources.remarks import COUNT, EXAMPLES, Examples, Remark
from maskrecords.text import counted

Home = tuple[str | None, str | None]
"""An image's split, or else its folder."""


class Gap(NamedTuple):
    """What a key has: an image and labels, only labels, or only an image, which may be a copy."""

    kind: Literal["labelled", "stray", "bare", "copy"]
    home: Home


class Negatives(NamedTuple):
    """Whether images without labels show no object, in any home but the `unlabelled` ones."""

    exist: bool = True
    unlabelled: frozenset[Home] = frozenset()


@dataclasses.dataclass
class Gaps:
    """Where a source has labels, where it has images without them, and how many lack an image."""

    labelled: set[Home]
    bare: collections.Counter[Home]
    strays: int

    @classmethod
    def of(cls, gaps: Iterable[Gap]) -> Self:
        counts = collections.Counter(gaps)
        return cls(
            {home for kind, home in counts if kind == "labelled"},
            collections.Counter({gap.home: n for gap, n in counts.items() if gap.kind == "bare"}),
            sum(count for gap, count in counts.items() if gap.kind == "stray"),
        )

    def add(self, other: "Gaps") -> None:
        self.labelled |= other.labelled
        self.bare += other.bare
        self.strays += other.strays

    def negatives(self, pairs_by_name: bool) -> Negatives:
        """An image lacks labels because it is empty only where others of its home have some.

        And not while some labels have found no image, if they may be such an image's.
        """
        likely = sum(count for home, count in self.bare.items() if home in self.labelled)
        if self.strays and (pairs_by_name or likely <= self.strays):
            return Negatives(exist=False)
        return Negatives(unlabelled=frozenset(self.bare.keys() - self.labelled))


def find_gaps(layout: Layout, found: Mapping[str, list[Entry | Rejection]]) -> dict[str, Gap]:
    """Describes each key, if the layout's format gives no labels to an image that is empty."""
    if not layout.omits_negatives or layout.source.options.unlabelled:
        return {}
    gaps = {}
    for key, parts in found.items():
        entries = [part for part in parts if isinstance(part, Entry)]
        split = next((entry.split for entry in entries if entry.split), None)
        home = split, None if split else names.folder_of(key)
        if not any(entry.images for entry in entries):
            gaps[key] = Gap("stray", home)
        elif any(entry.has_labels for entry in entries):
            gaps[key] = Gap("labelled", home)
        elif all(entry.is_labelled is None for entry in entries):
            gaps[key] = Gap("copy" if names.is_copy(key) else "bare", home)
    return gaps


def mark_negatives(
    layout: Layout,
    found: Mapping[str, list[Entry | Rejection]],
    gaps: Mapping[str, Gap],
    negatives: Negatives,
) -> None:
    """Marks the images that show no object, by these `negatives` or by the last version."""
    keys = [
        key
        for key, (kind, home) in gaps.items()
        if (kind == "bare" and negatives.exist and home not in negatives.unlabelled)
        or (kind in ("bare", "copy") and key in layout.source.last.negatives)
    ]
    for key in keys:
        found[key].append(Entry(key, is_labelled=True))
    text = (
        f"Took {COUNT} without labels as showing no object: {EXAMPLES}. If they are not labelled "
        "yet, give --unlabelled keep."
    )
    layout.notes.append(Remark(text, keys, "image"))


def describe_unlabelled(samples: int, unknown: Examples, skipped: Examples) -> Iterator[str]:
    advice = "If all of them show no object, --unlabelled empty has them learned as such."
    if skipped:
        yield (
            f"Skipped {counted(skipped.count, 'image')} with no mask or label: "
            f"{skipped.listed()}. --unlabelled keep stores them as not labelled. {advice}"
        )
    if 0 < unknown.count < samples:
        yield (
            f"Kept {counted(unknown.count, 'image')} as not labelled, never to be learned or "
            f"scored: {unknown.listed()}. {advice}"
        )
