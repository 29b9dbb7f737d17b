"""Pads many shapes up to a few sizes, so that XLA has to compile only a few times."""

from collections.abc import Sequence

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.samples.geometry import Shape


def pad_up(shapes: np.ndarray, buckets: int | Sequence[Shape]) -> np.ndarray:
    """Returns the smallest bucket for each of `[N, 2]` shapes, given the buckets or their count."""
    sizes = _choose(shapes, buckets) if isinstance(buckets, int) else np.array(buckets)
    sizes = sizes[np.argsort(sizes.prod(axis=1), kind="stable")]
    holds = np.all(shapes[:, None] <= sizes, axis=2)
    if len(too_large := shapes[~holds.any(axis=1)]):
        raise UsageError(
            f"buckets: expected a size that holds each image, found none for {len(too_large):,} "
            f"of them. Add the size {tuple(too_large.max(axis=0).tolist())}, or give the number "
            "of buckets and have their sizes chosen."
        )
    return sizes[holds.argmax(axis=1)]


def _choose(shapes: np.ndarray, count: int) -> np.ndarray:
    """Starts with one bucket, and keeps making the cut that saves the most padding."""
    groups = [(shapes, *_best_cut(shapes))]
    while len(groups) < count:
        best = max(range(len(groups)), key=lambda index: groups[index][1])
        if not groups[best][1]:
            break
        groups += [(half, *_best_cut(half)) for half in groups.pop(best)[2]]
    return np.array([group.max(axis=0) for group, _, _ in groups])


def _best_cut(shapes: np.ndarray) -> tuple[int, list[np.ndarray]]:
    """Returns the pixels saved by the best cut by height or by width, and its two halves."""

    def cost_of_first(ordered: np.ndarray) -> np.ndarray:
        largest = np.maximum.accumulate(ordered).prod(axis=1)
        return np.r_[0, largest] * np.arange(len(ordered) + 1)

    cuts = []
    for sides in (shapes.T, shapes.T[::-1]):
        ordered = shapes[np.lexsort(sides)]
        costs = cost_of_first(ordered) + cost_of_first(ordered[::-1])[::-1]
        cuts.append((int(costs[0] - costs.min()), np.split(ordered, [costs.argmin()])))
    return max(cuts, key=lambda cut: cut[0])
