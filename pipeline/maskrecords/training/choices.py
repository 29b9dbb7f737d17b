"""Which samples a run learns from and is scored on, and how its model remembers that."""

import dataclasses
import hashlib
import logging
from collections.abc import Collection, Mapping
from typing import Any, Self

from maskrecords.errors import UsageError
from maskrecords.planning.sampling import weights_by_key
from maskrecords.records.choosing.choice import NewNames, Splits, find_split, split_names
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.manifest import Manifest
from maskrecords.serving.choices import TrainedChoice, encode_keys
from maskrecords.serving.tasks import Task
from maskrecords.text import listed

_LOG = logging.getLogger(__name__)

TRAIN, EVAL = "train", "eval"


@dataclasses.dataclass(frozen=True)
class ChosenData:
    """The data of a run.

    Attributes:
        dataset: The data set with the chosen keys, classes and fold.
        splits: Those of its splits that are trained on. It may be empty.
        sampling: None, "balanced", or the weight of each key.
    """

    dataset: StoredDataset
    splits: tuple[str, ...]
    sampling: str | dict[str, float] | None

    @classmethod
    def of(cls, dataset: StoredDataset, split: Splits, sampling: Any) -> Self:
        stored = dataset.manifest.splits
        lacks_default = isinstance(split, str) and split == TRAIN and TRAIN not in stored
        splits = () if lacks_default else split_names(dataset.root, split, stored)
        if not isinstance(sampling, str | None):
            sampling = dict(weights_by_key(sampling, dataset.view.choice))
        elif sampling not in (None, "balanced"):
            raise UsageError(
                f'sampling: expected "balanced", or a weight for each key, found {sampling!r}.'
            )
        return cls(dataset, splits, sampling)

    @property
    def trains_on_eval(self) -> bool:
        return find_split(EVAL, self.dataset.manifest.splits) in self.splits

    def held_out(self) -> StoredDataset | None:
        """Returns the data set whose eval split scores the model, if that is not trained on."""
        dataset = self.dataset
        if self.trains_on_eval or not find_split(EVAL, dataset.manifest.splits):
            return None
        if dataset.view.choice.keys is None or len(dataset.index(EVAL)):
            return dataset
        _LOG.info("None of the keys is in the eval split, so the model is scored on all of that.")
        choice = dataset.view.choice.keywords(keys=None)
        return open_dataset(dataset.root, dataset.manifest.version, **choice)

    def key_file(self) -> bytes | None:
        """Returns what would make the model's description too long."""
        keys = self.dataset.view.choice.keys
        weights = self.sampling if isinstance(self.sampling, dict) else None
        return encode_keys(set(keys) if keys else None, weights) if keys or weights else None

    def remembered(self, *, known_classes: bool) -> TrainedChoice:
        view, file = self.dataset.view, self.key_file()
        return TrainedChoice(
            splits=self.splits,
            classes=view.classes,
            labels=view.labels,
            drops_samples=view.drops_samples,
            fold=view.choice.fold,
            keys=len(set(view.choice.keys)) if view.choice.keys else None,
            sampling="weights" if isinstance(self.sampling, dict) else self.sampling,
            keys_sha256=hashlib.sha256(file).hexdigest() if file else None,
            known_classes=known_classes,
        )


def names_in(root: str, manifest: Manifest, choice: TrainedChoice, task: Task) -> NewNames | None:
    """Returns a model's classes as a choice from any data set, which may have only some of them."""
    classes = _fitted(choice.classes, manifest.class_names[1:])
    labels = _fitted(choice.labels, manifest.label_names)
    wanted, found = (choice.labels, labels) if task.unit == "image" else (choice.classes, classes)
    if wanted and not found:
        raise UsageError(
            f"{root}: expected some of the classes that the model was trained on, "
            f"{listed(map(repr, wanted), 20)}, found none. Give classes= to rename the data set's "
            "classes to the model's."
        )
    drops_samples = choice.drops_samples and labels is not None
    return NewNames(classes, labels, drops_samples) if classes or labels else None


def _fitted(renames: Mapping[str, str] | None, stored: Collection[str]) -> dict[str, str] | None:
    """Where none of the old names of a class is stored, its new name may be."""
    if renames is None:
        return None
    found = {old: new for old, new in renames.items() if old in stored}
    others = set(renames.values()) - set(found.values())
    return {name: name for name in stored if name in others} | found or None
