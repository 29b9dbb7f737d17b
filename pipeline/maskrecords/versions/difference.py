"""Compares what a source holds with what is stored, to find the least work that updates it."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from maskrecords.records.rejections import StoredRejection
from maskrecords.records.stored_samples import StoredSample
from maskrecords.versions.fingerprints import Fingerprints
from maskrecords.versions.inventory import Inventory


class WantedSample(NamedTuple):
    """How a sample must be stored in order to be up to date."""

    fingerprint: str
    split: str
    group: str | None
    is_unknown: bool


class Move(NamedTuple):
    """A sample whose records are up to date, but must be copied out of an outdated shard."""

    shard: str
    sample: StoredSample
    split: str


@dataclasses.dataclass(frozen=True)
class Changes:
    """What an update must do. Each sample is in exactly one of the first four attributes.

    Attributes:
        kept: The shards that stay as they are.
        moves: The samples to copy into new shards, without decoding.
        rejections: The samples that are known to fail.
        pending: The keys of the samples to decode.
        repairs: For each pending sample that was in a damaged shard, the name of that shard.
    """

    kept: list[str]
    moves: list[Move]
    rejections: list[StoredRejection]
    pending: list[str]
    repairs: dict[str, str]


def compare(
    wanted: Mapping[str, WantedSample], inventory: Inventory, fingerprints: Fingerprints
) -> Changes:
    """Finds each wanted sample in the inventory, or among the rejections, or leaves it pending."""
    left = dict(wanted)

    def take_all(split: str, samples: Iterable[StoredSample]) -> bool:
        """Takes a shard's samples out of `left`, if every one is stored just as it is wanted."""
        stored = {
            s.key: WantedSample(fingerprints.of_stored(s), split, s.group, s.is_unknown)
            for s in samples
        }
        if is_current := stored.items() <= left.items():
            for key in stored:
                del left[key]
        return is_current

    kept = [name for name, (r, _) in inventory.shards.items() if take_all(r.split, r.samples)]
    repairs = {
        sample.key: name
        for name, receipt in inventory.damaged.items()
        if take_all(receipt.split, receipt.samples)
        for sample in receipt.samples
    }

    moves = []
    for name, (receipt, _) in list(inventory.shards.items()):
        usable = [
            sample
            for sample in receipt.samples
            if sample.key in left and left[sample.key].fingerprint == fingerprints.of_stored(sample)
        ]
        if usable and inventory.is_intact(name):
            for sample in usable:
                _, split, group, is_unknown = left.pop(sample.key)
                moved = dataclasses.replace(sample, group=group, is_unknown=is_unknown)
                moves.append(Move(name, moved, split))

    left.update((key, wanted[key]) for key in repairs)
    rejections = []
    for key in left.keys() & inventory.rejections.keys():
        known = inventory.rejections[key]
        if known.fingerprint in (None, fingerprints.of_failure(left[key].fingerprint)):
            rejections.append(known)
            del left[key]
    return Changes(kept, moves, rejections, sorted(left), repairs)
