"""Run-length codes that count pixels down the columns, as COCO's do."""

import numpy as np

from maskrecords.native.library import ADDRESS, NUMBER, declare

_FAULTS = {-1: "a damaged run-length string", -2: "a run length too large for any image"}

_expand_counts = declare("expand_counts", NUMBER, ADDRESS, NUMBER, ADDRESS)
_count_row_runs = declare("count_row_runs", NUMBER, ADDRESS, NUMBER, NUMBER)
_list_row_runs = declare("list_row_runs", None, ADDRESS, NUMBER, NUMBER, ADDRESS, ADDRESS)


def expand_counts(text: bytes) -> np.ndarray:
    """Returns the lengths in COCO's compressed string, or raises ValueError."""
    counts = np.empty(len(text), np.int64)
    if (found := _expand_counts(text, len(text), counts.ctypes.data)) < 0:
        raise ValueError(_FAULTS[found])
    return counts[:found]


def runs_along_rows(edges: np.ndarray, height: int) -> np.ndarray:
    """Returns the runs of a mask that switches on or off at each of some sorted `edges`."""
    edges = np.ascontiguousarray(edges, np.int64)
    mask = edges.ctypes.data, len(edges), height
    if (count := _count_row_runs(*mask)) < 0:
        raise ValueError("edges that are not sorted pairs inside an image")
    runs, places = np.empty((count, 3), np.int32), np.zeros(height + 1, np.int64)
    _list_row_runs(*mask, places.ctypes.data, runs.ctypes.data)
    return runs
