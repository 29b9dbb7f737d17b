"""Compares what a source holds with what is in stock, to find the least that must be done."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from maskrecords.building.planning import Plan
from maskrecords.building.stock import Stock
from maskrecords.layouts.entry import Entry
from maskrecords.records.receipts import Rejected, Written


class Wanted(NamedTuple):
    """How a sample must be stored in order to be up to date."""

    fingerprint: str
    split: str
    group: str | None


class Move(NamedTuple):
    """A sample whose records are up to date, in a shard that is not."""

    shard: str
    written: Written
    split: str


@dataclasses.dataclass(frozen=True)
class Changes:
    """Every wanted sample, under exactly one heading.

    Attributes:
        kept: The shards that stay as they are.
        moves: The samples to copy into new shards, without decoding.
        rejections: The samples that are known to fail.
        pending: The keys of the samples to decode.
        repairs: For those that were in a damaged shard, its name.
    """

    kept: list[str]
    moves: list[Move]
    rejections: list[Rejected]
    pending: list[str]
    repairs: dict[str, str]


def wanted_samples(entries: Iterable[Entry], plan: Plan) -> dict[str, Wanted]:
    shapes = plan.options.shapes()
    return {
        entry.key: Wanted(
            plan.recipe.fingerprint(entry, shapes), plan.split_rule.split_of(entry), entry.group
        )
        for entry in entries
    }


def compare(wanted: Mapping[str, Wanted], stock: Stock, plan: Plan) -> Changes:
    """Finds each wanted sample in the stock, or among the rejections, or leaves it pending."""
    left = dict(wanted)

    def take_all(split: str, samples: Iterable[Written]) -> bool:
        stored = {s.key: Wanted(plan.recipe.renewed(s), split, s.group) for s in samples}
        is_current = stored.items() <= left.items()
        for key in stored if is_current else ():
            del left[key]
        return is_current

    kept = [name for name, (r, _) in stock.shards.items() if take_all(r.split, r.samples)]
    repairs = {
        written.key: name
        for name, receipt in stock.damaged.items()
        if take_all(receipt.split, receipt.samples)
        for written in receipt.samples
    }

    moves = []
    for name, (receipt, _) in list(stock.shards.items()):
        usable = [
            written
            for written in receipt.samples
            if written.key in left and left[written.key].fingerprint == plan.recipe.renewed(written)
        ]
        for written in usable if usable and stock.is_whole(name) else ():
            _, split, group = left.pop(written.key)
            moves.append(Move(name, dataclasses.replace(written, group=group), split))

    left.update((key, wanted[key]) for key in repairs)
    rejections = []
    for key, rejected in stock.rejections.items():
        if key in left and rejected.fingerprint in (
            None,
            plan.recipe.failure_fingerprint(left[key].fingerprint),
        ):
            rejections.append(rejected)
            del left[key]
    return Changes(kept, moves, rejections, sorted(left), repairs)
