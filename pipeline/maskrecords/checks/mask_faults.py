"""Finds masks that are repeated, inverted or lost."""

import sys
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.checks import vectors
from maskrecords.checks.findings import Case
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.checks.vectors import Lists
from maskrecords.records.digests import DIGEST, digests
from maskrecords.samples.runs import Runs
from maskrecords.text import counted, listed

_WHOLE_SHARE = 0.98
_LARGE_SHARE = 0.5
_BORDER_SHARE = 0.98

# Scaling or cutting can leave the same few pixels of two different masks.
_LEAST_DISTINCTIVE_AREA = 32
# If more samples share their masks, the cause is a fixed camera or a template, not a mistake.
_MOST_SHARING = 3

_SIZES = ("original_height", "original_width", "height", "width")


def _case(records: SortedRecords, rank: int, detail: str) -> Case:
    """Every sample may have a case, so those that say the same share their text."""
    return Case(sys.intern(detail), (records.key(rank),))


def repeated_masks(records: SortedRecords) -> list[Case]:
    """Returns the samples in which two instances have the same pixels."""
    cases = []
    for ranks, table in records.parts("duplicates", "classes", "areas", "num_pixels", *_SIZES):
        has_any = vectors.lengths_of(table["duplicates"]) > 0
        for rank, row in zip(ranks[has_any], vectors.each_row(table.filter(has_any)), strict=True):
            is_original = all(row[side] == row[f"original_{side}"] for side in ("height", "width"))
            repeats = [
                f"{index} ({row['classes'][index]!r})"
                for index in row["duplicates"]
                if is_original or _LEAST_DISTINCTIVE_AREA <= row["areas"][index] < row["num_pixels"]
            ]
            if repeats:
                subject = "instance {} repeats" if len(repeats) == 1 else "instances {} each repeat"
                detail = f"{subject.format(listed(repeats))} an earlier one"
                cases.append(_case(records, rank, detail))
    return sorted(cases, key=lambda case: case.samples[0])


def shared_masks(records: SortedRecords, copies: Iterable[Sequence[str]]) -> Iterator[Case]:
    """Yields different images that have the same masks. Copies of one image do not count."""
    ranks, firsts = _distinctive_masks(records)
    sizes = np.bincount(firsts)[firsts]
    few = np.flatnonzero((sizes > 1) & (sizes <= _MOST_SHARING) & (sizes < len(records)))
    few = few[np.argsort(firsts[few], kind="stable")]
    image_of = {key: keys[0] for keys in copies for key in keys}
    for run in vectors.runs_of(firsts[few]):
        same = ranks[few[run]].tolist()
        keys = records.keys_of(same)
        images = {
            records.groups[rank].as_py() or image_of.get(key, key)
            for key, rank in zip(keys, same, strict=True)
        }
        if len(images) > 1:
            yield Case(sys.intern(f"{len(keys)} different images have the same masks"), keys)


def _distinctive_masks(records: SortedRecords) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ranks whose masks could not be equal by chance, and numbers that equals share."""
    hashes = np.empty(len(records), DIGEST)
    is_distinctive = np.bincount(records.samples)[records.samples] == 1
    compared = ["mask_checksum", "height", "width", "areas"]
    for ranks, table in records.parts(*compared, "num_pixels", "box_only"):
        area = Lists.of(table["areas"]).reduce(np.add)
        hashes[ranks] = digests(table.select(compared))
        is_distinctive[ranks] &= (
            (area >= _LEAST_DISTINCTIVE_AREA)
            & (area < table["num_pixels"].to_numpy())
            & (vectors.lengths_of(table["box_only"]) == 0)
            & (table["mask_checksum"].to_numpy() != 0)
        )
    return np.flatnonzero(is_distinctive), vectors.first_equals(hashes[is_distinctive])


def whole_image_masks(records: SortedRecords, max_decoded: int) -> tuple[list[Case], int]:
    """Returns the masks that look inverted, and how many large ones were left unchecked.

    Such a mask covers nearly all of its image, or most of it and nearly all of its border.
    """
    exempt = ["crowds", "box_only"]
    # Among several classes, one may well fill a class map, as a forest fills an aerial photo.
    if len(records.dataset.manifest.classes) != 1:
        exempt.append("regions")
    counts = "num_pixels", "num_ignored", "num_no_data"
    parts = records.parts("tile", "classes", "areas", *counts, *exempt)
    tables = [_large_masks(ranks, table, exempt) for ranks, table in parts]
    if not tables:
        return [], 0
    suspects = pa.concat_tables(tables).sort_by([("share", "descending"), ("rank", "ascending")])
    certain = int(np.count_nonzero(suspects["share"].to_numpy() >= _WHOLE_SHARE))
    doubtful = suspects[certain:][:max_decoded]

    wording = "instance {index} ({name!r}) covers {share:.1%} of the image".format_map
    cases = [_case(records, s["rank"], wording(s)) for s in vectors.each_row(suspects[:certain])]
    rows = records.rows(doubtful["rank"].to_numpy())
    for suspect, row in zip(vectors.each_row(doubtful), rows, strict=True):
        sample = records.dataset.sample(row)
        mask = sample.instances[suspect["index"]].runs
        if _border_share(mask, *sample.geometry.content) >= _BORDER_SHARE:
            detail = f"{wording(suspect)} and surrounds the rest"
            cases.append(_case(records, suspect["rank"], detail))
    return cases, len(suspects) - certain - len(doubtful)


def _large_masks(ranks: np.ndarray, table: pa.Table, exempt: Sequence[str]) -> pa.Table:
    """Returns the rank, and its instance's index, name and share, for a shard's suspect samples."""
    areas = _areas_without(table, exempt)
    largest = areas.reduce(np.maximum)
    # Any object may fill a tile, so tiles are judged together.
    firsts = np.flatnonzero(table["tile"].to_numpy() == 0)
    pixels = table["num_pixels"].to_numpy() - table["num_ignored"].to_numpy()
    pixels = pixels + table["num_no_data"].to_numpy()  # A mask may well lie over those.
    shares = np.add.reduceat(largest, firsts) / np.maximum(np.add.reduceat(pixels, firsts), 1)
    least = np.where(np.diff(firsts, append=len(table)) == 1, _LARGE_SHARE, _WHOLE_SHARE)
    is_suspect = (largest[firsts] > 0) & (shares >= least)
    rows = firsts[is_suspect]

    peaks = np.flatnonzero(areas.items == largest[areas.owners])
    instances = peaks[np.searchsorted(peaks, areas.starts[rows])]
    return pa.table(
        {
            "rank": ranks[rows],
            "index": instances - areas.starts[rows],
            "name": pc.list_flatten(table["classes"]).take(instances),
            "share": np.minimum(shares[is_suspect], 1),
        }
    )


def _areas_without(table: pa.Table, exempt: Sequence[str]) -> Lists:
    """Returns the areas, with 0 for each instance that one of the `exempt` columns lists."""
    areas = Lists.of(table["areas"])
    items = areas.items.copy()
    for column in exempt:
        indices = Lists.of(table[column])
        items[areas.starts[indices.owners] + indices.items] = 0
    return areas._replace(items=items)


def _border_share(mask: Runs, height: int, width: int) -> float:
    rows, starts, stops = mask.T
    across = (stops - starts)[np.isin(rows, (0, height - 1))].sum()
    return float(across + (starts == 0).sum() + (stops == width).sum()) / (2 * (height + width))


def lost_instances(records: SortedRecords) -> Iterator[Case]:
    """Yields the samples that resizing took instances from, those that lost most first."""
    tables = []
    for ranks, table in records.parts("lost_instances", "areas", *_SIZES):
        lost, kept = table["lost_instances"].to_numpy(), vectors.lengths_of(table["areas"])
        sizes = {name: table[name] for name in _SIZES}
        tables.append(
            pa.table({"rank": ranks, "lost": lost, "kept": kept, **sizes}).filter(lost > 0)
        )
    if not tables:
        return
    losses = pa.concat_tables(tables).sort_by([("lost", "descending"), ("rank", "ascending")])
    for loss in vectors.each_row(losses):
        total = counted(loss["lost"] + loss["kept"], "instance")
        change = "from {original_height}x{original_width} to {height}x{width}".format_map(loss)
        yield _case(records, loss["rank"], f"{loss['lost']:,} of {total} lost {change}")
