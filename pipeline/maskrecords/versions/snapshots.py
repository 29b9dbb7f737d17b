"""Writes one version of a data set to another folder, with a `Split-*` folder for each split."""

import contextlib
import os
import posixpath
from collections.abc import Iterator

import pyarrow as pa

from maskrecords import storage
from maskrecords.ops import summary_rows
from maskrecords.records import examples, framing, paths
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.keys import Feature

_INPUTS = [feature._replace(name=name) for name, feature in summary_rows.INPUTS.items()]

SUMMARY_FEATURES = (*_INPUTS, Feature("channels", "int64"), Feature("depth", "int64"))
"""The features of a summary row: the tf.Transform graph's inputs, and the pixel format."""


def write_records(dataset: StoredDataset, folder: str) -> None:
    """Makes the folder a data set of its own, which later builds and prunes do not affect.

    TFX's components read every file under `Split-*/`, so only the shards go there.
    """
    manifest = dataset.manifest
    shards = []
    for shard in manifest.shards:
        path = f"Split-{shard.split}/{posixpath.basename(shard.path)}"
        _link_or_copy(storage.join(dataset.root, shard.path), storage.join(folder, path))
        shards.append(shard.model_copy(update={"path": path}))
    graph_files = [f"{manifest.transform}/{path}" for path in manifest.transform_files]
    for path in [manifest.rejections, *(shard.receipt for shard in shards), *graph_files]:
        _link_or_copy(storage.join(dataset.root, path), storage.join(folder, path))
    if storage.stat(unused := storage.join(dataset.root, paths.UNUSED)):
        _link_or_copy(unused, storage.join(folder, paths.UNUSED))
    _link_or_copy(storage.join(folder, manifest.rejections), storage.join(folder, paths.REJECTED))
    text = manifest.model_copy(update={"shards": tuple(shards)}).model_dump_json(indent=1)
    storage.write_bytes(storage.join(folder, paths.MANIFEST), text.encode())


def _link_or_copy(source: str, target: str) -> None:
    """Makes a hard link where that is possible, and a copy between disks or machines."""
    if not storage.is_remote(source) and not storage.is_remote(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with contextlib.suppress(OSError):
            os.link(source, target)
            return
    storage.copy(source, target)


def write_summaries(dataset: StoredDataset, folder: str) -> None:
    """Writes a summary row for each record: a small Example with no image and no runs."""
    for split in dataset.manifest.splits:
        split_folder = storage.join(folder, f"Split-{split}")
        with storage.draft(split_folder) as draft:
            with open(draft, "wb") as file:
                file.writelines(map(framing.frame, _summary_records(dataset, split)))
            storage.sync(draft)
            storage.commit(draft, storage.join(split_folder, "summaries.tfrecord"))


def _summary_records(dataset: StoredDataset, split: str) -> Iterator[bytes]:
    """Yields them in the order of the shards, of which only one is in memory at a time."""
    pixel_format = {"channels": [dataset.manifest.channels], "depth": [dataset.manifest.depth]}
    for _, table in dataset.index(split).parts(*summary_rows.COLUMNS):
        for row in pa.table(summary_rows.columns_of(table)).to_pylist():
            inputs = row | pixel_format
            yield examples.serialize({each: inputs[each.name] for each in SUMMARY_FEATURES})
