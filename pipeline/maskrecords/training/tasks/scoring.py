"""Compares each task's answers with the samples of a data set.

Classes are matched by name: `names` lists the model's classes, then those that only the data has.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.sample import Instance, Sample
from maskrecords.training.tasks.metrics import Agreement, AveragePrecision, Overlaps, Scores

Predictions = Iterable[tuple[Sample, Mapping[str, np.ndarray]]]
"""Samples without their padding, each with the model's answer."""

UnknownIds = Callable[[Sample], Sequence[int]]
"""Gives the classes that a sample does not label. Predicting one on its background is no error."""


def _none(sample: Sample) -> Sequence[int]:
    return ()


def segment(predictions: Predictions, names: Sequence[str], unknown: UnknownIds = _none) -> Scores:
    agreement, ids = Agreement(names), {name: id for id, name in enumerate(names)}
    for sample, answer in predictions:
        height, width = sample.image.shape[:2]
        truth = np.zeros((height, width), np.int32)
        for instance in sample.instances:
            truth.put(runs.flat_indices(instance.runs, width), ids[instance.label])
        unlabelled = runs.union([sample.ignore, *(i.runs for i in sample.instances if i.is_crowd)])
        is_scored = ~runs.to_mask(unlabelled, (height, width))
        if unknown_ids := unknown(sample):
            is_scored &= (truth > 0) | ~np.isin(answer["class_map"], unknown_ids)
        agreement.add(truth[is_scored], answer["class_map"][is_scored])
    return agreement.iou()


def instances(
    predictions: Predictions, names: Sequence[str], unknown: UnknownIds = _none
) -> Scores:
    precision = AveragePrecision()
    for sample, answer in predictions:
        objects, count = _objects(sample), len(answer["scores"])
        is_scored = ~runs.to_mask(sample.ignore, answer["instance_map"].shape)
        # Ignored pixels get a number of their own, which is then left out of every area.
        numbers = np.where(is_scored, answer["instance_map"], count + 1)
        shared = np.zeros((count + 2, len(objects)))
        for column, instance in enumerate(objects):
            under = numbers.take(runs.flat_indices(instance.runs, numbers.shape[1]))
            shared[:, column] = np.bincount(under, minlength=count + 2)
        areas, whole = (
            np.bincount(each.ravel(), minlength=count + 2)[1:-1]
            for each in (numbers, answer["instance_map"])
        )
        overlaps = Overlaps(shared[1:-1], areas, shared[:-1].sum(axis=0), 1 - areas / whole)
        _add(precision, answer, names, objects, overlaps, unknown(sample))
    return precision.scores("mask_ap")


def detect(predictions: Predictions, names: Sequence[str], unknown: UnknownIds = _none) -> Scores:
    precision = AveragePrecision()
    for sample, answer in predictions:
        objects, shape = _objects(sample), sample.image.shape[:2]
        true = runs.measure([instance.runs for instance in objects])[1]
        found = answer["boxes"].astype(float) * np.tile(shape, 2)
        lows = np.maximum(found[:, None, :2], true[:, :2])
        highs = np.minimum(found[:, None, 2:], true[:, 2:])
        overlaps = Overlaps(
            np.maximum(highs - lows, 0).prod(axis=2),
            (found[:, 2:] - found[:, :2]).prod(axis=1),
            (true[:, 2:] - true[:, :2]).prod(axis=1),
            _ignored_shares(sample, found),
        )
        _add(precision, answer, names, objects, overlaps, unknown(sample))
    return precision.scores("box_map")


def classify(predictions: Predictions, names: Sequence[str], unknown: UnknownIds = _none) -> Scores:
    agreement, ids = Agreement(names), {name: id for id, name in enumerate(names)}
    for sample, answer in predictions:
        if sample.label is not None:
            agreement.add(np.array([ids[sample.label]]), answer["label"].reshape(1))
    return agreement.accuracy()


def _objects(sample: Sample) -> list[Instance]:
    return [each for each in sample.instances if each.is_crowd or not each.is_region]


def _add(
    precision: AveragePrecision,
    answer: Mapping[str, np.ndarray],
    names: Sequence[str],
    objects: Sequence[Instance],
    overlaps: Overlaps,
    unknown_ids: Sequence[int],
) -> None:
    unlabelled = np.where(np.isin(answer["classes"], unknown_ids), 1, overlaps.unlabelled)
    precision.add(
        [names[id] for id in answer["classes"]],
        answer["scores"],
        [instance.label for instance in objects],
        np.array([instance.is_crowd for instance in objects], bool),
        overlaps._replace(unlabelled=unlabelled),
    )


def _ignored_shares(sample: Sample, boxes: np.ndarray) -> np.ndarray:
    if not len(sample.ignore):
        return np.zeros(len(boxes))
    ignored = runs.to_mask(sample.ignore, sample.image.shape[:2])
    windows = (
        ignored[top:bottom, left:right] for top, left, bottom, right in boxes.round().astype(int)
    )
    return np.array([window.mean() if window.size else 0 for window in windows])
