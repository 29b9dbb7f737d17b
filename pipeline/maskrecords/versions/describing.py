"""Derives a manifest's tables and counts from receipts."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskrecords.records import paths
from maskrecords.records.manifest import ClassEntry, Shard, Split
from maskrecords.records.receipts import Receipt
from maskrecords.records.stored_samples import StoredSample
from maskrecords.records.summaries import Summary
from maskrecords.sources.layout import SourceClass

_LISTED_SHAPES = 20
_SPLIT_ORDER = {"train": 0, "eval": 1}


def samples_of(receipts: Iterable[Receipt]) -> list[StoredSample]:
    return [sample for receipt in receipts for sample in receipt.samples]


def summaries_of(receipts: Iterable[Receipt]) -> list[Summary]:
    return [record.summary for sample in samples_of(receipts) for record in sample.records]


def in_split_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (_SPLIT_ORDER.get(name, 2), name))


def extend_table(
    table: Sequence[ClassEntry], declared: Sequence[SourceClass], seen: Iterable[str], first_id: int
) -> tuple[ClassEntry, ...]:
    """Appends new names to a table: first the declared ones in order, then the rest sorted."""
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
            receipt=f"shards/{name}.json" if receipt.is_json else paths.receipt(name),
            samples=sum(len(sample.records) for sample in receipt.samples),
            size=receipt.size,
            sha256=receipt.sha256,
        )
        for name, receipt in sorted(receipts.items())
    )


def describe_contents(receipts: Mapping[str, Receipt]) -> dict[str, Any]:
    """Returns the manifest's fields that follow from the shards alone."""
    counts: dict[str, list[int]] = collections.defaultdict(list)
    unlabelled: collections.Counter[str] = collections.Counter()
    for receipt in receipts.values():
        unlabelled[receipt.split] += sum(len(s.records) for s in receipt.samples if s.is_unknown)
        counts[receipt.split].extend(len(summary.areas) for summary in summaries_of([receipt]))
    shapes = collections.Counter(summary.shape for summary in summaries_of(receipts.values()))
    return {
        "shards": describe_shards(receipts),
        "splits": {
            name: Split(
                samples=len(counts[name]), instances=sum(counts[name]), unlabelled=unlabelled[name]
            )
            for name in in_split_order(counts)
        },
        "shapes": sorted(shapes, key=lambda shape: (-shapes[shape], shape))[:_LISTED_SHAPES],
        "max_instances": max(map(max, counts.values())),
    }


def label_tallies(unlabelled: int, skipped: int) -> collections.Counter[str]:
    counts = {
        "samples with no mask or label": unlabelled,
        "images skipped for having no labels": skipped,
    }
    return +collections.Counter(counts)


def count_tallies(receipts: Iterable[Receipt], skipped: int) -> dict[str, int]:
    samples = samples_of(receipts)
    tallies = label_tallies(sum(not sample.has_labels for sample in samples), skipped)
    for sample in samples:
        tallies.update(sample.other_tallies)
        tallies["instances removed by resizing"] += sample.lost_instances
    return dict(sorted((+tallies).items()))
