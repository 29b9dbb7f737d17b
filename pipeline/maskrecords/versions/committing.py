"""Writes a version's files. Replacing the manifest is the one step that readers see."""

import datetime
import hashlib
import logging
from collections.abc import Iterable
from typing import Any

from maskrecords import storage
from maskrecords.records import paths, shard_lists
from maskrecords.records.manifest import Manifest, find_lost_manifest, find_manifest
from maskrecords.versions.stored_shards import StoredShard

_LOG = logging.getLogger(__name__)


def next_version(previous: Manifest | None) -> dict[str, Any]:
    """Returns the manifest's fields that name the version after `previous`."""
    version = previous.version + 1 if previous else 1
    return {
        "version": version,
        "created": datetime.datetime.now(datetime.UTC).replace(microsecond=0),
        "rejections": paths.version_rejections(version),
    }


def store_receipts(root: str, shards: Iterable[StoredShard]) -> None:
    """Copies the receipts that are still in the work folder to their shards' side."""
    for stored in shards:
        if stored.receipt_path != (final := storage.join(root, stored.shard.receipt)):
            storage.write_bytes(final, storage.read_bytes(stored.receipt_path))
    storage.sync(storage.join(root, paths.SHARDS))


def commit_version(root: str, manifest: Manifest, rejection_lines: bytes) -> None:
    _write_if_new(storage.join(root, manifest.rejections), rejection_lines)
    write_manifest(root, manifest)


def write_manifest(root: str, manifest: Manifest) -> None:
    _keep_version(root, manifest)
    storage.write_fenced(storage.join(root, paths.MANIFEST), _encoded(manifest))
    storage.sync(root)


def _keep_version(root: str, manifest: Manifest) -> None:
    files, rest = shard_lists.divide([shard.model_dump() for shard in manifest.shards])
    for path, data in files.items():
        _write_if_new(storage.join(root, path), data)
    own = manifest.shards[len(manifest.shards) - len(rest) :]
    short = manifest.model_copy(update={"shards": own, "shard_lists": tuple(files)})
    storage.write_fenced(
        storage.join(root, paths.version_manifest(manifest.version)), _encoded(short)
    )


def _write_if_new(path: str, data: bytes) -> None:
    if not holds(path, data):
        storage.write_fenced(path, data)


def holds(path: str, data: bytes) -> bool:
    return storage.sha256_of(path) == hashlib.sha256(data).hexdigest()


def _encoded(manifest: Manifest) -> bytes:
    return manifest.model_dump_json(indent=1).encode()


def restore_manifest(root: str) -> Manifest | None:
    """Returns the current manifest. If it was deleted, the newest version's takes its place."""
    if (manifest := find_manifest(root)) is None and (manifest := find_lost_manifest(root)):
        _LOG.warning(
            "%s was missing, and is restored from version %d.", paths.MANIFEST, manifest.version
        )
        storage.write_fenced(storage.join(root, paths.MANIFEST), _encoded(manifest))
    return manifest
