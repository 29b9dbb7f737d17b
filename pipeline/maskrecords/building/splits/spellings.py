"""Keeps the groups that a data set has stored as `7.0`, which a table now gives as `7`."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import pyarrow.compute as pc

from maskrecords.sources.entry import Entry
from maskrecords.sources.table_cells import group_in
from maskrecords.text import listed
from maskrecords.versions.stored_shards import HeldSample, StoredShard


@dataclasses.dataclass(frozen=True)
class Spellings:
    """A group's split follows from a hash of its name, so the name must stay as it is stored.

    Attributes:
        stored: The name of each group that is stored only with decimals.
        doubled: The groups that are stored under several names.
    """

    stored: Mapping[str, str] = dataclasses.field(default_factory=dict)
    doubled: frozenset[str] = frozenset()

    @classmethod
    def of(cls, shards: Sequence[StoredShard]) -> Self:
        decimal = sorted(set(_groups_in(shards, r"^-?[0-9]+\.0+(@region|$)")))
        stored = {group_in(name): name for name in decimal}
        whole = _groups_in(shards if stored else (), r"^-?[0-9]+(@region|$)")
        plain = {name for name in whole if name in stored}
        doubled = plain | {group_in(name) for name in decimal if stored[group_in(name)] != name}
        return cls({g: name for g, name in stored.items() if g not in plain}, frozenset(doubled))

    def __bool__(self) -> bool:
        return bool(self.stored or self.doubled)

    def applied(self, entry: Entry, published: Iterable[HeldSample]) -> Entry:
        """A stored sample keeps its own spelling, and a new one takes that of its group."""
        if not (group := entry.group):
            return entry
        own = (one.group.removesuffix(one.region) for one in published if one.group)
        same = (name for name in own if group in (name, group_in(name)))
        return entry._replace(group=next(same, self.stored.get(group, group)))

    def notes(self, seed: int) -> Iterator[str]:
        if self.doubled:
            yield (
                "These groups are stored both with and without .0, so each may lie in two splits "
                f"or folds: {listed(sorted(self.doubled))}. An update moves no sample. To divide "
                f"the samples anew, give --split-seed {seed + 1}."
            )


def _groups_in(shards: Iterable[StoredShard], pattern: str) -> Iterator[str]:
    for shard in shards:
        groups = pc.unique(shard.read(("group",))["group"].cast("string"))
        for name in groups.filter(pc.match_substring_regex(groups, pattern)).to_pylist():
            yield name.partition("@region")[0]
