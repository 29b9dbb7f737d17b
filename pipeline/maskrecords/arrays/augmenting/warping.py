"""Free rotation and elastic bending, as one resampling of the image."""

import math
from typing import Any

import numpy as np

from maskrecords.arrays.frames import taken_from
from maskrecords.planning.augment import KNOTS, Augment
from maskrecords.planning.draws import Draws
from maskrecords.samples.resizing import as_type


def warp(
    image: np.ndarray, is_known: np.ndarray, augment: Augment, draws: Draws
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the image, in which only known pixels are blended, and each pixel's source from 1."""
    (height, width), most = is_known.shape, math.radians(augment.rotate)
    angle = draws.uniform("rotate", -most, most)[0]
    down, across = np.arange(height)[:, None] - (height - 1) / 2, np.arange(width) - (width - 1) / 2
    y = math.cos(angle) * down + math.sin(angle) * across + (height - 1) / 2
    x = math.cos(angle) * across - math.sin(angle) * down + (width - 1) / 2
    if augment.elastic:
        knots = draws.uniform("elastic", -augment.elastic, augment.elastic, 2 * KNOTS**2)
        knots = knots.reshape(2, KNOTS, KNOTS) * min(height, width)
        # A matrix product would start a pool of threads in each worker.
        moves = np.einsum("nyk,kx->nyx", _knot_weights(height) @ knots, _knot_weights(width).T)
        y, x = y + moves[0], x + moves[1]

    row, column = (np.floor(place + 0.5).astype(np.int32) for place in (y, x))
    is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    sources = (row * width + column + 1) * is_inside

    columns = _neighbours(x, width)
    corners = [
        (row * (width + 2) + column, first * second)
        for row, first in _neighbours(y, height)
        for column, second in columns
    ]

    def blend(plane: np.ndarray) -> Any:
        padded = np.pad(plane, 1)
        return sum(padded.take(at) * weight for at, weight in corners)

    weights = np.where(taken_from(is_known, sources), blend(is_known), np.inf)
    planes = (blend(plane * is_known) / weights for plane in np.unstack(image, axis=-1))
    return np.dstack([as_type(plane, image.dtype) for plane in planes]), sources


def _knot_weights(length: int) -> np.ndarray:
    """Returns `[length, KNOTS]`, which fade smoothly from each knot to the next."""
    at = (np.arange(length)[:, None] + 0.5) / length * (KNOTS - 1)
    return (1 + np.cos(np.pi * np.minimum(np.abs(at - np.arange(KNOTS)), 1))) / 2


def _neighbours(places: np.ndarray, length: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Returns the index on each side of the places, in an axis padded by one, and its weight."""
    before = np.floor(places)
    index, share = before.astype(np.intp) + 1, (places - before).astype(np.float32)
    return [(index.clip(0, length + 1), 1 - share), ((index + 1).clip(0, length + 1), share)]
