"""Turns a batch's runs into the tensors that a model learns from."""

import functools
from typing import Any

import tensorflow as tf

from maskrecords.feeding.loaded import LoadedBatch
from maskrecords.feeding.order import look_up
from maskrecords.ops import rectangles
from maskrecords.ops.grid import encode_grid
from maskrecords.ops.rectangles import Rectangles
from maskrecords.planning.request import Request


def _dimensions(tensor: tf.Tensor) -> list[Any]:
    """Returns a shape as numbers where it is static, and as int64 tensors elsewhere."""
    dynamic = tf.shape(tensor, tf.int64)
    return [known or dynamic[axis] for axis, known in enumerate(tensor.shape)]


class Targets:
    """Makes each built-in target in the method of its name. Shared parts are computed once."""

    def __init__(self, loaded: LoadedBatch, request: Request) -> None:
        self._loaded = loaded
        self._request = request
        self._outputs, self._class_ids = loaded.outputs, loaded.class_ids
        self._shape = _dimensions(loaded.images)[:3]
        self._count = tf.size(loaded.frame_of)

    def __getitem__(self, name: str) -> Any:
        if fact := self._request.facts.get(name):
            return tf.gather(
                fact.values, look_up(tf.constant(fact.numbers), self._loaded.positions)
            )
        return self._outputs[name] if name in self._request.extras else getattr(self, name)()

    def key(self) -> tf.Tensor:
        return self._loaded.keys

    def label(self) -> tf.Tensor:
        return tf.cast(self._outputs["label_id"], tf.int32)

    def label_weights(self) -> tf.Tensor:
        """Returns each sample's weight, which is 0 if it has no label."""
        label = self.label()
        weights = tf.cast(label >= 0, tf.float32)
        if not self._request.options.class_weights:
            return weights
        return weights * tf.gather(self._outputs["label_weights"][0], tf.maximum(label, 0))

    def sample_weights(self) -> tf.Tensor:
        """Returns each sample's weight, which is 0 if its labels are not known."""
        is_learned = self._loaded.is_labelled | (not self._request.has_unknown_samples)
        return tf.cast(is_learned, tf.float32)

    # A value for each pixel.

    def union(self) -> tf.Tensor:
        masks = self._loaded.masks
        return rectangles.paint(masks, masks.frame, self._shape)[..., None]

    def count(self) -> tf.Tensor:
        return rectangles.paint_counts(self._loaded.masks, self._shape)[..., None]

    def semantic(self) -> tf.Tensor:
        return self._semantic

    def instance_map(self) -> tf.Tensor:
        if not self._request.lists_objects_only:
            return self._numbers
        # The ids match the rows of `boxes`. Crowds and regions are numbered after those.
        after = tf.gather(self._per_frame(self._is_listed), self._loaded.frame_of)
        others = after + self._ranks(self._is_present & ~self._is_listed)
        return self._paint(tf.where(self._is_listed, self._slots, others) + 1)

    def boundary(self) -> tf.Tensor:
        numbers, is_content = self._numbers, self._loaded.is_content
        down = (numbers[:, 1:] != numbers[:, :-1]) & is_content[:, 1:] & is_content[:, :-1]
        across = numbers[:, :, 1:] != numbers[:, :, :-1]
        across &= is_content[:, :, 1:] & is_content[:, :, :-1]
        down = tf.pad(down, [[0, 0], [1, 1], [0, 0]])
        across = tf.pad(across, [[0, 0], [0, 0], [1, 1]])
        differs = down[:, 1:] | down[:, :-1] | across[:, :, 1:] | across[:, :, :-1]
        return tf.ensure_shape(tf.cast(differs & (numbers > 0), tf.uint8), numbers.shape)

    def weights(self) -> tf.Tensor:
        loaded = self._loaded
        is_learned = loaded.is_content
        if self._request.has_unlabelled_pixels:
            for lines in (loaded.ignored, loaded.masks.of(self._is_crowd)):
                is_learned &= rectangles.paint(lines, lines.frame, self._shape) == 0
        if self._request.has_unknown_samples:
            is_learned &= loaded.is_labelled[:, None, None]
        weights = tf.cast(is_learned, tf.float32)
        if self._request.options.class_weights:
            weights *= tf.gather(self._outputs["class_weights"][0], self._semantic)
        return tf.ensure_shape(weights, loaded.images.shape[:3])

    # A value for each instance.

    def num_instances(self) -> tf.Tensor:
        counts = tf.minimum(self._per_frame(self._is_listed), self._request.max_instances)
        return tf.ensure_shape(tf.cast(counts, tf.int32), self._loaded.images.shape[:1])

    def classes(self) -> tf.Tensor:
        return self._list(tf.cast(self._class_ids, tf.int32))

    def is_crowd(self) -> tf.Tensor:
        return self._list(tf.cast(self._is_crowd, tf.uint8))

    def boxes(self) -> tf.Tensor:
        return self._list(self._boxes)

    def stack(self) -> tf.Tensor:
        (batch, height, width), count = self._shape, self._request.max_instances
        masks = rectangles.paint(*self._listed_lines, [batch * count, height, width])
        return tf.reshape(masks, [batch, count, height, width, 1])

    def sparse(self) -> tf.SparseTensor:
        (batch, height, width), count = self._shape, self._request.max_instances
        pixels = rectangles.pixel_indices(*self._listed_lines, [batch * count, height, width])
        planes = pixels[:, :1]
        indices = tf.concat([planes // count, planes % count, pixels[:, 1:]], axis=1)
        ones = tf.ones(tf.shape(indices)[:1], tf.uint8)
        masks = tf.SparseTensor(indices, ones, [batch, count, height, width])
        known = self._loaded.images.shape
        masks.set_shape([known[0], count, known[1], known[2]])
        return masks

    def mini_masks(self) -> tf.Tensor:
        batch, count = self._shape[0], self._request.max_instances
        size = self._request.options.mini_mask_size
        lines, planes = self._listed_lines
        corners, ends = tf.split(self._pixel_boxes, 2, axis=1)
        # Each instance's box is its frame from here on.
        cut = lines._replace(frame=lines.owner, owner=planes).crop(corners, ends - corners)
        small = cut.scale(ends - corners, tf.zeros_like(corners) + size).lines()
        masks = rectangles.paint(small, small.owner, [batch * count, *size])
        return tf.reshape(masks, [batch, count, *size])

    def grid(self) -> tf.Tensor | tf.SparseTensor:
        request = self._request
        is_object = self._is_present & self._is_object
        slots, length = self._ranks(is_object), tf.reduce_max(self._per_frame(is_object))
        return encode_grid(
            self._arrange(self._boxes, is_object, slots, length),
            self._arrange(self._class_ids, is_object, slots, length),
            size=request.options.grid_size,
            anchors=request.anchors,
            num_classes=request.num_classes,
            sparse=request.options.sparse_grid,
        )

    # What the targets share.

    @functools.cached_property
    def _is_crowd(self) -> tf.Tensor:
        if self._request.has_unknown_classes:
            return self._loaded.is_crowd | (self._class_ids == 0)
        return self._loaded.is_crowd

    @property
    def _is_object(self) -> tf.Tensor:
        return ~(self._is_crowd | self._loaded.is_region)

    @functools.cached_property
    def _is_present(self) -> tf.Tensor:
        owners = self._loaded.masks.owner
        return tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, self._count) > 0

    @functools.cached_property
    def _is_listed(self) -> tf.Tensor:
        if self._request.lists_objects_only:
            return self._is_present & self._is_object
        return self._is_present

    @functools.cached_property
    def _slots(self) -> tf.Tensor:
        return self._ranks(self._is_listed)

    @functools.cached_property
    def _has_slot(self) -> tf.Tensor:
        return self._is_listed & (self._slots < self._request.max_instances)

    @functools.cached_property
    def _listed_lines(self) -> tuple[Rectangles, tf.Tensor]:
        """The lines of the instances that have a slot, and each one's plane among `B * N`."""
        lines = self._loaded.masks.of(self._has_slot)
        planes = self._loaded.frame_of * self._request.max_instances + self._slots
        return lines, tf.gather(planes, lines.owner)

    @functools.cached_property
    def _pixel_boxes(self) -> tf.Tensor:
        return self._loaded.masks.boxes(self._count)

    @functools.cached_property
    def _boxes(self) -> tf.Tensor:
        if self._request.options.batching == "ragged":
            sides = tf.gather(tf.tile(self._loaded.shapes, [1, 2]), self._loaded.frame_of)
        else:
            sides = tf.cast(tf.stack(self._shape[1:] * 2), tf.int64)
        return tf.cast(self._pixel_boxes / sides, tf.float32)

    @functools.cached_property
    def _numbers(self) -> tf.Tensor:
        return self._paint(self._ranks(self._is_present) + 1)

    @functools.cached_property
    def _semantic(self) -> tf.Tensor:
        return self._paint(self._class_ids)

    def _paint(self, values: tf.Tensor) -> tf.Tensor:
        return rectangles.paint_values(self._loaded.masks, values, self._shape)

    def _per_frame(self, is_counted: tf.Tensor) -> tf.Tensor:
        counted = tf.cast(is_counted, tf.int64)
        return tf.math.unsorted_segment_sum(counted, self._loaded.frame_of, self._shape[0])

    def _ranks(self, is_counted: tf.Tensor) -> tf.Tensor:
        """Returns, for each instance, how many counted ones come before it in its sample."""
        firsts = tf.cumsum(self._per_frame(is_counted), exclusive=True)
        before = tf.cumsum(tf.cast(is_counted, tf.int64), exclusive=True)
        return before - tf.gather(firsts, self._loaded.frame_of)

    def _list(self, values: tf.Tensor) -> tf.Tensor:
        return self._arrange(values, self._has_slot, self._slots, self._request.max_instances)

    def _arrange(
        self, values: tf.Tensor, is_kept: tf.Tensor, slots: tf.Tensor, length: Any
    ) -> tf.Tensor:
        """Returns `[B, length, ...]` for `[instances, ...]`, padded with zeros."""
        batch, inner = self._shape[0], values.shape[1:].as_list()
        places = tf.where(is_kept, self._loaded.frame_of * length + slots, -1)
        flat = tf.math.unsorted_segment_sum(values, places, batch * length)
        return tf.reshape(flat, [batch, length, *inner])
