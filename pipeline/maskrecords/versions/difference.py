"""Compares what a source holds with what is stored, to find the least work that updates it.

Each sample is compared by itself, on any worker. What becomes of a shard then follows from how
many samples have each `Place`.
"""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from maskrecords.records.stored_samples import Tags
from maskrecords.versions.fingerprints import Fingerprints
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.shards import batch_shards
from maskrecords.versions.stored_shards import HeldSample


class WantedSample(NamedTuple):
    """How a sample must be stored in order to be up to date."""

    fingerprint: str
    split: str
    tags: Tags


class Place(NamedTuple):
    """Where a sample belongs, and where it is.

    Attributes:
        split: The split that it belongs in.
        current: The shards that hold it just as it is wanted.
        usable: An intact shard that has its records, if there is one.
    """

    split: str
    current: tuple[str, ...] = ()
    usable: str | None = None


def place_of(
    wanted: WantedSample,
    held: Iterable[HeldSample],
    intact: Collection[str],
    fingerprints: Fingerprints,
) -> Place:
    same = [one for one in held if fingerprints.of_stored(one) == wanted.fingerprint]
    current = [one.shard for one in same if (one.split, one.tags) == wanted[1:]]
    usable = min((one.shard for one in same if one.shard in intact), default=None)
    return Place(wanted.split, tuple(sorted(current)), usable)


@dataclasses.dataclass(frozen=True)
class Changes:
    """What an update must do with the samples of each place. Those of any other are decoded.

    Attributes:
        kept: The shards that stay as they are.
        settled: The places whose samples are in those shards.
        copies: The places whose samples are copied, each with the number of its new shard.
        repairs: The places whose samples were in a damaged shard, each with that shard's name.
    """

    kept: list[str]
    settled: set[Place]
    copies: dict[Place, int]
    repairs: dict[Place, str]


def find_changes(
    places: Mapping[Place, int], held: Mapping[str, int], inventory: Inventory
) -> Changes:
    """Takes the number of samples that have each place, and the number that each shard holds."""
    by_shard = collections.defaultdict(list)
    for place in places:
        for name in place.current:
            by_shard[name].append(place)
    left = set(places)

    def take_all(name: str) -> bool:
        """Takes a shard's samples out of `left`, if every one is wanted just as it is stored."""
        own = by_shard[name]
        wanted = sum(map(places.__getitem__, own))
        if is_current := 0 < wanted == held[name] and left.issuperset(own):
            left.difference_update(own)
        return is_current

    kept = list(filter(take_all, inventory.shards))
    settled = places.keys() - left
    usable = sorted(place for place in left if place.usable)
    left.difference_update(usable)
    repairs = {
        place: name for name in filter(take_all, inventory.damaged) for place in by_shard[name]
    }

    copies: dict[Place, int] = {}
    for split in {place.split for place in usable}:
        own = sorted(
            (place for place in usable if place.split == split), key=lambda p: str(p.usable)
        )
        sizes = [
            (places[place], inventory.shards[name].shard.size * places[place] // held[name])
            for place, name in ((place, str(place.usable)) for place in own)
        ]
        copies.update(zip(own, batch_shards(sizes), strict=True))
    return Changes(kept, settled, copies, repairs)
