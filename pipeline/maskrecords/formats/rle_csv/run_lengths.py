"""Masks as the text `start length start length ...`, and the order that they count pixels in."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from maskrecords.errors import SampleError
from maskrecords.samples import rasterizing, runs
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import Instance
from maskrecords.sources.entry import Frame, Labels
from maskrecords.sources.hashing import stored_as

ORDERS = {"columns": "they count down the columns", "rows": "they count along the rows"}

# One order is ruled out if its shapes have this many times the other's outline.
_MORE_RAGGED = 1.5
_LEAST_EDGES = 12

Stretches = tuple[np.ndarray, np.ndarray]
"""The starts and stops of a mask's pixels, numbered from 0."""


@stored_as("RunLengths", "masks order shape")
@dataclasses.dataclass(frozen=True)
class RunLengths:
    """An image's masks, each as its class and its text."""

    masks: tuple[tuple[str, str], ...]
    order: str
    shape: Shape | None

    def draw(self, frame: Frame, labels: Labels) -> None:
        frame.files.limits.check_instances(frame.path, len(self.masks))
        frame.check_stated_shape(self.shape, "its rows of the table")
        is_by_column = self.order == "columns"
        to_runs = rasterizing.from_column_major if is_by_column else rasterizing.from_row_major
        parsed = []
        for label, text in self.masks:
            try:
                parsed.append(parse(text, frame.shape))
            except (ValueError, OverflowError) as error:
                raise SampleError(
                    frame.path,
                    f"expected pairs of a start, from 1, and a length within {frame.shape[0]}x"
                    f"{frame.shape[1]} pixels, found {error} in {text[:40]!r}. Mend that row of "
                    "the table, or give the image at the size that it was labelled at.",
                ) from None
            labels.add_binary(Instance(label, to_runs(*parsed[-1], frame.shape), frame.shape))
        if self.order not in fitting_orders((one, frame.shape) for one in parsed):
            labels.warnings.append(
                f"{frame.path}: its masks fall into stripes with --rle-order {self.order}, and "
                "would be whole in the other order. Check its rows of the table."
            )


def parse(text: str, shape: Shape) -> Stretches:
    """Raises `ValueError` or `OverflowError` for text that is no mask of this shape."""
    parts = text.strip("[]").replace(",", " ").split()
    if len(parts) % 2 or not all(map(str.isdecimal, parts)):
        raise ValueError("an odd count of numbers" if len(parts) % 2 else "other text")
    pairs = np.array(parts, np.int64).reshape(-1, 2)
    starts, lengths = pairs[np.argsort(pairs[:, 0])].T
    starts, stops = starts - 1, starts - 1 + lengths
    if (starts < 0).any():
        raise ValueError("a start of 0")
    if (end := max(stops.max(initial=0), pairs.max(initial=0))) > shape[0] * shape[1]:
        raise ValueError(f"a run that ends at {end:,}")
    if (starts[1:] < stops[:-1]).any():
        raise ValueError(
            "runs that overlap (if starts count from the run before, as SIIM's do, add them up)"
        )
    return starts, stops


def fitting_orders(masks: Iterable[tuple[Stretches, Shape]]) -> list[str]:
    """Returns the orders in which masks are not far more ragged than in the other.

    In a square image the two differ only by a reflection, so neither is ruled out.
    """
    edges = dict.fromkeys(ORDERS, 0)
    for (starts, stops), shape in masks:
        line = np.column_stack([np.zeros_like(starts), starts, stops])
        for order, length in zip(ORDERS, shape, strict=True):
            # These are the pixels that have no neighbour in the line before.
            shifted = line + np.array([0, length, length])
            edges[order] += runs.area(runs.union([line, shifted])) - runs.area(line)
    most = max(_MORE_RAGGED * min(edges.values()), _LEAST_EDGES)
    return [order for order, count in edges.items() if count <= most]
