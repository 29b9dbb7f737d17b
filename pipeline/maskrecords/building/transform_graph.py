"""Gives a version its tf.Transform graph, reusing the last version's if that still holds."""

import hashlib
import importlib.machinery
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cloudpickle

from maskrecords import console, storage
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.errors import UsageError
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest, Statistics
from maskrecords.records.receipts import Receipt
from maskrecords.sources.hashing import digest, serialize
from maskrecords.versions.verifying import check_graph

ANALYSIS_VERSION = 1
"""Raise it with any change to the built-in `preprocessing_fn`."""


class GraphFields(NamedTuple):
    """The manifest's fields of the same names."""

    transform: str
    transform_files: dict[str, str]
    analysis: str
    statistics: Statistics


def analyzer(inline: bool) -> HelperProcess:
    return HelperProcess("the analysis", "maskrecords.building.beam.analysis:analyze", inline)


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
            f"{flag}: expected module:function or file.py:function for a module that "
            f"is installed or in this folder, found {function!r}."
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
    receipts: Mapping[str, Receipt],
    tables: tuple[Sequence[str], Sequence[str]],
    users_fn: Any,
    previous: Manifest | None,
    helper: HelperProcess,
) -> GraphFields:
    """Analyzes the labelled samples of the train split, and stores the result.

    `tables` holds the names of the object classes and of the whole-image labels, in order of id.
    """
    samples = [(receipt, sample) for receipt in receipts.values() for sample in receipt.samples]
    samples = [(receipt, sample) for receipt, sample in samples if not sample.is_unknown] or samples
    splits = analyzed_splits(sorted({receipt.split for receipt, _ in samples}))
    analyzed = [(receipt, sample) for receipt, sample in samples if receipt.split in splits]
    records = (record for _, sample in analyzed for record in sample.records)
    summaries = sorted((record.summary for record in records), key=lambda summary: summary.key)
    # A user's own pipeline leaves no fingerprints; its shards' checksums stand in for them.
    contents = sorted(s.fingerprint or r.sha256 for r, s in analyzed)
    inputs = serialize((ANALYSIS_VERSION, splits, contents, tables)).encode() + code_of(users_fn)
    analysis = hashlib.sha256(inputs).hexdigest()[:16]
    if previous and previous.analysis == analysis and not any(check_graph(root, previous)):
        return GraphFields(
            previous.transform, previous.transform_files, analysis, previous.statistics
        )

    with console.progress("Analyzing"):
        files, constants = helper.call(summaries, *tables, users_fn)
    checksums = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    folder = f"{paths.TRANSFORMS}/{digest(serialize(checksums), 16)}"
    for path, data in files.items():
        storage.write_bytes(storage.join(root, f"{folder}/{path}"), data)
    return GraphFields(folder, checksums, analysis, Statistics(splits=splits, **constants))
