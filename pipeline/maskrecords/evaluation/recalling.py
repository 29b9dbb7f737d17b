"""Opens a data set with the choices that a model remembers, as far as they hold for it."""

import enum

from maskrecords.errors import MaskRecordsError
from maskrecords.evaluation.notes import Notes
from maskrecords.records.choosing.choice import Classes, Keys, Splits, find_split, split_names
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.manifest import read_manifest
from maskrecords.serving.choices import read_keys
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS
from maskrecords.training.choices import EVAL, names_in

_IDENTITY = ("key", "sample", "checksum", "sketch")


class Remembered(enum.Enum):
    """The default of an argument for which None has a meaning of its own."""

    AS_TRAINED = "as trained"

    def __repr__(self) -> str:
        return f"<{self.value}>"


AS_TRAINED = Remembered.AS_TRAINED


def open_for_model(
    folder: str,
    model: Description,
    stored: StoredDataset,
    split: Splits,
    keys: Keys | Remembered,
    classes: Classes | Remembered,
    fold: int | Remembered | None,
    notes: Notes,
) -> StoredDataset:
    """Classes hold for any data set. Keys and folds mean nothing in another one."""
    root, version, is_own = stored.root, stored.manifest.version, _is_own(stored, model)
    if isinstance(classes, Remembered):
        classes = names_in(root, stored.manifest, model.choice, TASKS[model.task])
    if isinstance(fold, Remembered):
        fold = _held_out_fold(stored, model, notes, is_own=is_own)
    given = None if isinstance(keys, Remembered) else keys
    dataset = open_dataset(root, version, keys=given, classes=classes, fold=fold)
    if is_own:
        _warn_if_trained_on(dataset, model, split, notes)
    has_own_keys = isinstance(keys, Remembered) and model.choice.keys is not None
    if has_own_keys and not is_own:
        notes.add(f"The model's keys are those of {model.dataset}, and do not apply to {root}.")
    elif has_own_keys and (
        found := dataset.index(split).find(read_keys(folder, model.choice) or ())
    ):
        notes.add("Scoring only the samples that the model's keys name.")
        dataset = open_dataset(root, version, **dataset.view.choice.keywords(keys=found))
    return dataset


def _is_own(stored: StoredDataset, model: Description) -> bool:
    """Whether the model was trained on some version of this data set, which may have moved."""
    if stored.root == model.dataset or stored.manifest.analysis == model.dataset_analysis:
        return True
    version = model.dataset_version
    is_kept = version < stored.manifest.version and version in stored.versions()
    return is_kept and read_manifest(stored.root, version).analysis == model.dataset_analysis


def _held_out_fold(
    stored: StoredDataset, model: Description, notes: Notes, *, is_own: bool
) -> int | None:
    fold, folds = model.choice.fold, stored.manifest.folds
    if fold is None or (is_own and folds == model.dataset_folds):
        return fold
    if is_own or folds:
        notes.warn(
            f"The model held out fold {fold} of {model.dataset_folds} in version "
            f"{model.dataset_version} of {model.dataset}. {stored.root} does not have those folds, "
            "so its splits are read as they are stored, and may hold samples that were trained on. "
            "Give --version or --fold to score others."
        )
    return None


def _warn_if_trained_on(
    dataset: StoredDataset, model: Description, split: Splits, notes: Notes
) -> None:
    splits, fold = dataset.manifest.splits, dataset.view.choice.fold
    names = split_names(dataset.root, split, splits)
    if names != (find_split(EVAL, splits),):
        return
    if names[0] in model.choice.splits:
        notes.warn("The model was trained on the eval split too, so its scores there are high.")
    elif fold != model.choice.fold and dataset.manifest.folds == model.dataset_folds:
        held_out = "no fold" if model.choice.fold is None else f"fold {model.choice.fold}"
        notes.warn(
            f"The model held out {held_out}, so with fold={fold} it may be scored on samples that "
            "it was trained on."
        )


def learned_keys(
    folder: str, model: Description, dataset: StoredDataset, split: Splits, notes: Notes
) -> set[str] | None:
    """Returns the records of a split that a model was trained on, or None if that is not known.

    A later build may have moved samples to other splits. In another data set, a record counts if
    it has the same pixels, or comes from the same sample of the same source.
    """
    choice, version = model.choice, model.dataset_version
    stored = open_dataset(dataset.root, dataset.manifest.version)
    is_own = _is_own(stored, model)
    try:
        keys, root = read_keys(folder, choice), stored.root if is_own else model.dataset
        trained = open_dataset(root, version, keys=keys, fold=choice.fold)
        learned = trained.index(choice.splits).table(*_IDENTITY).to_pylist()
    except MaskRecordsError as error:
        notes.add(f"It is not known which samples {folder} was trained on. {error}")
        return None
    if model.dataset_analysis not in (None, trained.manifest.analysis):
        notes.add(
            f"It is not known which samples {folder} was trained on, since {root} was replaced."
        )
        return None
    sources = [one.manifest.source and one.manifest.source.absolute for one in (stored, trained)]
    has_same_keys = is_own or (bool(sources[0]) and sources[0] == sources[1])
    names = {row["sample"] for row in learned} if has_same_keys else set()
    # Blank images are alike without being the same sample.
    pixels = {(row["checksum"], row["sketch"]) for row in learned if len(set(row["sketch"])) > 1}
    found = {
        row["key"]
        for row in dataset.index(split).table(*_IDENTITY).to_pylist()
        if row["sample"] in names or (row["checksum"], row["sketch"]) in pixels
    }
    if found and is_own and version != stored.manifest.version:
        notes.add(f"{folder} was trained on version {version}. --version {version} has its splits.")
    return found
