"""Opens a data set with the choices that a model remembers, as far as they hold for it."""

import enum
import logging

import pyarrow.compute as pc

from maskrecords.errors import MaskRecordsError
from maskrecords.records.choosing.choice import Classes, Keys, Splits, find_split, split_names
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.manifest import read_manifest
from maskrecords.serving.choices import read_keys
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS
from maskrecords.training.choices import EVAL, names_in

_LOG = logging.getLogger(__name__)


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
) -> StoredDataset:
    """Classes hold for any data set. Keys and folds mean nothing in another one."""
    root, version, is_own = stored.root, stored.manifest.version, _is_own(stored, model)
    if isinstance(classes, Remembered):
        classes = names_in(root, stored.manifest, model.choice, TASKS[model.task])
    if isinstance(fold, Remembered):
        fold = _held_out_fold(stored, model, is_own=is_own)
    given = None if isinstance(keys, Remembered) else keys
    dataset = open_dataset(root, version, keys=given, classes=classes, fold=fold)
    if is_own:
        _warn_if_trained_on(dataset, model, split)
    has_own_keys = isinstance(keys, Remembered) and model.choice.keys is not None
    if has_own_keys and not is_own:
        _LOG.info(f"The model's keys are those of {model.dataset}, and do not apply to {root}.")
    elif has_own_keys and (
        found := dataset.index(split).find(read_keys(folder, model.choice) or ())
    ):
        _LOG.info("Scoring only the samples that the model's keys name. keys=None scores all.")
        dataset = open_dataset(root, version, **dataset.view.choice.keywords(keys=found))
    if is_own:
        _warn_of_learned_samples(folder, model, dataset, split)
    return dataset


def _is_own(stored: StoredDataset, model: Description) -> bool:
    """Whether the model was trained on some version of this data set, which may have moved."""
    if stored.root == model.dataset or stored.manifest.analysis == model.dataset_analysis:
        return True
    version = model.dataset_version
    is_kept = version < stored.manifest.version and version in stored.versions()
    return is_kept and read_manifest(stored.root, version).analysis == model.dataset_analysis


def _held_out_fold(stored: StoredDataset, model: Description, *, is_own: bool) -> int | None:
    fold, folds = model.choice.fold, stored.manifest.folds
    if fold is None or (is_own and folds == model.dataset_folds):
        return fold
    if is_own or folds:
        _LOG.warning(
            f"The model held out fold {fold} of {model.dataset_folds} in version "
            f"{model.dataset_version} of {model.dataset}. {stored.root} does not have those folds, "
            "so its splits are read as they are stored, and may hold samples that were trained on. "
            "Give version= or fold= to score others."
        )
    return None


def _warn_if_trained_on(dataset: StoredDataset, model: Description, split: Splits) -> None:
    splits, fold = dataset.manifest.splits, dataset.view.choice.fold
    names = split_names(dataset.root, split, splits)
    if names != (find_split(EVAL, splits),):
        return
    if names[0] in model.choice.splits:
        _LOG.warning("The model was trained on the eval split too, so its scores there are high.")
    elif fold != model.choice.fold and dataset.manifest.folds == model.dataset_folds:
        held_out = "no fold" if model.choice.fold is None else f"fold {model.choice.fold}"
        _LOG.warning(
            f"The model held out {held_out}, so with fold={fold} it may be scored on samples that "
            "it was trained on."
        )


def _warn_of_learned_samples(
    folder: str, model: Description, dataset: StoredDataset, split: Splits
) -> None:
    """Compares the keys with those of the training, since a later build may have moved samples."""
    choice, version = model.choice, model.dataset_version
    try:
        keys = read_keys(folder, choice)
        trained = open_dataset(dataset.root, version, keys=keys, fold=choice.fold)
        learned = trained.index(choice.splits).table("key")["key"]
    except MaskRecordsError as error:
        _LOG.info(f"It is not known which samples the model was trained on. {error}")
        return
    scored = dataset.index(split).table("key")["key"]
    if count := len(scored.filter(pc.is_in(scored, learned))):
        is_later = version != dataset.manifest.version
        advice = f" Give version={version} for the splits that it had." if is_later else ""
        _LOG.warning(
            f"The model was trained on {count:,} of the {len(scored):,} samples that are scored, "
            f"so its scores are too high.{advice}"
        )
