"""The connected areas of a mask, found from its runs."""

import numpy as np

from maskrecords.samples.runs import Runs, by_value, ranges


def connected_areas(runs: Runs) -> list[Runs]:
    """Returns the areas in the order of their first pixels. Pixels that share a corner touch."""
    rows, starts, stops = runs.astype(np.int64).T
    line, above = rows << 32, (rows - 1) << 32
    firsts = np.searchsorted(line + stops, above + starts)
    counts = np.searchsorted(line + starts, above + stops, side="right") - firsts
    lower, upper = np.repeat(np.arange(len(runs)), counts), ranges(firsts, counts)
    return list(by_value(runs, _roots(len(runs), lower, upper)).values())


def _roots(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Returns the lowest node that each node is linked to, by hooking and pointer jumping."""
    roots = np.arange(count)
    while (is_apart := left != right).any():
        left, right = left[is_apart], right[is_apart]
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while ((higher := roots[roots]) != roots).any():
            roots = higher
        left, right = roots[left], roots[right]
    return roots
