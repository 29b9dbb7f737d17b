"""The targets that come from the receipts and not from the records: metadata and known classes."""

import logging
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords.planning.items import narrow
from maskrecords.records import metadata
from maskrecords.records.arrow import as_numpy, lengths
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Index
from maskrecords.records.manifest import Manifest
from maskrecords.text import listed

_LOG = logging.getLogger(__name__)

_PREFIX = "metadata."


class Fact(NamedTuple):
    """A value for each record of an index: that of the record at `p` is `values[numbers[p]]`."""

    values: np.ndarray
    numbers: np.ndarray

    @property
    def has_gaps(self) -> bool:
        return self.values.dtype.kind == "f" and bool(np.isnan(self.values).any())


def metadata_targets(manifest: Manifest, taken: Iterable[str]) -> dict[str, str]:
    """Returns the field of each target. One whose name is taken is reached as `metadata.<name>`."""
    plain = {name: name for name in manifest.metadata if name not in set(taken)}
    return {_PREFIX + name: name for name in manifest.metadata} | plain


def metadata_fact(dataset: StoredDataset, index: Index, field: str) -> Fact:
    """Gives numbers that are missing as NaN, and text as the empty string.

    Whole numbers and booleans become floats if any sample of the data set lacks them, whichever
    samples are read, so that every split has one type.
    """
    types = {field: dataset.manifest.metadata[field]}
    column = metadata.read_columns(index, types)[field].combine_chunks()
    if pa.types.is_string(column.type):
        coded = column.fill_null("").dictionary_encode()
        return Fact(np.array(coded.dictionary.to_pylist(), object), narrow(as_numpy(coded.indices)))
    numbers = narrow(np.arange(len(column)))
    everyone = metadata.read_columns(dataset.whole().index(), types)[field]
    if pa.types.is_list(column.type):
        width = int(lengths(everyone.drop_null()).max(initial=0))
        values = np.full((len(column), width), np.nan, np.float32)
        given = as_numpy(column.flatten().fill_null(np.nan))
        values[as_numpy(column.is_valid())] = given.reshape(len(column) - column.null_count, width)
        return Fact(values, numbers)
    if everyone.null_count or pa.types.is_floating(column.type):
        is_whole = pa.types.is_integer(column.type)
        is_large = is_whole and np.abs(as_numpy(everyone.drop_null())).max(initial=0) > 2**24
        fractions = column.cast(pa.float64() if is_large else pa.float32(), safe=False)
        return Fact(as_numpy(fractions.fill_null(np.nan)), numbers)
    return Fact(as_numpy(column), numbers)


def known_classes(manifest: Manifest, index: Index, ids: Mapping[str, int], count: int) -> Fact:
    """Gives uint8 `[1 + count]`, which is 1 for background and for each class that was labelled.

    Only the parts of a merged data set differ in that.
    """
    labelled = [part.classes for part in manifest.parts] or [(*manifest.class_names[1:],)]
    values = np.zeros((len(labelled), 1 + count), np.uint8)
    for row, names in zip(values, labelled, strict=True):
        row[[0, *(ids.get(name, 0) for name in names)]] = 1
    if nowhere := [name for name, id_ in ids.items() if not values[:, id_].any()]:
        # Otherwise nothing would keep a model from finding such a class everywhere.
        values[:, [ids[name] for name in nowhere]] = 1
        _LOG.warning(
            f"No part labels {listed(map(repr, nowhere))} in full, so it counts as known in all."
        )
    numbers = [np.empty(0, np.uint8)]
    for _, table in index.parts("key"):
        parts = np.zeros(len(table), np.int64)
        for number, part in enumerate(manifest.parts):
            parts[as_numpy(pc.starts_with(table["key"], part.prefix))] = number
        numbers.append(narrow(parts))
    return Fact(values, np.concatenate(numbers))
