"""Turns a network's logits on the views of an image into each task's answer for the image."""

import numpy as np
import tensorflow as tf

from maskrecords.ops.grid import decode_grid
from maskrecords.serving import canvas, objects
from maskrecords.serving.batches import Batches
from maskrecords.serving.components import CORE, EDGE, split_objects
from maskrecords.serving.description import Description
from maskrecords.serving.objects import Evidence
from maskrecords.serving.stitching import Piece, fold_strips
from maskrecords.serving.views import View

Answer = dict[str, tf.Tensor]

_CORE_THRESHOLD = 0.5
_MIN_SCORE = 0.05
_SAME_OBJECT_IOU = 0.5
_MAX_BOXES_PER_VIEW = 1000
# Two tiles may each put an object's centre just over the line between them.
_SEAM_PIXELS = 4


def segment(batches: Batches, model: Description) -> Answer:
    def paint(piece: Piece, logits: tf.Tensor) -> list[tf.Tensor]:
        return [_likeliest(tf.nn.softmax(logits), piece)[0]]

    def add(class_map: tf.Tensor, top: tf.Tensor, maps: list[tf.Tensor]) -> tf.Tensor:
        return canvas.put_strip(class_map, top, maps[0])

    return {"class_map": fold_strips(batches, paint, add, canvas.blank(batches.views.shape))}


def instances(batches: Batches, model: Description) -> Answer:
    """Joins the views before it separates the objects, so that no seam cuts an object."""

    def paint(piece: Piece, logits: tf.Tensor) -> list[tf.Tensor]:
        classes, chances = _likeliest(tf.nn.softmax(logits[..., :-1]), piece)
        return [classes, chances, piece.resample(tf.sigmoid(logits[..., -1]))]

    def add(
        state: tuple[tf.Tensor, Evidence], top: tf.Tensor, maps: list[tf.Tensor]
    ) -> tuple[tf.Tensor, Evidence]:
        (marks, evidence), (classes, _, cores) = state, maps
        strip = tf.where(classes > 0, tf.where(cores > _CORE_THRESHOLD, CORE, EDGE), 0)
        return canvas.put_strip(marks, top, strip), evidence.with_strip(top, strip, maps)

    kinds = len(model.classes)
    blank = canvas.blank(batches.views.shape), Evidence.empty(kinds)
    marks, evidence = fold_strips(batches, paint, add, blank)
    numbers, count = split_objects(marks)
    boxes, classes, scores = objects.measure(numbers, count, evidence, kinds)
    return {"instance_map": numbers, **_objects(boxes, classes, scores, model)}


def probabilities(batches: Batches, model: Description) -> Answer:
    """Returns `[H, W, K]`, the chance of each class, for a task that has logits for each pixel."""
    kinds = len(model.classes)

    def paint(piece: Piece, logits: tf.Tensor) -> list[tf.Tensor]:
        return [piece.resample(tf.nn.softmax(logits[..., :kinds]))]

    def add(strips: tf.TensorArray, top: tf.Tensor, maps: list[tf.Tensor]) -> tf.TensorArray:
        return strips.write(strips.size(), maps[0])

    none = tf.TensorArray(
        tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, None, kinds]
    )
    return {"probabilities": fold_strips(batches, paint, add, none).concat()}


def detect(batches: Batches, model: Description) -> Answer:
    views, anchors = batches.views, np.divide(model.anchors, model.size)

    def find(view: View, logits: tf.Tensor) -> list[tf.Tensor]:
        codes, objectness, kinds = tf.split(logits, [4, 1, -1], axis=-1)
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

    boxes, classes, scores = batches.gather(find)
    boxes, classes, scores = _suppress(boxes, classes, scores, tf.size(scores))
    return _objects(boxes, classes, scores, model)


def classify(batches: Batches, model: Description) -> Answer:
    (chances,) = batches.gather(lambda _, logits: [tf.nn.softmax(logits)[None]])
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


def _likeliest(chances: tf.Tensor, piece: Piece) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each pixel's class and its probability. One class at a time saves memory."""
    candidates = tf.unique(tf.reshape(tf.argmax(chances, -1, tf.int32), [-1])).y

    def compare(index: tf.Tensor, classes: tf.Tensor, best: tf.Tensor) -> tuple[tf.Tensor, ...]:
        chance = piece.resample(chances[..., candidates[index]])
        classes = tf.where(chance > best, candidates[index], classes)
        return index + 1, classes, tf.maximum(chance, best)

    return tf.while_loop(
        lambda index, *_: index < tf.size(candidates),
        compare,
        (0, tf.zeros(piece.size, tf.int32), tf.zeros(piece.size)),
        shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None, None])] * 2),
        parallel_iterations=1,
    )[1:]
