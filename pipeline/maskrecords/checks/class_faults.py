"""Finds classes that a split lacks, and names that are one name spelled in two ways."""

from collections.abc import Iterator

from maskrecords.checks.findings import Case
from maskrecords.checks.sorted_records import Holders, SortedRecords
from maskrecords.text import counted, spellings


def missing_classes(records: SortedRecords, holders: Holders) -> Iterator[Case]:
    """Yields the names that a split lacks. A split with no labels at all is not counted."""
    splits_of = {name: records.splits_of(ranks) for name, ranks in holders.items()}
    labelled = set().union(*splits_of.values())
    for name in sorted(holders, key=lambda name: ("train" in splits_of[name], -len(holders[name]))):
        if lacking := sorted(labelled - splits_of[name]):
            having = " and ".join(sorted(splits_of[name]))
            yield Case(
                f"{name!r} is not in {' or '.join(lacking)}, but in "
                f"{counted(len(holders[name]), 'sample')} of {having}",
                records.keys_of(holders[name]),
            )


def similar_names(records: SortedRecords, holders: Holders) -> Iterator[Case]:
    """Yields each set of spellings, with the samples of all but the commonest."""
    for names in spellings(holders):
        names.sort(key=lambda name: -len(holders[name]))
        keys = dict.fromkeys(key for name in names[1:] for key in records.keys_of(holders[name]))
        uses = (f"{name!r} in {counted(len(holders[name]), 'sample')}" for name in names)
        yield Case(", ".join(uses), tuple(keys))
