"""Turns one frame's runs into the arrays that a model learns from, as `feeding.targets` does."""

import functools
from typing import Any

import numpy as np

from maskrecords.arrays.collating import Sparse
from maskrecords.arrays.frames import CONTENT, IGNORED, Frame
from maskrecords.arrays.lines import Lines
from maskrecords.planning.request import Request
from maskrecords.records.manifest import Manifest
from maskrecords.samples.geometry import CELL_ROUNDING, nearest


class Targets:
    """Makes each built-in target in the method of its name. Shared parts are computed once."""

    def __init__(self, frame: Frame, request: Request, manifest: Manifest) -> None:
        self._frame, self._request, self._manifest = frame, request, manifest
        self._masks, self._shape = frame.masks, frame.lines.shape

    def __getitem__(self, name: str) -> Any:
        if fact := self._request.facts.get(name):
            value = fact.values[fact.numbers[self._frame.position]]
            return value.copy() if isinstance(value, np.ndarray) else value
        return getattr(self, name)()

    def key(self) -> str:
        return self._frame.key

    def label(self) -> np.int32:
        label = self._frame.label
        return np.int32(self._manifest.label_names.index(label) if label else -1)

    # A value for each pixel.

    def union(self) -> np.ndarray:
        return self._masks.covered().view(np.uint8)[..., None]

    def count(self) -> np.ndarray:
        return self._masks.counts()[..., None]

    def semantic(self) -> np.ndarray:
        return self._masks.paint(self._frame.class_ids)

    def instance_map(self) -> np.ndarray:
        # The ids match the rows of `boxes`. Crowds and regions are numbered after those.
        others = self._is_listed.sum() + np.cumsum(self._is_present & ~self._is_listed)
        return self._masks.paint(np.where(self._is_listed, np.cumsum(self._is_listed), others))

    def boundary(self) -> np.ndarray:
        numbers = self._masks.paint(np.arange(len(self._is_present)) + 1)
        is_content, differs = self._frame.covered_by(CONTENT), np.zeros(self._shape, bool)
        for ids, inside, marks in (
            (numbers, is_content, differs),
            (numbers.T, is_content.T, differs.T),
        ):
            is_edge = (ids[1:] != ids[:-1]) & inside[1:] & inside[:-1]
            marks[1:] |= is_edge
            marks[:-1] |= is_edge
        return (differs & (numbers > 0)).view(np.uint8)

    def weights(self) -> np.ndarray:
        frame = self._frame
        if self._request.has_unknown_samples and not frame.is_labelled:
            return np.zeros(self._shape, np.float32)
        is_learned = frame.covered_by(CONTENT)
        if self._request.has_unlabelled_pixels:
            is_unlabelled = np.isin(frame.lines.owners, [IGNORED, *np.flatnonzero(frame.is_crowd)])
            is_learned &= ~frame.lines.where(is_unlabelled).covered()
        weights = is_learned.astype(np.float32)
        if self._request.options.class_weights:
            of_classes = np.array(self._manifest.statistics.class_weights, np.float32)
            weights *= of_classes.take(self.semantic())
        return weights

    # A value for each instance.

    def num_instances(self) -> np.int32:
        return np.int32(len(self._listed))

    def classes(self) -> np.ndarray:
        return self._list(self._frame.class_ids)

    def is_crowd(self) -> np.ndarray:
        return self._list(self._frame.is_crowd.view(np.uint8))

    def boxes(self) -> np.ndarray:
        return self._list(self._boxes)

    def stack(self) -> np.ndarray:
        masks = np.zeros((self._request.max_instances, *self._shape, 1), np.uint8)
        masks.reshape(-1)[self._listed_lines.pixels()] = 1
        return masks

    def sparse(self) -> Sparse:
        shape, pixels = (self._request.max_instances, *self._shape), self._listed_lines.pixels()
        indices = np.stack(np.unravel_index(np.sort(pixels), shape), axis=1)
        return Sparse(indices, np.ones(len(indices), np.uint8), shape)

    def mini_masks(self) -> np.ndarray:
        size, lines = self._request.options.mini_mask_size, self._listed_lines
        masks = np.zeros((self._request.max_instances, *size), np.uint8)
        for slot, (top, left, bottom, right) in enumerate(self._pixel_boxes[self._listed].tolist()):
            own, shape = lines.where(lines.owners == slot), (bottom - top, right - left)
            cut = Lines(own.runs - np.array([top, left, left], np.int32), own.owners, shape)
            masks[slot] = cut.covered()[nearest(shape, size)]
        return masks

    def grid(self) -> np.ndarray:
        """Encodes as `ops.encode_grid` does."""
        cells, anchors = np.array(self._request.options.grid_size), self._request.anchors
        assert anchors is not None
        grid = np.zeros((*cells, len(anchors), 5 + self._request.num_classes), np.float32)
        for index in np.flatnonzero(self._is_present & self._is_object):
            low, high = self._boxes[index].astype(np.float64).reshape(2, 2)
            centre, sides = (low + high) / 2, high - low
            cell = np.floor((centre + CELL_ROUNDING) * cells).astype(np.int64).clip(0, cells - 1)
            shared = np.minimum(sides, anchors).prod(axis=1)
            anchor = np.argmax(shared / (sides.prod() + anchors.prod(axis=1) - shared))
            slot = grid[cell[0], cell[1], anchor]
            slot[:] = 0
            slot[:4] = *np.maximum(centre * cells - cell, 0), *np.log(sides / anchors[anchor])
            slot[[4, 4 + self._frame.class_ids[index]]] = 1
        return grid

    # What the targets share.

    @property
    def _is_object(self) -> np.ndarray:
        return ~(self._frame.is_crowd | self._frame.is_region)

    @functools.cached_property
    def _is_present(self) -> np.ndarray:
        return np.bincount(self._masks.owners, minlength=len(self._frame.class_ids)) > 0

    @functools.cached_property
    def _is_listed(self) -> np.ndarray:
        is_present = self._is_present
        return is_present & self._is_object if self._request.lists_objects_only else is_present

    @functools.cached_property
    def _listed(self) -> np.ndarray:
        """The instance in each slot."""
        return np.flatnonzero(self._is_listed)[: self._request.max_instances]

    @functools.cached_property
    def _listed_lines(self) -> Lines:
        """The lines of the instances that have a slot, with that as their owner."""
        lines = self._masks.where(np.isin(self._masks.owners, self._listed))
        return lines._replace(owners=np.searchsorted(self._listed, lines.owners))

    @functools.cached_property
    def _pixel_boxes(self) -> np.ndarray:
        return self._masks.boxes(len(self._frame.class_ids))

    @functools.cached_property
    def _boxes(self) -> np.ndarray:
        return (self._pixel_boxes / (self._shape * 2)).astype(np.float32)

    def _list(self, values: np.ndarray) -> np.ndarray:
        padded = np.zeros((self._request.max_instances, *values.shape[1:]), values.dtype)
        padded[: len(self._listed)] = values[self._listed]
        return padded
