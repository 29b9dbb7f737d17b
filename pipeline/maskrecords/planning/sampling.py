"""How often training draws each entry: balanced by class, or by a weight for each key."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.errors import UsageError
from maskrecords.planning.epochs import EpochPlan
from maskrecords.planning.totals import list_instances
from maskrecords.records.arrow import as_numpy
from maskrecords.records.choosing.choice import Choice
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Index
from maskrecords.samples.regions import image_of_region
from maskrecords.text import counted, listed

_EXPECTED = 'sampling: expected "balanced", or a weight for each key as a dict or a Series'


def entry_weights(dataset: StoredDataset, plan: EpochPlan, sampling: Any) -> np.ndarray:
    """Returns how often each entry is drawn in an epoch, on average. That averages 1.

    A tile that is cut while reading has its record's weight, and a window its samples' mean.
    """
    index, positions = dataset.index(plan.options.split), plan.items.positions
    items_of = np.bincount(positions, minlength=len(index))
    if not isinstance(sampling, str):
        weights = _given(index, items_of > 0, weights_by_key(sampling, dataset.view.choice))
    elif sampling == "balanced":
        by_label = "label" in plan.options.targets or not plan.totals.classes
        names = dataset.manifest.label_names if by_label else dataset.manifest.class_names[1:]
        weights = _balanced(*_memberships(index, names, by_label=by_label), items_of)
    else:
        raise UsageError(f"{_EXPECTED}, found {sampling!r}.")
    frames = range(plan.options.frames)
    of_entries = np.sum([weights[positions[frame:][plan.starts]] for frame in frames], axis=0)
    if not of_entries.any():
        raise UsageError(
            f"sampling: expected a weight above 0 in the split {plan.options.split!r}, found none."
        )
    of_entries /= of_entries.max()
    return of_entries / of_entries.mean()


def _memberships(
    index: Index, names: list[str], *, by_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the position and the class of each distinct pair of them. Crowds do not count."""
    known, count = pa.array(names, pa.string()), max(len(names), 1)
    codes, start = [], 0
    for _, table in index.parts(*(["label"] if by_label else ["classes", "crowds"])):
        if by_label:
            values = table["label"]
            rows, is_counted = np.arange(len(table)), as_numpy(values.is_valid())
        else:
            values = pc.list_flatten(table["classes"])
            rows, is_counted = list_instances(table, "crowds")
        ids = as_numpy(pc.index_in(values, known).fill_null(0))
        codes.append(np.unique(((start + rows) * count + ids)[is_counted]))
        start += len(table)
    return np.divmod(np.concatenate(codes), count)


def _balanced(positions: np.ndarray, classes: np.ndarray, items_of: np.ndarray) -> np.ndarray:
    """Weighs as if a class were drawn first, and then one of the samples that hold it.

    The samples with no class are one more class, but are never drawn more often than without
    balancing. Otherwise one empty image beside one class would be half of every batch.
    """
    sizes = np.bincount(classes, items_of[positions])
    shares = np.bincount(positions, 1 / np.maximum(sizes, 1)[classes], len(items_of))
    if not (present := np.count_nonzero(sizes)):
        return np.ones(len(items_of))
    empty = items_of[shares == 0].sum()
    for_empty = min(empty / items_of.sum(), 1 / (present + 1))
    return np.where(shares > 0, shares * (1 - for_empty) / present, for_empty / max(empty, 1))


def _pairs(sampling: Any, choice: Choice) -> list[tuple[str, Any]]:
    """Takes weights by key, by the rows of the table that the keys came from, or in their order."""
    pairs = list(sampling.items()) if hasattr(sampling, "items") else []
    if pairs and all(isinstance(key, str) for key, _ in pairs):
        return pairs
    keys, rows, by_row = choice.keys or (), choice.key_rows, dict(pairs)
    if pairs and rows and rows != tuple(row for row, _ in pairs):
        if len(by_row) == len(pairs) and by_row.keys() >= set(rows):
            return [(key, by_row[row]) for key, row in zip(keys, rows, strict=True)]
    elif keys and choice.is_ordered and np.shape(sampling) == (len(keys),):
        return list(zip(keys, [weight for _, weight in pairs] or sampling, strict=True))
    raise UsageError(
        f"{_EXPECTED} whose index is the keys, found a {type(sampling).__name__} without keys. "
        'Give table.set_index("key")["weight"].'
    )


def weights_by_key(sampling: Any, choice: Choice) -> Mapping[str, float]:
    weights: dict[str, float] = {}
    for key, given in _pairs(sampling, choice):
        weight = _as_weight(key, given)
        if weights.setdefault(key, weight) != weight:
            raise UsageError(
                f"sampling: expected one weight for {key!r}, found {weights[key]} and {weight}."
            )
    return weights


def _as_weight(key: str, given: Any) -> float:
    try:
        weight = float(given)
    except (TypeError, ValueError):
        weight = np.nan
    if not 0 <= weight < np.inf:
        raise UsageError(f"sampling: expected a number from 0 up for {key!r}, found {given!r}.")
    return weight


def _given(index: Index, is_read: np.ndarray, by_key: Mapping[str, float]) -> np.ndarray:
    """Returns each record's weight: that of its own key, or else that of its sample's."""
    weights, lacking, start = np.zeros(len(index)), [], 0
    for _, table in index.parts("key", "sample"):
        pairs = zip(table["key"].to_pylist(), table["sample"].to_pylist(), strict=True)
        for position, (key, sample) in enumerate(pairs, start):
            of_sample = by_key.get(sample, by_key.get(image_of_region(sample)))
            if (weight := by_key.get(key, of_sample)) is not None:
                weights[position] = weight
            elif is_read[position]:
                lacking.append(key)
        start += len(table)
    if lacking:
        raise UsageError(
            f"sampling: expected a weight for each key that is read, found none for "
            f"{counted(len(lacking), 'key')}: {listed(map(repr, sorted(lacking)))}. Give them "
            "weights, which may be 0, or leave them out with keys=."
        )
    return weights
