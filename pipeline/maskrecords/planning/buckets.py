"""Pads many shapes up to a few sizes, so that XLA has to compile only a few times."""

from collections.abc import Sequence

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.samples.geometry import Shape


def pad_up(shapes: np.ndarray, counts: np.ndarray, buckets: int | Sequence[Shape]) -> np.ndarray:
    """Returns the smallest bucket for each of `[N, 2]` shapes, given the buckets or their number.

    `counts` says how many images have each shape.
    """
    sizes = _choose(shapes, counts, buckets) if isinstance(buckets, int) else np.array(buckets)
    sizes = sizes[np.argsort(sizes.prod(axis=1), kind="stable")]
    holds = np.all(shapes[:, None] <= sizes, axis=2)
    if (is_too_large := ~holds.any(axis=1)).any():
        raise UsageError(
            "buckets: expected a size that holds each image, found none for "
            f"{counts[is_too_large].sum():,} of them. Add the size "
            f"{tuple(shapes[is_too_large].max(axis=0).tolist())}, or give the number of buckets "
            "and have their sizes chosen."
        )
    return sizes[holds.argmax(axis=1)]


def _choose(shapes: np.ndarray, counts: np.ndarray, buckets: int) -> np.ndarray:
    """Starts with one bucket, and keeps making the cut that saves the most padding."""
    everything = np.c_[shapes, counts]
    groups = [(everything, *_best_cut(everything))]
    while len(groups) < buckets:
        best = max(range(len(groups)), key=lambda index: groups[index][1])
        if not groups[best][1]:
            break
        groups += [(half, *_best_cut(half)) for half in groups.pop(best)[2]]
    return np.array([group[:, :2].max(axis=0) for group, _, _ in groups])


def _best_cut(group: np.ndarray) -> tuple[int, list[np.ndarray]]:
    """Returns the pixels saved by the best cut by height or by width, and its two halves.

    A group has rows of (height, width, count).
    """

    def cost_of_first(ordered: np.ndarray) -> np.ndarray:
        largest = np.maximum.accumulate(ordered[:, :2]).prod(axis=1)
        return np.r_[0, largest * np.cumsum(ordered[:, 2])]

    heights, widths, _ = group.T
    cuts = []
    for sides in ((heights, widths), (widths, heights)):
        ordered = group[np.lexsort(sides)]
        costs = cost_of_first(ordered) + cost_of_first(ordered[::-1])[::-1]
        cuts.append((int(costs[0] - costs.min()), np.split(ordered, [costs.argmin()])))
    return max(cuts, key=lambda cut: cut[0])
