"""The options of `evaluate` and `suspects`."""

from typing import Any, Literal

from maskrecords.options import Options, PathText, Texts, option
from maskrecords.reporting.options import PICTURES
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.samples.normalization import NormalizationText
from maskrecords.scoring.rules import MIN_CONFIDENCE, Benchmark
from maskrecords.serving.tasks import TaskName

FOR_FUNCTIONS = ("size", "resize", "overlap", "normalize")


class ScoringOptions(Options):
    """How predictions are counted, and how many of them a page draws."""

    rules: Benchmark | None = option(
        None, "Whose rule holds for crowds. By default, it follows from the data set's layout."
    )
    min_confidence: float = option(
        MIN_CONFIDENCE, "Objects with a lower score count only for AP.", allow_inf_nan=False
    )
    max_detections: int | None = option(
        None, "Count only this many objects of a class in an image. COCO's own limit is 100.", ge=1
    )
    gallery: int = option(
        PICTURES, "Draw this many samples on the report's page.", ge=0, le=100_000
    )


class PredictionOptions(ScoringOptions):
    """Adds how predictions are read, and where the results go."""

    task: TaskName | None = option(
        None, "Score the predictions as this task. By default, it follows from what they hold."
    )
    values: Any = option(
        None,
        "What the values of label images, or COCO's category ids, stand for: ids, stored-ids, "
        "source, from-zero, or a list such as 0=background,7=road.",
        "READING",
    )
    files: Texts = option(
        (), "In a folder of predictions, read only these files. May be repeated.", "GLOB"
    )
    image_ids: Literal["source", "names"] | None = option(
        None, "Whether COCO's image ids are the source's, or the images' names."
    )
    coordinates: Literal["original", "stored"] | None = option(
        None, "Whether COCO's boxes and polygons are in the source's pixels or the data set's."
    )
    missing: Literal["error", "empty", "skip"] = option(
        "error", "What to do with a sample that has no file in a folder of predictions."
    )
    csv: PathText | None = option(None, "Write the table of samples to this file.", "FILE")
    report: PathText | None = option(
        None, "Write a page with pictures of the samples, the worst first, to this folder.", "DIR"
    )


class EvaluateOptions(PredictionOptions, ShapeOptions):
    """Adds what a function is given, which an exported model knows by itself."""

    normalize: NormalizationText = "standard"
