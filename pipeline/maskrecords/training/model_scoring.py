"""Runs an exported model on stored samples, for both `train` and `evaluate`."""

import tensorflow as tf

from maskrecords.decoding.pictures import Picture
from maskrecords.records.choosing.choice import Splits
from maskrecords.records.dataset import StoredDataset
from maskrecords.samples.sample import Sample
from maskrecords.scoring.prediction import Prediction
from maskrecords.scoring.rules import Rules, benchmark_of
from maskrecords.scoring.samples import scored_rows, with_progress
from maskrecords.scoring.scorers import SCORERS, Scorer
from maskrecords.serving.exported import ExportedModel


def stored_pixels(model: ExportedModel, dataset: StoredDataset, sample: Sample) -> tf.Tensor:
    """Returns a sample's image without its padding, as the model takes it."""
    height, width = sample.geometry.content
    picture = Picture(sample.image[:height, :width], dataset.manifest.pixels.kind, "", 1, None)
    return model.pixels_of(f"{dataset.root}: {sample.key}", picture)


def predict_sample(model: ExportedModel, dataset: StoredDataset, sample: Sample) -> Prediction:
    answer = model.answer(stored_pixels(model, dataset, sample))
    return Prediction.of_answer(answer, model.description.classes)


def score_model(model: ExportedModel, dataset: StoredDataset, split: Splits) -> Scorer:
    """Scores a split as `evaluate` does by default."""
    task, manifest = model.description.task, dataset.manifest
    known_classes = model.description.choice.known_classes
    scorer = SCORERS[task](Rules(manifest, benchmark_of(manifest), known_classes=known_classes))
    for sample in with_progress(dataset, scored_rows(dataset, split, task)):
        scorer.add(sample, predict_sample(model, dataset, sample))
    return scorer
