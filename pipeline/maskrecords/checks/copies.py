"""Finds the images that a data set holds more than once."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse import csgraph

from maskrecords import console
from maskrecords.checks import near_copies
from maskrecords.checks.findings import Case
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Row
from maskrecords.text import counted

_BLANK_VARIANCE = 0.25
_PAIRS_PER_IMAGE = 10


@dataclasses.dataclass(frozen=True)
class Copies:
    """Sets of equal or nearly equal images: `leaks` span splits, and `duplicates` do not.

    `unchecked` is the number of similar pairs that `max_decoded` left uncompared.
    """

    leaks: list[Case]
    duplicates: list[Case]
    unchecked: int


def find_copies(dataset: StoredDataset, rows: Sequence[Row], max_decoded: int) -> Copies:
    """Finds exact copies from the rows alone, and near ones by decoding at most `max_decoded`."""
    equal = collections.defaultdict(list)
    for row in rows:
        summary = row.summary
        if max(summary.variance) > _BLANK_VARIANCE:
            equal[summary.checksum, summary.shape, summary.mean, summary.variance].append(row)
    distinct = list(equal.values())
    links, unchecked = _near_copies(dataset, distinct, max_decoded)

    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (len(distinct),) * 2)
    sets = collections.defaultdict(list)
    for same, number in zip(distinct, csgraph.connected_components(graph)[1].tolist(), strict=True):
        sets[number].append(same)

    copies = Copies([], [], unchecked)
    for variants in sets.values():
        members = [row for same in variants for row in same]
        if len({row.source.key for row in members}) < 2:
            continue
        # One image of each split comes first, because a summary shows only the start of a set.
        firsts = {row.shard.split: row.summary.key for row in reversed(members)}
        keys = dict.fromkeys([*sorted(firsts.values()), *(row.summary.key for row in members)])
        images = "identical image" if len(variants) == 1 else "nearly identical image"
        detail = f"{counted(len(members), images)} in {' and '.join(sorted(firsts))}"
        (copies.leaks if len(firsts) > 1 else copies.duplicates).append(Case(detail, tuple(keys)))
    return copies


def _near_copies(
    dataset: StoredDataset, distinct: Sequence[Sequence[Row]], max_decoded: int
) -> tuple[np.ndarray, int]:
    """Returns the pairs of indices that pixels confirm, and how many were left unchecked."""
    rows = [same[0] for same in distinct]
    splits = np.unique([row.shard.split for row in rows], return_inverse=True)[1]
    pairs = near_copies.candidate_pairs([row.summary.sketch for row in rows], splits)

    wanted: set[int] = set()
    chosen: list[tuple[int, int, int]] = []
    unchecked = 0
    for first, second, orientation in pairs.tolist():
        if _belong_together(rows[first], rows[second]):
            continue
        needed = len(wanted) + (first not in wanted) + (second not in wanted)
        if needed > max_decoded or len(chosen) >= _PAIRS_PER_IMAGE * max_decoded:
            unchecked += 1
        else:
            wanted.update((first, second))
            chosen.append((first, second, orientation))

    thumbnails: dict[int, Image.Image] = {}
    with console.progress("Comparing look-alikes", len(wanted)) as advance:
        for index in sorted(wanted):
            thumbnails[index] = near_copies.thumbnail(dataset.sample(rows[index]))
            advance(1)
    links = [
        (first, second)
        for first, second, orientation in chosen
        if near_copies.is_near_copy(thumbnails[first], thumbnails[second], orientation)
    ]
    return np.array(links, np.int64).reshape(-1, 2), unchecked


def _belong_together(one: Row, other: Row) -> bool:
    """Tiles of one image, and frames of one group within a split, are expected to look alike."""
    if one.source.key == other.source.key:
        return True
    is_same_group = one.source.group is not None and one.source.group == other.source.group
    return is_same_group and one.shard.split == other.shard.split
