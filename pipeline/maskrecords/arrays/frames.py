"""One sample on its way from the record to the targets."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np

from maskrecords.arrays.lines import Lines
from maskrecords.samples.geometry import Shape

CONTENT, IGNORED = -2, -1
"""The numbers of two masks that move with the instances': what is not padding, and not labelled."""


@dataclasses.dataclass(frozen=True)
class Frame:
    """An image with its masks. The arrays after `lines` have a value for each instance.

    Attributes:
        position: That of its record in the index.
        image: `[H, W, C]`, with its stored values, or as `Scaler.prepare` left them.
        lines: `CONTENT`, `IGNORED`, and the instances from 0. One may be left with no run.
    """

    key: str
    position: int
    label: str | None
    is_labelled: bool
    image: np.ndarray
    lines: Lines
    class_ids: np.ndarray
    is_crowd: np.ndarray
    is_region: np.ndarray

    @property
    def masks(self) -> Lines:
        first = np.searchsorted(self.lines.owners, 0)
        return Lines(self.lines.runs[first:], self.lines.owners[first:], self.lines.shape)

    def covered_by(self, number: int) -> np.ndarray:
        return self.lines.where(self.lines.owners == number).covered()

    def moved(self, image: np.ndarray, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Returns the frame with a new image, and its masks moved as `move` moves a map."""
        return dataclasses.replace(self, image=image, lines=self.lines.moved(move))

    def padded(self, shape: Shape) -> Self:
        if shape == self.lines.shape:
            return self
        image = cut(self.image, shape)
        return dataclasses.replace(self, image=image, lines=self.lines._replace(shape=shape))


def cut(array: np.ndarray, shape: Shape) -> np.ndarray:
    """Crops `[H, W, ...]`, or pads it with zeros, below and to the right."""
    result = np.zeros((*shape, *array.shape[2:]), array.dtype)
    part = array[: shape[0], : shape[1]]
    result[: part.shape[0], : part.shape[1]] = part
    return result


def taken_from(array: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Returns the pixels of `[H, W]` that `sources` numbers from 1, and zeros where that is 0."""
    return np.concatenate([np.zeros(1, array.dtype), array.ravel()]).take(sources)
