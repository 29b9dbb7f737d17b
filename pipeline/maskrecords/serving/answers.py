"""Turns a network's logits on the views of an image into each task's answer for the image."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from maskrecords.ops.grid import decode_grid
from maskrecords.serving.components import split_objects
from maskrecords.serving.description import Description
from maskrecords.serving.views import View, Views

Network = Callable[[tf.Tensor], tf.Tensor]
"""A function from one view's stored pixels to its logits. Neither has a batch axis."""

Answer = dict[str, tf.Tensor]

_CORE_THRESHOLD = 0.5
_MIN_SCORE = 0.05
_SAME_OBJECT_IOU = 0.5
_MAX_BOXES_PER_VIEW = 1000
# Two tiles may each put an object's centre just over the line between them.
_SEAM_PIXELS = 4


def segment(views: Views, network: Network, model: Description) -> Answer:
    def paint(view: View) -> list[tf.Tensor]:
        return [_likeliest(tf.nn.softmax(network(view.pixels)), view, views)[0]]

    return {"class_map": _stitch(views, paint)[0]}


def instances(views: Views, network: Network, model: Description) -> Answer:
    """Joins the views before it separates the objects, so that no seam cuts an object."""

    def paint(view: View) -> list[tf.Tensor]:
        logits = network(view.pixels)
        classes, chances = _likeliest(tf.nn.softmax(logits[..., :-1]), view, views)
        return [classes, chances, _resample(tf.sigmoid(logits[..., -1]), view, views)]

    classes, chances, cores = _stitch(views, paint)
    numbers = split_objects(classes > 0, (classes > 0) & (cores > _CORE_THRESHOLD))
    places, count = tf.where(numbers > 0), tf.reduce_max(numbers)
    owners, classes, chances, cores = (
        tf.gather_nd(values, places) for values in (numbers - 1, classes, chances, cores)
    )
    kinds = len(model.classes)
    votes = tf.math.unsorted_segment_sum(chances, owners * kinds + classes, count * kinds)
    votes = tf.reshape(votes, [count, kinds])
    areas = tf.math.unsorted_segment_sum(tf.ones_like(chances), owners, count)
    scores = tf.reduce_max(votes, 1) / areas * tf.math.unsorted_segment_max(cores, owners, count)
    corners = [
        tf.math.unsorted_segment_min(places, owners, count) / views.shape,
        tf.math.unsorted_segment_max(places + 1, owners, count) / views.shape,
    ]
    objects = _objects(tf.concat(corners, 1), tf.argmax(votes, 1, tf.int32), scores, model)
    return {"instance_map": numbers, **objects}


def detect(views: Views, network: Network, model: Description) -> Answer:
    anchors = np.divide(model.anchors, model.size)

    def find(view: View) -> list[tf.Tensor]:
        codes, objectness, kinds = tf.split(network(view.pixels), [4, 1, -1], axis=-1)
        grid = tf.concat([codes, tf.sigmoid(objectness), tf.nn.softmax(kinds)], axis=-1)
        boxes, classes, scores = (part[0] for part in decode_grid(grid[None], anchors))
        corners = tf.reshape(tf.cast(boxes, tf.float64), [-1, 2, 2]) * model.size
        corners = (corners + view.offset) / view.scale
        centres, margin = tf.reduce_mean(corners, axis=1), _SEAM_PIXELS / view.scale
        first, last, shape = (tf.cast(x, tf.float64) for x in (view.first, view.last, views.shape))
        corners = tf.clip_by_value(corners / shape, 0, 1)
        is_own = (centres >= first - margin) & (centres <= last + margin)
        is_kept = tf.reduce_all(is_own & (corners[:, 1] > corners[:, 0]), axis=1)
        boxes = tf.reshape(corners, [-1, 4])
        return _suppress(boxes, classes, tf.where(is_kept, scores, 0), _MAX_BOXES_PER_VIEW)

    boxes, classes, scores = views.gather(find)
    boxes, classes, scores = _suppress(boxes, classes, scores, tf.size(scores))
    return _objects(boxes, classes, scores, model)


def classify(views: Views, network: Network, model: Description) -> Answer:
    (chances,) = views.gather(lambda view: [tf.nn.softmax(network(view.pixels))[None]])
    probabilities = tf.reduce_mean(chances, axis=0)
    label = tf.argmax(probabilities, output_type=tf.int32)
    name = tf.gather(model.classes, label)
    return {"label": label, "label_name": name, "probabilities": probabilities}


def _objects(boxes: tf.Tensor, classes: tf.Tensor, scores: tf.Tensor, model: Description) -> Answer:
    return {
        "num_instances": tf.size(classes),
        "boxes": tf.cast(boxes, tf.float32),
        "classes": classes,
        "names": tf.gather(model.classes, classes),
        "scores": scores,
    }


def _suppress(
    boxes: tf.Tensor, classes: tf.Tensor, scores: tf.Tensor, limit: int | tf.Tensor
) -> list[tf.Tensor]:
    """Keeps the best of overlapping boxes. Each class is shifted, so that it meets no other."""
    apart = tf.cast(boxes, tf.float32) + 2 * tf.cast(classes, tf.float32)[:, None]
    limit = tf.minimum(limit, tf.size(scores))
    kept = tf.image.non_max_suppression(apart, scores, limit, _SAME_OBJECT_IOU, _MIN_SCORE)
    return [tf.gather(part, kept) for part in (boxes, classes, scores)]


def _stitch(views: Views, paint: Callable[[View], list[tf.Tensor]]) -> list[tf.Tensor]:
    """Returns `[H, W]` maps, given a function that paints the part that belongs to a view."""
    height, width = tf.unstack(tf.cast(views.shape, tf.int32))

    def flat(view: View) -> list[tf.Tensor]:
        first, last = tf.cast(view.first, tf.int32), tf.cast(view.last, tf.int32)
        places = tf.range(first[0], last[0])[:, None] * width + tf.range(first[1], last[1])
        return [tf.reshape(part, [-1]) for part in (places, *paint(view))]

    places, *maps = views.gather(flat)
    return [
        tf.reshape(tf.math.unsorted_segment_sum(values, places, height * width), [height, width])
        for values in maps
    ]


def _resample(values: tf.Tensor, view: View, views: Views) -> tf.Tensor:
    """Interpolates a view's `[h, w]` map at the pixels of the image that belong to it."""
    # Nothing was learned on padding, so it must not blend in.
    content = tf.math.ceil(tf.cast(views.shape, tf.float64) * view.scale - view.offset - 1e-6)
    height, width = tf.unstack(tf.cast(content, tf.int32))
    shift = view.offset / view.scale - tf.cast(view.first, tf.float64)
    return tf.raw_ops.ScaleAndTranslate(
        images=values[None, :height, :width, None],
        size=tf.cast(view.last - view.first, tf.int32),
        scale=tf.cast(1 / view.scale, tf.float32),
        translation=tf.cast(shift, tf.float32),
        kernel_type="triangle",
    )[0, :, :, 0]


def _likeliest(chances: tf.Tensor, view: View, views: Views) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each pixel's class and its probability. One class at a time saves memory."""
    candidates = tf.unique(tf.reshape(tf.argmax(chances, -1, tf.int32), [-1])).y

    def compare(index: tf.Tensor, classes: tf.Tensor, best: tf.Tensor) -> tuple[tf.Tensor, ...]:
        chance = _resample(chances[..., candidates[index]], view, views)
        classes = tf.where(chance > best, candidates[index], classes)
        return index + 1, classes, tf.maximum(chance, best)

    size = view.last - view.first
    return tf.while_loop(
        lambda index, *_: index < tf.size(candidates),
        compare,
        (0, tf.zeros(size, tf.int32), tf.zeros(size)),
        shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None, None])] * 2),
        parallel_iterations=1,
    )[1:]
