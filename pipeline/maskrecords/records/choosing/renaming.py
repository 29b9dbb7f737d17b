"""Renames, merges and drops classes and labels in a manifest and in the rows of receipts.

Each function takes the new name of every old one that stays. New ids follow that mapping's order.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.records.arrow import as_numpy, lengths
from maskrecords.records.manifest import ClassEntry, Manifest, MergedPart

Renames = Mapping[str, str]

_INSTANCE_INDICES = ("crowds", "regions", "box_only", "duplicates")


def in_manifest(manifest: Manifest, classes: Renames | None, labels: Renames | None) -> Manifest:
    """The frequencies of merged classes add up, and those of dropped ones go to the background."""
    fields: dict[str, object] = {}
    statistics: dict[str, tuple[float, ...]] = {}
    if classes is not None:
        fields["classes"] = table = _table(manifest.classes, classes, first_id=1)
        fields["parts"] = tuple(_part(part, classes) for part in manifest.parts)
        stored = manifest.statistics.class_frequencies
        shares = _shares(manifest.classes, stored, classes, table)
        statistics |= _balance("class", [max(sum(stored) - sum(shares), 0), *shares])
    if labels is not None:
        fields["labels"] = table = _table(manifest.labels, labels, first_id=0)
        shares = _shares(manifest.labels, manifest.statistics.label_frequencies, labels, table)
        statistics |= _balance("label", shares)
    fields["statistics"] = manifest.statistics.model_copy(update=statistics)
    return manifest.model_copy(update=fields)


def _table(stored: Sequence[ClassEntry], renames: Renames, first_id: int) -> tuple[ClassEntry, ...]:
    """A class keeps the source's id unless it is made of several."""
    source_ids = {entry.name: entry.source_id for entry in stored}
    new_ids: dict[str, int | None] = {}
    for old, new in renames.items():
        new_ids[new] = None if new in new_ids else source_ids[old]
    return tuple(
        ClassEntry(id=number, name=name, source_id=source_id)
        for number, (name, source_id) in enumerate(new_ids.items(), first_id)
    )


def _part(part: MergedPart, renames: Renames) -> MergedPart:
    """A part labels a new class only if it labels all that are merged into it."""
    lacking = {new for old, new in renames.items() if old not in part.classes}
    classes = dict.fromkeys(new for new in renames.values() if new not in lacking)
    return part.model_copy(update={"classes": tuple(classes)})


def _shares(
    stored: Sequence[ClassEntry],
    frequencies: Sequence[float],
    renames: Renames,
    table: Sequence[ClassEntry],
) -> list[float]:
    shares = dict.fromkeys((entry.name for entry in table), 0.0)
    for entry in stored:
        if entry.name in renames:
            shares[renames[entry.name]] += frequencies[entry.id]
    return list(shares.values())


def _balance(name: str, shares: Sequence[float]) -> dict[str, tuple[float, ...]]:
    """Weighs by the rule of `ops.preprocessing`."""
    frequencies = tuple(share / (sum(shares) or 1) for share in shares)
    occurring = sum(share > 0 for share in shares)
    weights = tuple(1 / (occurring * share) if share else 1.0 for share in frequencies)
    return {f"{name}_frequencies": frequencies, f"{name}_weights": weights}


def predicted_name(name: str, stored: Collection[str], renames: Renames) -> str | None:
    """Renames or drops a predicted class as the stored one is. Any other name stays as it is."""
    return name if name not in stored or name in renames.values() else renames.get(name)


def with_labels(table: pa.Table, renames: Renames) -> pa.Table:
    return _replaced(table, {"label": _renamed(table["label"].combine_chunks(), renames)})


def with_classes(table: pa.Table, renames: Renames) -> pa.Table:
    """Changes the column `classes`, and those of the others that describe instances."""
    names = _renamed(table["classes"].combine_chunks().flatten(), renames)
    is_kept = as_numpy(names.is_valid())
    kept_before = np.r_[0, np.cumsum(is_kept)]
    firsts = np.r_[0, np.cumsum(lengths(table["classes"]))]
    offsets = kept_before[firsts]
    columns = {"classes": pa.ListArray.from_arrays(offsets, names.drop_null())}
    if "areas" in table.column_names:
        areas = table["areas"].combine_chunks().flatten()
        columns["areas"] = pa.ListArray.from_arrays(offsets, areas.filter(is_kept))
    for name in set(_INSTANCE_INDICES).intersection(table.column_names):
        rows = np.repeat(np.arange(len(table)), lengths(table[name]))
        instances = firsts[rows] + as_numpy(pc.list_flatten(table[name]))
        rows, instances = rows[is_kept[instances]], instances[is_kept[instances]]
        starts = np.searchsorted(rows, np.arange(len(table) + 1))
        indices = (kept_before[instances] - offsets[rows]).astype(np.int32)
        columns[name] = pa.ListArray.from_arrays(starts, indices)
    return _replaced(table, columns)


def _renamed(names: pa.Array, renames: Renames) -> pa.Array:
    """Returns null for a name that is dropped."""
    old, new = (pa.array(list(side), pa.string()) for side in (renames, renames.values()))
    return new.take(pc.index_in(names, old))


def _replaced(table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})
