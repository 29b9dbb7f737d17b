"""The runs of all masks of one image in one array, which can be moved and painted together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from maskrecords.planning.draws import mix
from maskrecords.samples import runs as run_math
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs, ranges


class Lines(NamedTuple):
    """Runs that are sorted by their mask, and in no order within it. They may touch.

    Attributes:
        runs: `[R, 3]`, as (row, start, stop).
        owners: `[R]`, the number of the mask that each is part of.
        shape: The image's (height, width).
    """

    runs: Runs
    owners: np.ndarray
    shape: Shape

    @classmethod
    def of(cls, masks: Sequence[Runs], shape: Shape, first: int = 0) -> Self:
        """Numbers the masks from `first`."""
        runs, counts = run_math.join(masks)
        return cls(runs, np.repeat(np.arange(first, first + len(masks)), counts), shape)

    def where(self, is_kept: np.ndarray) -> "Lines":
        return Lines(self.runs[is_kept], self.owners[is_kept], self.shape)

    def joined(self, other: "Lines") -> "Lines":
        owners = np.concatenate([self.owners, other.owners])
        order = np.argsort(owners, kind="stable")
        return Lines(np.concatenate([self.runs, other.runs])[order], owners[order], self.shape)

    def flipped(self, upside_down: bool, mirrored: bool) -> "Lines":
        (height, width), runs = self.shape, self.runs.copy()
        if upside_down:
            runs[:, 0] = height - 1 - self.runs[:, 0]
        if mirrored:
            runs[:, 1:] = width - self.runs[:, :0:-1]
        return self._replace(runs=runs)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Lines":
        """Moves every mask as `move` moves an int32 `[H, W]` map. It must fill with 0.

        The map numbers the regions in which the same masks overlap, as in `ops.overlaps`.
        """
        lengths, spans, owners = self._spans()
        sums = np.zeros(1 + len(lengths), np.uint64)
        np.add.at(sums, 1 + spans, mix((owners - owners.min(initial=0) + 1).astype(np.uint64)))
        regions = np.unique(sums, return_inverse=True)[1][1:].astype(np.int32)
        moved = np.ascontiguousarray(move(self._spread(regions, lengths)))
        runs, found = run_math.from_values(moved)
        order = np.argsort(found, kind="stable")
        owners, members = np.divmod(np.unique(owners * len(sums) + regions[spans]), len(sums))
        firsts, lasts = (np.searchsorted(found[order], members, side) for side in ("left", "right"))
        counts, (height, width) = lasts - firsts, moved.shape
        return Lines(runs[order[ranges(firsts, counts)]], owners.repeat(counts), (height, width))

    def paint(self, values: np.ndarray) -> np.ndarray:
        """Returns int32 `[H, W]`: the value of a pixel's last mask, or 0. Masks count from 0."""
        lengths, spans, owners = self._spans()
        last = np.full(len(lengths), -1)
        np.maximum.at(last, spans, owners)
        return self._spread(np.concatenate([values, [0]]).astype(np.int32)[last], lengths)

    def counts(self) -> np.ndarray:
        """Returns int32 `[H, W]`: how many masks cover each pixel."""
        lengths, spans, _ = self._spans()
        return self._spread(np.bincount(spans, minlength=len(lengths)).astype(np.int32), lengths)

    def covered(self) -> np.ndarray:
        """Returns bool `[H, W]`."""
        lengths, spans, _ = self._spans()
        return self._spread(np.bincount(spans, minlength=len(lengths)) > 0, lengths)

    def pixels(self) -> np.ndarray:
        """Returns each pixel's index in a flattened `[masks, H, W]` array."""
        starts, stops = self._flat()
        return ranges(self.owners * self.shape[0] * self.shape[1] + starts, stops - starts)

    def boxes(self, count: int) -> np.ndarray:
        """Returns `[count, 4]`: each mask's top, left, bottom and right; zeros if it is empty."""
        boxes = np.zeros((count, 4), np.int64)
        present, firsts = np.unique(self.owners, return_index=True)
        if len(present):
            boxes[present, :2] = np.minimum.reduceat(self.runs[:, :2], firsts)
            boxes[present, 2:] = np.maximum.reduceat(self.runs[:, ::2], firsts) + np.array([1, 0])
        return boxes

    def _flat(self) -> tuple[np.ndarray, np.ndarray]:
        row_starts = self.runs[:, 0].astype(np.int64) * self.shape[1]
        return row_starts + self.runs[:, 1], row_starts + self.runs[:, 2]

    def _spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cuts the flattened image at every run's ends, so that the work goes by runs.

        Returns the spans' lengths, some of them 0, and a span and a mask for each one in a run.
        """
        starts, stops = self._flat()
        edges = np.concatenate([[0], stops, starts, [self.shape[0] * self.shape[1]]])
        order = np.argsort(edges, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        lasts, firsts = places[1:-1].reshape(2, -1)
        counts = lasts - firsts
        return np.diff(edges[order]), ranges(firsts, counts), self.owners.repeat(counts)

    def _spread(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return values.repeat(lengths).reshape(self.shape)
