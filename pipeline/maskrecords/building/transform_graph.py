"""Gives a version its tf.Transform graph, reusing the last version's if that still holds."""

import hashlib
import importlib.machinery
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords import console, storage
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.errors import UsageError
from maskrecords.records import paths
from maskrecords.records.columns import first_tiles
from maskrecords.records.manifest import Manifest, Statistics
from maskrecords.sources.hashing import digest, serialize
from maskrecords.versions.contents import Contents
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.verifying import check_graph

ANALYSIS_VERSION = 1
"""Raise it with any change to the built-in `preprocessing_fn`."""


class GraphFields(NamedTuple):
    """The manifest's fields of the same names."""

    transform: str
    transform_files: dict[str, str]
    analysis: str
    statistics: Statistics


class AnalyzedRows(NamedTuple):
    """The records of some shards, or only those whose labels are known."""

    shards: Sequence[StoredShard]
    only_labelled: bool

    def tables(self, *columns: str) -> Iterator[tuple[StoredShard, pa.Table]]:
        for stored in self.shards:
            table = stored.read(["is_unknown", *columns])
            is_known = pc.invert(table["is_unknown"])
            yield stored, table.filter(is_known) if self.only_labelled else table


def analyzer(inline: bool) -> HelperProcess:
    environment = {
        # tf.Transform switches to Keras 2 anyway, and importing Keras 3 first takes a second.
        "TF_USE_LEGACY_KERAS": "1",
        # TensorFlow would take all of a GPU's memory, which a training may be using.
        "CUDA_VISIBLE_DEVICES": "-1",
    }
    function = "maskrecords.building.beam.analysis:analyze"
    return HelperProcess("the analysis", function, inline, environment=environment)


def analyzed_splits(splits: Sequence[str]) -> list[str]:
    """Returns train if it exists, otherwise every split but test, and test only if it is alone."""
    return ["train"] if "train" in splits else sorted(set(splits) - {"test"} or splits)


def code_of(function: Any, flag: str = "--preprocessing-fn") -> bytes:
    """Returns bytes that change with a user's function, without importing it and TensorFlow."""
    if not function:
        return b""
    if callable(function):
        file = getattr(inspect.getmodule(function), "__file__", None)
        text = storage.read_bytes(file) if file and os.path.isfile(file) else b""
        return cloudpickle.dumps(function) + text
    module = str(function).rpartition(":")[0]
    file = module if module.endswith(".py") else _module_file(module)
    if not file or not os.path.isfile(file):
        raise UsageError(
            f"{flag}: expected module:function for a module that is installed or in the current "
            f"folder, or file.py:function for a file that exists, found {function!r}."
        )
    return str(function).encode() + storage.read_bytes(file)


def _module_file(module: str) -> str | None:
    folders, spec = [*sys.path, os.getcwd()], None
    for name in module.split("."):
        spec = importlib.machinery.PathFinder.find_spec(name, folders)
        folders = list((spec and spec.submodule_search_locations) or [])
    return spec.origin if spec else None


def make_graph(
    root: str,
    contents: Contents[StoredShard],
    tables: tuple[Sequence[str], Sequence[str]],
    users_fn: Any,
    previous: Manifest | None,
    helper: HelperProcess,
) -> GraphFields:
    """Analyzes the labelled samples of the train split, and stores the result.

    `tables` holds the names of the object classes and of the whole-image labels, in order of id.
    """
    labelled = [name for name, split in contents.splits.items() if split.unlabelled < split.samples]
    splits = analyzed_splits(sorted(labelled or contents.splits))
    rows = AnalyzedRows([one for one in contents.shards if one.split in splits], bool(labelled))
    analysis = _hash_inputs(rows, splits, tables, users_fn)
    if previous and previous.analysis == analysis and not any(check_graph(root, previous)):
        return GraphFields(
            previous.transform, previous.transform_files, analysis, previous.statistics
        )

    with console.progress("Analyzing"):
        files, constants = helper.call(rows, *tables, users_fn)
    checksums = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    folder = f"{paths.TRANSFORMS}/{digest(serialize(checksums), 16)}"
    for path, data in files.items():
        storage.write_bytes(storage.join(root, f"{folder}/{path}"), data)
    return GraphFields(folder, checksums, analysis, Statistics(splits=splits, **constants))


def _hash_inputs(rows: AnalyzedRows, splits: list[str], tables: Any, users_fn: Any) -> str:
    """Hashes what `serialize` makes of the inputs, with the sorted fingerprints among them."""
    parts = []
    for stored, table in rows.tables("tile", "fingerprint"):
        found = first_tiles(table)["fingerprint"].to_pylist()
        # A user's own pipeline leaves no fingerprints; its shards' checksums stand in for them.
        parts.append(np.array([one or stored.shard.sha256 for one in found], bytes))
    fingerprints = np.concatenate(parts)
    fingerprints.sort()

    start, end = serialize((ANALYSIS_VERSION, splits, ["?"], tables)).split("'?'", 1)
    result = hashlib.sha256(start.encode())
    for place, fingerprint in enumerate(fingerprints):
        result.update(b"%s'%s'" % (b", " if place else b"", fingerprint))
    result.update(end.encode() + code_of(users_fn))
    return result.hexdigest()[:16]
