"""The writers that the options ask for."""

from maskrecords.errors import UsageError
from maskrecords.predicting.options import Format, PredictOptions
from maskrecords.predicting.writers.coco import Coco
from maskrecords.predicting.writers.label_images import LabelImages
from maskrecords.predicting.writers.labelme import LabelMe
from maskrecords.predicting.writers.object_table import ObjectTable
from maskrecords.predicting.writers.overlays import Overlays
from maskrecords.predicting.writers.probabilities import Probabilities
from maskrecords.predicting.writers.run_lengths import RunLengths
from maskrecords.predicting.writers.writer import Writer
from maskrecords.predicting.writers.yolo import Yolo
from maskrecords.serving.tasks import TASKS, TaskName

_FORMATS: dict[Format, type[Writer]] = {
    "png": LabelImages,
    "coco": Coco,
    "rle-csv": RunLengths,
    "labelme": LabelMe,
    "yolo": Yolo,
}


def writers_for(task: TaskName, options: PredictOptions) -> list[type[Writer]]:
    """Raises `UsageError` if one cannot hold the task's predictions."""
    if not _FORMATS[options.format].holds(TASKS[task]):
        fitting = [name for name, kind in _FORMATS.items() if kind.holds(TASKS[task])]
        raise UsageError(
            f"--format: expected {' or '.join(fitting)} for a model of the task {task}, found "
            f"{options.format}, which cannot hold its predictions. For a table, add --csv FILE."
        )
    if options.probabilities and not Probabilities.holds(TASKS[task]):
        raise UsageError(
            f"--probabilities: expected a model that predicts masks, found one of the task {task}. "
            "Leave it out: the JSON files of the default format have every score."
        )
    extras: list[tuple[object, type[Writer]]] = [
        (options.overlay, Overlays),
        (options.probabilities, Probabilities),
        (options.csv, ObjectTable),
    ]
    return [_FORMATS[options.format], *(kind for is_wanted, kind in extras if is_wanted)]
