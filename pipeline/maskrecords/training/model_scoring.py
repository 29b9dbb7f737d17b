"""Runs an exported model over a split and scores it, for both `train` and `evaluate`."""

import dataclasses

from maskrecords import console
from maskrecords.decoding.pictures import Picture
from maskrecords.planning.items import list_items
from maskrecords.records.choosing.choice import Splits
from maskrecords.records.choosing.unknown_classes import labelled_classes
from maskrecords.records.codec import decode_sample
from maskrecords.records.dataset import StoredDataset
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.samples.sample import Sample
from maskrecords.serving.exported import ExportedModel
from maskrecords.serving.tasks import TASKS
from maskrecords.training.tasks.functions import FUNCTIONS
from maskrecords.training.tasks.metrics import Scores
from maskrecords.training.tasks.scoring import Predictions


def score_model(
    model: ExportedModel, dataset: StoredDataset, split: Splits, *, known_classes: bool
) -> Scores:
    """With `known_classes`, it is no error to predict a class that a sample's part never labels."""
    task, own = model.description.task, model.description.classes
    items, _ = list_items(dataset.index(split), ShapeOptions(), labelled_only=True)
    others = [name for name in TASKS[task].class_names(dataset.manifest) if name not in own]

    def predictions() -> Predictions:
        for number, offset, length in zip(
            items.shard_numbers, items.offsets, items.lengths, strict=True
        ):
            record = dataset.record_at(items.shards[number], int(offset), int(length))
            sample = dataset.view.sample(decode_sample(record))
            height, width = sample.geometry.content
            content = sample.image[:height, :width]
            picture = Picture(content, dataset.manifest.pixels.kind, "", 1, None)
            answer = model.answer(model.pixels_of(f"{dataset.root}: {sample.key}", picture))
            yield dataclasses.replace(sample, image=content), answer
            advance(1)

    def unknown_ids(sample: Sample) -> list[int]:
        if not known_classes:
            return []
        labelled = set(labelled_classes(dataset.manifest, sample.key))
        return [id for id, name in enumerate(own) if id and name not in labelled]

    with console.progress("Scoring", len(items)) as advance:
        return FUNCTIONS[task].score(predictions(), [*own, *others], unknown_ids)
