"""Chooses the samples of a data set that its report has pictures of."""

import collections
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from maskrecords.checks import vectors
from maskrecords.checks.findings import Finding
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.errors import UsageError
from maskrecords.text import listed

SAMPLES_PER_CASE = 6


def _in_turns(pools: Iterable[Iterable[int]]) -> Iterator[int]:
    """Yields the first of each pool, then the second of each, and so on."""
    waiting = collections.deque(map(iter, pools))
    while waiting:
        pool = waiting.popleft()
        if (rank := next(pool, None)) is not None:
            waiting.append(pool)
            yield rank


def named(records: SortedRecords, keys: Sequence[str]) -> list[int]:
    """Returns the ranks of the records with these keys, and of the tiles of such samples."""
    ranks, unknown = list[int](), []
    for key in keys:
        # The keys of a sample's tiles go on with `@`, and so sort before those that go on with `A`.
        tiles = range(records.rank_of(f"{key}@"), records.rank_of(f"{key}A"))
        rank = records.rank_of(key)
        is_record = rank < len(records) and records.key(rank) == key
        ranks += [rank] if is_record else tiles
        if not is_record and not tiles:
            unknown.append(key)
    if unknown:
        raise UsageError(
            f"--draw: expected keys of samples in {records.dataset.root}, found "
            f"{listed(map(repr, unknown))}. Search the report for the sample, and copy its key."
        )
    return ranks


def choose(
    records: SortedRecords, findings: Sequence[Finding], most: int, changed: Iterable[int] = ()
) -> list[int]:
    """Returns the ranks to draw. Those that are flagged come first, with a case's side by side.

    Up to three quarters have findings or have changed. The others are taken from each split and
    class in turn, so that rare classes appear, and by a hash, since neighbouring keys look alike.
    """
    pools = _pools(records)
    flagged = [
        list(map(int, itertools.islice(ranks, most)))
        for ranks in (*(_ranks_in(finding, records) for finding in findings), changed)
    ]
    chosen: dict[int, None] = {}
    for ranks, limit in (
        (_in_turns(flagged), most // 2),
        (itertools.islice(_in_turns(pools), len(pools)), most),
        (_in_turns(flagged), most * 3 // 4),
        (_in_turns(pools), most),
    ):
        for rank in ranks:
            if len(chosen) >= limit:
                break
            chosen[int(rank)] = None
    leading = (rank for rank in itertools.chain(*flagged) if rank in chosen)
    return list(dict.fromkeys([*leading, *chosen]))


def _ranks_in(finding: Finding, records: SortedRecords) -> Iterator[int]:
    keys = (key for case in finding.cases for key in case.samples[:SAMPLES_PER_CASE])
    return map(records.rank_of, keys)


def _pools(records: SortedRecords) -> list[np.ndarray]:
    """Returns the ranks in each split, class and label, in the order of their keys' hashes."""
    hashes = np.empty(len(records), np.uint32)
    for batch in vectors.batches(len(records)):
        hashes[batch] = [zlib.crc32(key.encode()) for key in records.keys[batch].to_pylist()]

    def mixed(ranks: np.ndarray) -> np.ndarray:
        return ranks[np.argsort(hashes[ranks], kind="stable")]

    splits = [mixed(np.flatnonzero(records.splits == n)) for n in np.unique(records.splits)]
    splits.sort(key=lambda pool: (hashes[pool[0]], pool[0]))
    return [*splits, *(mixed(ranks) for names in records.holders for ranks in names.values())]
