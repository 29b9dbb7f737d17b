"""Derives a manifest's tables and counts from receipts."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from maskrecords.records import paths
from maskrecords.records.manifest import ClassEntry, Shard, Split
from maskrecords.records.receipts import Receipt
from maskrecords.records.summaries import Summary
from maskrecords.sources.layout import SourceClass

_LISTED_SHAPES = 20
_SPLIT_ORDER = {"train": 0, "eval": 1}


def summaries_of(receipts: Iterable[Receipt]) -> Iterator[Summary]:
    for receipt in receipts:
        for written in receipt.samples:
            for placed in written.records:
                yield placed.summary


def in_split_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (_SPLIT_ORDER.get(name, 2), name))


def extend_table(
    table: Sequence[ClassEntry], declared: Sequence[SourceClass], seen: Iterable[str], first_id: int
) -> tuple[ClassEntry, ...]:
    """Appends the names that a table lacks: those the source declares, then the others sorted."""
    source_ids = {entry.name: entry.source_id for entry in table}
    source_ids.update((name, source_id) for name, source_id in declared)
    source_ids.update((name, None) for name in sorted(set(seen) - source_ids.keys()))
    return tuple(
        ClassEntry(id=number, name=name, source_id=source_id)
        for number, (name, source_id) in enumerate(source_ids.items(), first_id)
    )


def describe_shards(receipts: Mapping[str, Receipt]) -> tuple[Shard, ...]:
    return tuple(
        Shard(
            name=name,
            split=receipt.split,
            path=paths.shard(name),
            receipt=paths.receipt(name),
            samples=sum(len(written.records) for written in receipt.samples),
            size=receipt.size,
            sha256=receipt.sha256,
        )
        for name, receipt in sorted(receipts.items())
    )


def describe_contents(receipts: Mapping[str, Receipt]) -> dict[str, Any]:
    """Returns the manifest's fields that follow from the shards alone."""
    counts: dict[str, list[int]] = collections.defaultdict(list)
    for receipt in receipts.values():
        counts[receipt.split].extend(len(summary.areas) for summary in summaries_of([receipt]))
    shapes = collections.Counter(summary.shape for summary in summaries_of(receipts.values()))
    return {
        "shards": describe_shards(receipts),
        "splits": {
            name: Split(samples=len(counts[name]), instances=sum(counts[name]))
            for name in in_split_order(counts)
        },
        "shapes": sorted(shapes, key=lambda shape: (-shapes[shape], shape))[:_LISTED_SHAPES],
        "max_instances": max(map(max, counts.values())),
    }


def label_tallies(unlabelled: int, skipped: int) -> collections.Counter[str]:
    return +collections.Counter(
        {
            "samples with no mask or label": unlabelled,
            "images skipped for having no labels": skipped,
        }
    )


def count_tallies(receipts: Iterable[Receipt], skipped: int) -> dict[str, int]:
    samples = [written for receipt in receipts for written in receipt.samples]
    tallies = label_tallies(sum(not written.is_labelled for written in samples), skipped)
    for written in samples:
        tallies.update(written.other_tallies)
        tallies["instances removed by resizing"] += written.lost_instances
    return dict(sorted((+tallies).items()))
