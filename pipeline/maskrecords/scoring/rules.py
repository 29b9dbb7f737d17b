"""The choices that decide what counts as an error."""

import dataclasses
from typing import Literal

from maskrecords.records.choosing.unknown_classes import labelled_classes
from maskrecords.records.manifest import Manifest

Benchmark = Literal["coco", "voc", "cityscapes"]

MIN_CONFIDENCE = 0.5
_BENCHMARKS: dict[str, Benchmark] = {"voc-boxes": "voc", "dota": "voc", "cityscapes": "cityscapes"}


@dataclasses.dataclass(frozen=True)
class Rules:
    """How the samples of one data set are scored.

    Attributes:
        benchmark: Whose rule holds for crowds. COCO leaves their pixels out, and excuses any
            object that lies on one. In VOC they are the difficult objects, which excuse only a
            match. In Cityscapes they are groups, whose pixels count as their class.
        min_confidence: Objects with a lower score count for average precision alone.
        max_detections: Only so many objects of a class count in an image, the best first.
        known_classes: It is no error to predict a class that a sample's part never labels.
    """

    manifest: Manifest
    benchmark: Benchmark
    min_confidence: float = MIN_CONFIDENCE
    max_detections: int | None = None
    known_classes: bool = False

    def unknown(self, key: str, names: set[str]) -> set[str]:
        """Returns those of some classes that may lie anywhere in a sample's background."""
        if not self.known_classes:
            return set()
        return names.difference(labelled_classes(self.manifest, key))


def benchmark_of(manifest: Manifest) -> Benchmark:
    return _BENCHMARKS.get(manifest.layout, "coco")
