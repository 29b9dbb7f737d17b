"""`predict`: runs an exported model on images, a source or a data set, and writes what it finds."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterable, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.predicting.answers import Renaming
from maskrecords.predicting.finding.batch import Batch
from maskrecords.predicting.finding.files import find_files
from maskrecords.predicting.finding.records import find_dataset, find_records
from maskrecords.predicting.options import PredictOptions
from maskrecords.predicting.output_folder import adding_to
from maskrecords.predicting.stems import file_stems
from maskrecords.predicting.writers.choosing import writers_for
from maskrecords.predicting.writers.writer import Run
from maskrecords.records.choosing.choice import Classes, Keys, Splits
from maskrecords.records.dataset import open_dataset
from maskrecords.serving.description import Description, read_description
from maskrecords.storage import ownership
from maskrecords.text import counted, listed

_LOG = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictResult:
    """What `predict` wrote.

    Attributes:
        classes: The class names, indexed by the ids in a label image of `segment`.
        files: For each image's path, or each record's key, the paths of its predictions.
        rejections: The `path` and `reason` of each image that could not be used.
        kept: The files that were not replaced, because someone had made or corrected them.
        notes: What was left out or changed.
    """

    task: str
    classes: list[str]
    files: dict[str, list[str]]
    rejections: list[dict[str, str]]
    kept: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)


def predict(
    model_dir: PathLike,
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    split: Splits = None,
    keys: Keys = None,
    classes: Classes = None,
    fold: int | None = None,
    version: int | None = None,
    **options: Any,
) -> PredictResult:
    """Writes a model's predictions, by default as `<out>/<stem>.png`, `.json` or both.

    A volume gets these for each slice, as `<stem>@z0000.png`. An image that cannot be read
    is listed in the result, and does not stop the others.

    Args:
        model_dir: A folder that `train` wrote.
        images: Image files, folders of them, anything else that `build` reads, or a data set.
        out: The folder to write to. Only earlier, unchanged predictions are ever replaced in it.
        split: Of a data set, take only this split, or these.
        keys: Take only these records, or all tiles and slices of these samples.
        classes: The names of the classes to keep, or a dict that gives each a new name.
        fold: Read this fold as the split `eval`, and the other folds as `train`.
        version: The data set's current version unless an earlier one is named.
        **options: The flags of `maskrecords predict`: `format`, which is "png", "coco", "rle-csv",
            "labelme" or "yolo", `overlay`, `probabilities`, `csv`, `min_confidence` and others.

    Raises:
        UsageError: An image is missing, or `out` has someone else's file in a prediction's place.
    """
    settings, description = PredictOptions(**options), read_description(model_dir)
    kinds, root = writers_for(description.task, settings), storage.locate(out)
    ownership.check_folder(root, "predictions")
    given = [images] if isinstance(images, str | os.PathLike) else list(images)
    choice = {"split": split, "keys": keys, "classes": classes, "fold": fold, "version": version}
    notes: list[str] = []
    paths = [*map(storage.locate, given)]
    batch = _find(paths, root, description, settings, choice, notes)
    stems = file_stems(batch.inputs, settings.format, notes, root if root in paths else None)
    renaming = Renaming(description, batch.renames)
    model = description.model_copy(update={"classes": renaming.names})

    with adding_to(root, "predictions") as folder, contextlib.ExitStack() as stack:
        run = Run(model, settings, batch, stems, folder, stack, notes)
        writers = [kind(run) for kind in kinds]
        told = _tell(notes)

        from maskrecords.predicting.loop import Loop

        files, rejections = Loop(model_dir, run, renaming, writers).predict_all()
        for writer in writers:
            writer.finish()
    _tell(notes[told:])
    if folder.kept:
        _LOG.warning(
            f"Kept {counted(len(folder.kept), 'file')} that someone had made or corrected, in "
            f"place of a new prediction: {listed(folder.kept, 3)}."
        )
    return PredictResult(
        task=model.task,
        classes=list(model.classes),
        files=files,
        rejections=rejections,
        kept=folder.kept,
        notes=notes,
    )


def _tell(notes: Sequence[str]) -> int:
    for note in notes:
        _LOG.info("%s", note)
    return len(notes)


def _find(
    paths: Sequence[str],
    out: str,
    model: Description,
    options: PredictOptions,
    choice: dict[str, Any],
    notes: list[str],
) -> Batch:
    chosen = choice | {"coordinates": options.coordinates}
    root = find_dataset(paths, [name for name, value in chosen.items() if value is not None])
    if root is None:
        return find_files(paths, out, model, options, notes)
    if options.layout:
        raise UsageError(f"--layout: expected a source, found the data set {root}. Leave it out.")
    split = choice.pop("split")
    return find_records(open_dataset(root, **choice), split, model, options, notes)
