"""Finds classes that a split lacks, and names that are one name spelled in two ways."""

import collections
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from maskrecords.checks.findings import Case
from maskrecords.records.index import Row
from maskrecords.text import counted

Holders = Mapping[str, Sequence[Row]]

# An underscore stands for a space, except in numbers such as `1_11` and `11_1`.
_SPACING = re.compile(r"[\s\u200b\ufeff]|(?<!\d)_|_(?!\d)")


def holders_of_names(rows: Sequence[Row]) -> tuple[Holders, Holders]:
    """Returns the rows that have each object class, and those that have each whole-image label."""
    classes, labels = collections.defaultdict(list), collections.defaultdict(list)
    for row in rows:
        for name in set(row.summary.classes):
            classes[name].append(row)
        if row.summary.label is not None:
            labels[row.summary.label].append(row)
    return dict(sorted(classes.items())), dict(sorted(labels.items()))


def missing_classes(holders: Holders) -> Iterator[Case]:
    """Yields the names that a split lacks. A split with no labels at all is not counted."""
    splits_of = {name: {row.shard.split for row in rows} for name, rows in holders.items()}
    labelled = set().union(*splits_of.values())
    for name in sorted(holders, key=lambda name: ("train" in splits_of[name], -len(holders[name]))):
        if lacking := sorted(labelled - splits_of[name]):
            having = " and ".join(sorted(splits_of[name]))
            yield Case(
                f"{name!r} is not in {' or '.join(lacking)}, but in "
                f"{counted(len(holders[name]), 'sample')} of {having}",
                tuple(row.summary.key for row in holders[name]),
            )


def similar_names(holders: Holders) -> Iterator[Case]:
    """Yields each set of spellings, with the samples of all but the commonest."""
    spellings = collections.defaultdict(list)
    for name in holders:
        spellings[_SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())].append(name)
    for names in spellings.values():
        if len(names) > 1:
            names.sort(key=lambda name: -len(holders[name]))
            keys = dict.fromkeys(row.summary.key for name in names[1:] for row in holders[name])
            uses = (f"{name!r} in {counted(len(holders[name]), 'sample')}" for name in names)
            yield Case(", ".join(uses), tuple(keys))
