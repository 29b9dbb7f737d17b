"""Converts between Arrow and NumPy. PyArrow's own ways import pandas, which takes 30 MB."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def as_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Returns a column of numbers or booleans, which has no nulls, as an array to read."""
    if pa.types.is_boolean(column.type):
        return as_numpy(column.cast(pa.uint8())).view(bool)
    if isinstance(column, pa.ChunkedArray):
        column = pa.concat_arrays([pa.nulls(0, column.type), *column.chunks])
    return np.from_dlpack(column)


def as_places(places: np.ndarray) -> pa.Array:
    """Returns whole numbers in the form that Arrow's `take` needs."""
    data = pa.py_buffer(np.ascontiguousarray(places, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(places), [None, data])


def lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return as_numpy(pc.list_value_length(lists))
