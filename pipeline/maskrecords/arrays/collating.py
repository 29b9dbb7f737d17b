"""Joins samples into a batch, also where their shapes differ."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.planning.request import MAPS

# The targets with a value for each pixel, and how many axes follow the height and the width.
_LAST_AXES = dict.fromkeys((*MAPS, "weights"), 0) | {"image": 1, "union": 1, "count": 1, "stack": 1}


class Sparse(NamedTuple):
    """An array that is 0 except at `indices`, int64 `[P, axes]`, which are in row-major order."""

    indices: np.ndarray
    values: np.ndarray
    dense_shape: tuple[int, ...]

    def to_dense(self) -> np.ndarray:
        dense = np.zeros(self.dense_shape, self.values.dtype)
        dense[tuple(self.indices.T)] = self.values
        return dense


def stack(samples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Gives each value a new first axis. Text becomes a list."""
    return {name: _stack([sample[name] for sample in samples]) for name in samples[0]}


def _stack(values: list[Any]) -> Any:
    if isinstance(values[0], str | list):
        return values
    if not isinstance(values[0], Sparse):
        return np.stack(values)
    indices = [np.insert(one.indices, 0, place, axis=1) for place, one in enumerate(values)]
    shape = len(values), *np.max([one.dense_shape for one in values], axis=0).tolist()
    return Sparse(np.concatenate(indices), np.concatenate([one.values for one in values]), shape)


def collate(samples: Sequence[Mapping[str, Any]], padding: np.ndarray) -> dict[str, Any]:
    """Pads to the largest height and width, and adds `shape`. `padding` is one pixel, `[C]`."""
    shapes = np.array([sample["image"].shape[-3:-1] for sample in samples])
    canvas = shapes.max(axis=0)
    padded = [
        sample if (shape == canvas).all() else _padded(sample, shape, canvas, padding)
        for sample, shape in zip(samples, shapes, strict=True)
    ]
    return {"shape": shapes} | stack(padded)


def _padded(
    sample: Mapping[str, Any], shape: np.ndarray, canvas: np.ndarray, padding: np.ndarray
) -> dict[str, Any]:
    if "grid" in sample:
        raise UsageError(
            f"targets: expected images of one shape for grid, found {tuple(shape.tolist())} in a "
            f"batch of {tuple(canvas.tolist())}. Give size=, or a crop."
        )
    padded = dict(sample)
    for name in _LAST_AXES.keys() & sample.keys():
        value, last = sample[name], _LAST_AXES[name]
        first = value.ndim - 2 - last
        full = (*value.shape[:first], *canvas, *value.shape[first + 2 :])
        padded[name] = np.zeros(full, value.dtype)
        if name == "image":
            padded[name][:] = padding
        padded[name][tuple(map(slice, value.shape))] = value
    if "boxes" in sample:
        padded["boxes"] = (sample["boxes"] * np.tile(shape / canvas, 2)).astype(np.float32)
    return padded
