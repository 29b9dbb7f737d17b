"""A data set as a `Choice` makes it appear: its manifest, its receipts and its samples.

Nothing is written. Code that reads a data set through these needs to know nothing of the choice.
"""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from maskrecords.errors import UsageError
from maskrecords.records.arrow import as_numpy, lengths
from maskrecords.records.choosing import renaming
from maskrecords.records.choosing.choice import Choice, find_split
from maskrecords.records.index import keys_of
from maskrecords.records.manifest import Manifest, Shard, Split
from maskrecords.samples.sample import Sample
from maskrecords.text import counted, listed

ReadColumns = Callable[[Shard, Sequence[str] | None], pa.Table]

_TRAIN, _EVAL = "train", "eval"


@dataclasses.dataclass(frozen=True)
class View:
    """How the stored data differs from what a reader sees. The default changes nothing.

    Attributes:
        classes: The new name of each stored class that stays.
        labels: The same for whole-image labels.
        drops_samples: Only the samples with one of `labels` are chosen.
        rows: Which rows of its receipt are chosen, by a shard's name and split. With a fold, one
            stored shard appears in two splits.
    """

    choice: Choice = dataclasses.field(default_factory=Choice)
    classes: Mapping[str, str] | None = None
    labels: Mapping[str, str] | None = None
    drops_samples: bool = False
    rows: Mapping[tuple[str, str], np.ndarray] = dataclasses.field(default_factory=dict)

    def columns(self, read: ReadColumns, shard: Shard, names: Sequence[str] | None) -> pa.Table:
        needs_classes = names is not None and self.classes is not None and "classes" not in names
        table = read(shard, [*names, "classes"] if names and needs_classes else names)
        if (rows := self.rows.get((shard.name, shard.split))) is not None:
            table = table.filter(rows)
        if self.classes is not None:
            table = renaming.with_classes(table, self.classes)
        if self.labels is not None and "label" in table.column_names:
            table = renaming.with_labels(table, self.labels)
        return table.select(names) if names and needs_classes else table

    def sample(self, sample: Sample) -> Sample:
        if (classes := self.classes) is not None:
            kept = (one for one in sample.instances if one.label in classes)
            instances = tuple(dataclasses.replace(one, label=classes[one.label]) for one in kept)
            sample = dataclasses.replace(sample, instances=instances)
        if self.labels is not None:
            sample = dataclasses.replace(sample, label=self.labels.get(sample.label or ""))
        return sample


def make_view(
    root: str, manifest: Manifest, read: ReadColumns, choice: Choice
) -> tuple[Manifest, View]:
    """Reads every receipt once, and returns the manifest that the chosen data would have."""
    choice.check_fold(root, manifest)
    view = View(choice, *choice.renames(root, manifest))
    keys = _KeyFinder(choice.keys) if choice.keys is not None else None
    held_out = find_split(_EVAL, manifest.splits) or _EVAL
    names = [*([_TRAIN, held_out] if choice.fold is not None else []), *manifest.splits]
    counts = {name: collections.Counter(samples=0, instances=0) for name in names}
    shards, rows = [], {}
    for shard in manifest.shards:
        table = view.columns(
            read, shard, ("key", "sample", "fold", "label", "is_unknown", "classes")
        )
        is_chosen = keys.find(table) if keys else np.ones(len(table), bool)
        if view.drops_samples:
            is_chosen &= as_numpy(table["label"].is_valid())
        for split, is_in_split in _splits_of(table, shard.split, choice.fold, held_out).items():
            if not (samples := int((is_in := is_chosen & is_in_split).sum())):
                continue
            shards.append(shard.model_copy(update={"split": split, "samples": samples}))
            rows[shard.name, split] = is_in
            counts[split].update(
                samples=samples,
                instances=int(lengths(table["classes"])[is_in].sum()),
                unlabelled=int(as_numpy(table["is_unknown"])[is_in].sum()),
            )
    if keys:
        keys.check(root)
    splits = {name: Split(**found) for name, found in counts.items()}
    chosen = manifest.model_copy(update={"shards": tuple(shards), "splits": splits})
    renamed = renaming.in_manifest(chosen, view.classes, view.labels)
    return renamed, dataclasses.replace(view, rows=rows)


def _splits_of(
    table: pa.Table, stored: str, fold: int | None, held_out: str
) -> dict[str, np.ndarray]:
    """Returns which rows belong in each split. A sample that is in no fold stays where it is."""
    if fold is None:
        return {stored: np.ones(len(table), bool)}
    folds = as_numpy(table["fold"].fill_null(-1))
    splits = {_TRAIN: (folds >= 0) & (folds != fold), held_out: folds == fold}
    return splits | {stored: splits.get(stored, False) | (folds < 0)}


class _KeyFinder:
    """Looks for keys in one receipt after the other, and remembers which it has not found."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = frozenset(keys)
        self._missing = set(keys)

    def find(self, table: pa.Table) -> np.ndarray:
        found = np.zeros(len(table), bool)
        for names in keys_of(table):
            found |= np.fromiter(map(self._keys.__contains__, names), bool, len(names))
            self._missing.difference_update(names)
        return found

    def check(self, root: str) -> None:
        if not self._keys:
            raise UsageError("keys: expected at least one key, found none. Widen the query.")
        if self._missing:
            others = sorted(self._missing)
            raise UsageError(
                f"{root}: expected keys of its samples, found {counted(len(others), 'other')}: "
                f"{listed(map(repr, others))}. Take them from the column `key` of "
                "open_dataset(out).table(), for the version that you read."
            )
