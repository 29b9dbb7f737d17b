"""Writes a version's files. Replacing the manifest is the one step that readers see."""

import datetime
import logging
from collections.abc import Mapping
from typing import Any

from maskrecords import storage
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest, find_lost_manifest, find_manifest
from maskrecords.versions.inventory import StoredShard

_LOG = logging.getLogger(__name__)


def next_version(previous: Manifest | None) -> dict[str, Any]:
    """Returns the manifest's fields that name the version after `previous`."""
    version = previous.version + 1 if previous else 1
    return {
        "version": version,
        "created": datetime.datetime.now(datetime.UTC).replace(microsecond=0),
        "rejections": paths.version_rejections(version),
    }


def store_receipts(root: str, shards: Mapping[str, StoredShard]) -> None:
    """Copies the receipts that are still in the work folder to their shards' side."""
    for name, (receipt, path) in shards.items():
        if path != (final := storage.join(root, paths.receipt(name))) and not receipt.is_json:
            storage.write_bytes(final, storage.read_bytes(path))
    storage.sync(storage.join(root, paths.SHARDS))


def commit_version(root: str, manifest: Manifest, rejection_lines: bytes) -> None:
    storage.write_fenced(storage.join(root, manifest.rejections), rejection_lines)
    write_manifest(root, manifest)


def write_manifest(root: str, manifest: Manifest) -> None:
    data = manifest.model_dump_json(indent=1).encode()
    storage.write_fenced(storage.join(root, paths.version_manifest(manifest.version)), data)
    storage.write_fenced(storage.join(root, paths.MANIFEST), data)
    storage.sync(root)


def restore_manifest(root: str) -> Manifest | None:
    """Returns the current manifest. If it was deleted, the newest version's takes its place."""
    if (manifest := find_manifest(root)) is None and (manifest := find_lost_manifest(root)):
        _LOG.warning(
            "%s was missing, and is restored from version %d.", paths.MANIFEST, manifest.version
        )
        newest = storage.join(root, paths.version_manifest(manifest.version))
        storage.write_fenced(storage.join(root, paths.MANIFEST), storage.read_bytes(newest))
    return manifest
