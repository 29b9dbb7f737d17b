"""Writes one version of a data set in the folder layout of TFX's `Examples` artifacts."""

import os
import posixpath

from maskrecords import storage
from maskrecords.ops import summary_rows
from maskrecords.records import examples, framing, paths
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.keys import Feature

CHANNELS = Feature("channels", "int64")
DEPTH = Feature("depth", "int64")

_INPUTS = {name: feature._replace(name=name) for name, feature in summary_rows.INPUTS.items()}

SUMMARY_FEATURES = (*_INPUTS.values(), CHANNELS, DEPTH)
"""The features of a summary row: the graph's inputs, and what else the validation needs."""


def write_records(dataset: StoredDataset, folder: str) -> None:
    """Puts the version's shards under `Split-*/`, with all that makes the folder a data set.

    Inventory components read every file under `Split-*/`, so only the shards go there. With its own
    manifest, the artifact stays readable whatever later builds or prunes do to the original.
    """
    manifest = dataset.manifest
    moved = {s.path: f"Split-{s.split}/{posixpath.basename(s.path)}" for s in manifest.shards}
    kept = [
        manifest.rejections,
        *(shard.receipt for shard in manifest.shards),
        *(f"{manifest.transform}/{path}" for path in manifest.transform_files),
    ]
    for path in [*moved, *kept]:
        _link(storage.join(dataset.root, path), storage.join(folder, moved.get(path, path)))
    shards = tuple(s.model_copy(update={"path": moved[s.path]}) for s in manifest.shards)
    text = manifest.model_copy(update={"shards": shards}).model_dump_json(indent=1)
    storage.write_bytes(storage.join(folder, paths.MANIFEST), text.encode())


def _link(source: str, target: str) -> None:
    """Makes a hard link or, between disks or machines, a copy."""
    if not storage.is_remote(source) and not storage.is_remote(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            return os.link(source, target)
        except OSError:
            pass
    with storage.draft(posixpath.dirname(target)) as draft:
        storage.download(source, draft)
        return storage.commit(draft, target)


def write_summaries(dataset: StoredDataset, folder: str) -> None:
    """Writes a small Example for each record, with no image bytes and no runs."""
    constants = {CHANNELS: [dataset.manifest.channels], DEPTH: [dataset.manifest.depth]}
    for split in dataset.manifest.splits:
        records = []
        for row in dataset.rows(split):
            inputs = summary_rows.row_of(row.summary)
            values = {feature: inputs[name] for name, feature in _INPUTS.items()}
            records.append(framing.frame(examples.serialize({**values, **constants})))
        path = storage.join(folder, f"Split-{split}/summaries.tfrecord")
        storage.write_bytes(path, b"".join(records))
