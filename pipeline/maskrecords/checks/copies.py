"""Finds the images that a data set holds more than once."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc
from PIL import Image
from scipy import sparse
from scipy.sparse import csgraph

from maskrecords import console
from maskrecords.checks import near_copies, vectors
from maskrecords.checks.keeping import CopySet
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.records.digests import DIGEST, IMAGE_COLUMNS, image_digests
from maskrecords.records.summaries import SKETCH_SIDE
from maskrecords.text import counted

_PAIRS_PER_IMAGE = 10


@dataclasses.dataclass(frozen=True)
class Copies:
    """Sets of equal or nearly equal images: `leaks` span splits, and `duplicates` do not.

    `unchecked` is the number of similar pairs that `max_decoded` left uncompared.
    """

    leaks: list[CopySet]
    duplicates: list[CopySet]
    unchecked: int


def find_copies(records: SortedRecords, max_decoded: int) -> Copies:
    """Finds exact copies from the index alone, and near ones by decoding at most `max_decoded`."""
    originals = _originals(records)
    distinct = np.flatnonzero(originals == np.arange(len(records)))
    pairs, unchecked = _choose(_look_alikes(records, distinct), len(records), max_decoded)
    links = _confirm(records, pairs)
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (len(records),) * 2)
    components = vectors.first_equals(csgraph.connected_components(graph)[1])

    copies = Copies([], [], unchecked)
    for members in _sets(originals, components):
        if (records.samples[members] == records.samples[members[0]]).all():
            continue
        # One image of each split comes first, because a summary shows only the start of a set.
        splits, firsts = np.unique(records.splits[members], return_index=True)
        ranks = np.append(members[firsts], np.delete(members, firsts))
        is_exact = originals[members[0]] == originals[members[-1]]
        images = counted(len(members), "identical image" if is_exact else "nearly identical image")
        detail = f"{images} in {' and '.join(records.split_names[n] for n in splits)}"
        sets = copies.leaks if len(splits) > 1 else copies.duplicates
        sets.append(CopySet(sys.intern(detail), ranks))
    return copies


def _originals(records: SortedRecords) -> np.ndarray:
    """Returns the rank of the first record with each record's pixels, or -1 for a blank image."""
    digests, is_blank = np.empty(len(records), DIGEST), np.empty(len(records), bool)
    for ranks, table in records.parts(*IMAGE_COLUMNS):
        digests[ranks], is_blank[ranks] = image_digests(table, records.dataset.manifest.dtype)
    return np.where(is_blank, -1, vectors.first_equals(digests))


def _sets(originals: np.ndarray, components: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the ranks in each component that has several, with exact copies side by side."""
    ranks = np.flatnonzero(originals >= 0)
    sets = components[originals[ranks]]
    ranks = ranks[np.bincount(sets)[sets] > 1]
    ranks = ranks[np.lexsort([originals[ranks], components[originals[ranks]]])]
    return (ranks[run] for run in vectors.runs_of(components[originals[ranks]]))


def _look_alikes(records: SortedRecords, distinct: np.ndarray) -> Iterator[np.ndarray]:
    """Yields batches `[P, 3]` of two ranks and an orientation, the most suspect pairs first."""
    sketches = _sketches(records, distinct)
    for pairs in near_copies.candidate_pairs(sketches, records.splits[distinct]):
        pairs[:, :2] = distinct[pairs[:, :2]]
        yield pairs[~_belong_together(records, pairs[:, 0], pairs[:, 1])]


def _sketches(records: SortedRecords, wanted: np.ndarray) -> np.ndarray:
    places = np.full(len(records), -1)
    places[wanted] = np.arange(len(wanted))
    sketches = np.empty((len(wanted), SKETCH_SIDE, SKETCH_SIDE), np.uint8)
    for ranks, table in records.parts("sketch"):
        is_wanted = places[ranks] >= 0
        levels = np.frombuffer(b"".join(table["sketch"].filter(is_wanted).to_numpy()), np.uint8)
        sketches[places[ranks[is_wanted]]] = levels.reshape(-1, SKETCH_SIDE, SKETCH_SIDE)
    return sketches


def _belong_together(records: SortedRecords, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Tiles of one image, and frames of one group within a split, are expected to look alike."""
    is_same_group = pc.equal(records.groups.take(one), records.groups.take(other)).fill_null(False)
    is_same_split = records.splits[one] == records.splits[other]
    is_same_sample = records.samples[one] == records.samples[other]
    return is_same_sample | (np.asarray(is_same_group) & is_same_split)


def _choose(batches: Iterable[np.ndarray], count: int, max_decoded: int) -> tuple[np.ndarray, int]:
    """Returns the first pairs whose images fit in `max_decoded`, and the number of the others."""
    is_new = np.ones(count, np.int8)
    chosen: list[list[int]] = []
    room, total = max_decoded, 0
    for pairs in batches:
        total += len(pairs)
        # A pair that does not fit now cannot fit later, which rules out nearly all at once.
        for pair in pairs[is_new[pairs[:, :2]].sum(axis=1) <= room].tolist():
            if len(chosen) >= _PAIRS_PER_IMAGE * max_decoded:
                break
            if (needed := int(is_new[pair[:2]].sum())) <= room:
                room -= needed
                is_new[pair[:2]] = 0
                chosen.append(pair)
    return np.array(chosen, np.int64).reshape(-1, 3), total - len(chosen)


def _confirm(records: SortedRecords, pairs: np.ndarray) -> np.ndarray:
    """Returns `[L, 2]`: the pairs of ranks whose pixels agree."""
    wanted = np.unique(pairs[:, :2])
    thumbnails: dict[int, Image.Image] = {}
    with console.progress("Comparing look-alikes", len(wanted)) as advance:
        for rank, row in zip(wanted.tolist(), records.rows(wanted), strict=True):
            thumbnails[rank] = near_copies.thumbnail(records.dataset.sample(row))
            advance(1)
    links = [
        (first, second)
        for first, second, orientation in pairs.tolist()
        if near_copies.is_near_copy(thumbnails[first], thumbnails[second], orientation)
    ]
    return np.array(links, np.int64).reshape(-1, 2)
