"""`head`: shows the first elements of any `tf.data.Dataset` as a table."""

import math
import numbers
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from maskrecords.errors import UsageError

_MAX_VALUES = 16
_MAX_TEXT = 80
_MORE = "..."


class _Table(pd.DataFrame):
    """A DataFrame that wraps its columns instead of hiding them; its cells are short already."""

    _WHOLE = ("display.max_columns", None, "display.max_colwidth", None)

    def __repr__(self) -> str:
        with pd.option_context(*self._WHOLE, "display.width", shutil.get_terminal_size().columns):
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        with pd.option_context(*self._WHOLE, "display.html.use_mathjax", False):
            return super()._repr_html_()


def head(dataset: tf.data.Dataset, n: int = 5) -> pd.DataFrame:
    """Returns a row for each of a dataset's first `n` elements, and reads no others.

    There is a column for each leaf of the elements' structure, named by its path. Up to 16
    values appear as they are; more appear as their dtype, shape and range. A dataset within an
    element, as `window()` makes, appears as its first elements.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise UsageError(
            f"dataset: expected a tf.data.Dataset, found {type(dataset).__name__}. "
            "For a data set's folder, use head(input_fn(folder))."
        )
    if not isinstance(n, numbers.Integral) or n < 0:
        raise UsageError(f"n: expected a whole number from 0 up, found {n!r}.")
    paths = [path for path, _ in _leaves(dataset.element_spec)]
    rows = (dict(_leaves(element)) for element in dataset.take(n))
    return _Table(
        [[_cell(row[path]) for path in paths] for row in rows],
        columns=[".".join(map(str, path)) or "value" for path in paths],
    )


def _leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, Mapping):
        children = list(value.items())
    elif isinstance(value, tuple | list):
        children = list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    else:
        yield path, value
        return
    for name, child in children:
        yield from _leaves(child, (*path, name))


def _cell(value: Any) -> Any:
    if isinstance(value, tf.data.Dataset):
        return _window(value)
    if isinstance(value, tf.experimental.Optional):
        return tf.nest.map_structure(_cell, value.get_value()) if value.has_value() else None
    if isinstance(value, tf.SparseTensor):
        shape = value.dense_shape.numpy().tolist()
        if _is_small(shape):
            return _plain(tf.sparse.to_dense(tf.sparse.reorder(value)).numpy())
        return "sparse " + _summary([value.values], shape, f"{len(value.values):,} values")
    if isinstance(value, tf.RaggedTensor):
        lengths = [len(splits) - 1 for splits in value.nested_row_splits]
        if max(lengths) <= _MAX_VALUES and _is_small(value.flat_values.shape):
            return [_cell(row) for row in value]
        return "ragged " + _summary([value.flat_values], _ragged_shape(value))
    if isinstance(value, tf.Tensor) and value.dtype.is_numpy_compatible:
        is_small = _is_small(value.shape)
        return _plain(value.numpy()) if is_small else _summary([value], value.shape.as_list())
    return value if value is None else type(value).__name__


def _window(dataset: tf.data.Dataset) -> Any:
    """Reads one element more than is shown, to learn whether there are more."""
    elements = list(dataset.take(_MAX_VALUES + 1))
    shown, has_more = elements[:_MAX_VALUES], len(elements) > _MAX_VALUES
    if shown and isinstance(dataset.element_spec, tf.TensorSpec):
        sizes = [element.shape.num_elements() for element in shown]
        if max(sizes) > 1 and sum(sizes) > _MAX_VALUES:
            shapes = {tuple(element.shape) for element in shown}
            shape = shapes.pop() if len(shapes) == 1 else ["varying"]
            return f"{len(shown)}{'+' if has_more else ''} x {_summary(shown, shape)}"
    cells = [tf.nest.map_structure(_cell, element) for element in shown]
    return [*cells, _MORE] if has_more else cells


def _is_small(shape: Sequence[int]) -> bool:
    # An empty [1000, 0] would still be a thousand lists.
    return math.prod(max(side, 1) for side in shape) <= _MAX_VALUES


def _ragged_shape(value: tf.RaggedTensor) -> list[Any]:
    def span(lengths: np.ndarray) -> str:
        low, high = (lengths.min(), lengths.max()) if lengths.size else (0, 0)
        return str(low) if low == high else f"{low}-{high}"

    spans = [span(lengths.numpy()) for lengths in value.nested_row_lengths()]
    return [int(value.nrows()), *spans, *value.flat_values.shape[1:]]


def _summary(tensors: Sequence[tf.Tensor], shape: Sequence[Any], *notes: str) -> str:
    dtype = tensors[0].dtype
    values = np.concatenate([tensor.numpy() for tensor in tensors], axis=None)
    parts = [f"{dtype.name} [{', '.join(map(str, shape))}]", *notes]
    if dtype.is_floating:
        is_nan = np.isnan(values)
        if (known := values[~is_nan]).size:
            parts.append(f"{float(known.min()):.4g} to {float(known.max()):.4g}")
        if is_nan.any():
            parts.append(f"{is_nan.sum():,} NaN")
    elif values.size and dtype.is_integer:
        parts.append(f"{values.min()} to {values.max()}")
    elif values.size and dtype.is_bool:
        parts.append(f"{values.sum():,} true")
    elif values.size and dtype == tf.string:
        parts.append(f"from {_plain(values[0])!r}")
    return ", ".join(parts)


def _plain(value: Any) -> Any:
    """Returns Python's own values, in nested lists."""
    if isinstance(value, list | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        if not "".join(text.split()).isprintable():
            return f"{len(value):,} bytes"
        return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + _MORE
    if isinstance(value, np.float32 | np.float16):
        # It goes through its shortest text, so that 0.1 does not become 0.10000000149.
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value
