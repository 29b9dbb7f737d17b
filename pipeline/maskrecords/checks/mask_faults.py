"""Finds masks that are repeated, inverted or lost."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from maskrecords.checks.findings import Case
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Row
from maskrecords.records.summaries import Summary
from maskrecords.samples.runs import Runs
from maskrecords.text import counted, listed

_WHOLE_SHARE = 0.98
_LARGE_SHARE = 0.5
_BORDER_SHARE = 0.98

# Scaling or cutting can leave the same few pixels of two different masks.
_LEAST_DISTINCTIVE_AREA = 32
# If more samples share their masks, the cause is a fixed camera or a template, not a mistake.
_MOST_SHARING = 3


def repeated_masks(rows: Sequence[Row]) -> Iterator[Case]:
    """Yields the samples in which two instances have the same pixels."""
    for row in rows:
        summary = row.summary
        is_original = summary.shape == summary.original
        repeats = [
            f"{index} ({summary.classes[index]!r})"
            for index in summary.duplicates
            if is_original or _LEAST_DISTINCTIVE_AREA <= summary.areas[index] < summary.num_pixels
        ]
        if repeats:
            subject = "instance {} repeats" if len(repeats) == 1 else "instances {} each repeat"
            yield Case(f"{subject.format(listed(repeats))} an earlier one", (summary.key,))


def shared_masks(rows: Sequence[Row], copies: Sequence[Case]) -> Iterator[Case]:
    """Yields different images that have the same masks. Copies of one image do not count."""
    image_of = {key: case.samples[0] for case in copies for key in case.samples}
    sharing = collections.defaultdict(list)
    for row in rows:
        summary = row.summary
        area = sum(summary.areas)
        is_distinctive = (
            _LEAST_DISTINCTIVE_AREA <= area < summary.num_pixels and not summary.box_only
        )
        if is_distinctive and summary.mask_checksum and len(row.source.records) == 1:
            sharing[summary.mask_checksum, summary.shape, summary.areas].append(row)
    for same in sharing.values():
        if 1 < len(same) <= _MOST_SHARING and len(same) < len(rows):
            keys = tuple(row.summary.key for row in same)
            images = {
                row.source.group or image_of.get(key, key)
                for key, row in zip(keys, same, strict=True)
            }
            if len(images) > 1:
                yield Case(f"{len(keys)} different images have the same masks", keys)


def whole_image_masks(
    dataset: StoredDataset, rows: Sequence[Row], max_decoded: int
) -> tuple[list[Case], int]:
    """Returns the masks that look inverted, and how many large ones were left unchecked.

    Such a mask covers nearly all of its image, or most of it and nearly all of its border.
    """
    # Among several classes, one may well fill a class map, as a forest fills an aerial photo.
    judges_regions = len(dataset.manifest.classes) == 1
    suspects = []
    for row in rows:
        records = row.source.records
        if row.summary.areas and row.summary is records[0].summary:
            # Any object may fill a tile, so tiles are judged together.
            largest = [_largest_mask(placed.summary, judges_regions) for placed in records]
            pixels = sum(p.summary.num_pixels - p.summary.num_ignored for p in records)
            share = min(sum(area for area, _ in largest) / max(pixels, 1), 1)
            if largest[0][0] and share >= (_LARGE_SHARE if len(records) == 1 else _WHOLE_SHARE):
                suspects.append((share, largest[0][1], row))

    cases, doubtful = [], 0
    for share, index, row in sorted(suspects, key=lambda suspect: -suspect[0]):
        name = row.summary.classes[index]
        detail = f"instance {index} ({name!r}) covers {share:.1%} of the image"
        if share < _WHOLE_SHARE:
            doubtful += 1
            if doubtful > max_decoded:
                continue
            sample = dataset.sample(row)
            border = _border_share(sample.instances[index].runs, *sample.geometry.content)
            if border < _BORDER_SHARE:
                continue
            detail += " and surrounds the rest"
        cases.append(Case(detail, (row.summary.key,)))
    return cases, max(0, doubtful - max_decoded)


def _largest_mask(summary: Summary, judges_regions: bool) -> tuple[int, int]:
    """Returns the area and index of the largest mask that should not fill an image, or zeros."""
    exempt = {*summary.crowds, *summary.box_only, *(() if judges_regions else summary.regions)}
    areas: Sequence[int] = summary.areas
    if exempt:
        areas = [0 if index in exempt else area for index, area in enumerate(areas)]
    return (max(areas), areas.index(max(areas))) if areas else (0, 0)


def _border_share(mask: Runs, height: int, width: int) -> float:
    rows, starts, stops = mask.T
    across = (stops - starts)[np.isin(rows, (0, height - 1))].sum()
    return float(across + (starts == 0).sum() + (stops == width).sum()) / (2 * (height + width))


def lost_instances(rows: Sequence[Row]) -> Iterator[Case]:
    """Yields the samples that resizing took instances from, those that lost most first."""
    losses = [(lost, row) for row in rows if (lost := row.source.lost_instances)]
    for lost, row in sorted(losses, key=lambda loss: -loss[0]):
        summary = row.summary
        total = counted(lost + len(summary.areas), "instance")
        change = "from {}x{} to {}x{}".format(*summary.original, *summary.shape)
        yield Case(f"{lost:,} of {total} lost {change}", (summary.key,))
