"""Tells which files in an output folder are a build's own, so that no other file is touched."""

import os
import posixpath
import re
from collections.abc import Collection

from maskrecords import storage
from maskrecords.records import paths
from maskrecords.records.manifest import find_manifest
from maskrecords.sources.listing import start_of
from maskrecords.storage import ownership
from maskrecords.versions.workspace import list_work

_FOLDERS = (paths.SHARDS, paths.VERSIONS, paths.TRANSFORMS, paths.WORK)
_DRAFT = re.compile(rf"\.[0-9a-f]{{32}}{re.escape(storage.DRAFT_SUFFIX)}")


def check(root: str) -> None:
    """Raises unless a build can write to the folder without touching someone else's file."""
    ownership.check_folder(root, "the data set")
    if storage.stat(storage.join(root, paths.MARKER)) or find_manifest(root):
        return
    for name in (paths.MANIFEST, paths.REJECTED, paths.UNUSED, *_FOLDERS):
        path = storage.join(root, name)
        if storage.stat(path) or storage.list_files(path):
            raise ownership.refusal(path)


def claim(root: str) -> None:
    """Marks a folder as a data set's, after `check`."""
    marker = storage.join(root, paths.MARKER)
    if storage.stat(marker):
        return
    check(root)
    # Builds lock this file, so it must not be replaced.
    storage.create_empty(marker)


def delete_drafts(root: str) -> None:
    """Deletes the half-written files of runs that were killed."""
    if storage.is_remote(root):
        return
    nested = [f"{f}/{file.path}" for f in _FOLDERS for file in storage.list_files(f"{root}/{f}")]
    for path in [*os.listdir(root), *nested]:
        if _DRAFT.fullmatch(posixpath.basename(path)):
            storage.delete(storage.join(root, path))


def delete_unpublished(root: str, published: Collection[str]) -> None:
    """Empties the work folder, and deletes the shards that no version has taken up."""
    folder = storage.join(root, paths.SHARDS)
    files = {file.path for file in storage.list_files(folder)}
    for match in filter(None, map(paths.SHARD_FILE.fullmatch, files)):
        has_receipt = not files.isdisjoint((f"{match[1]}.parquet", f"{match[1]}.json"))
        if match[1] not in published and not has_receipt:
            storage.delete(storage.join(folder, match.string))
    for work in list_work(root):
        storage.delete(work.path)
    storage.delete(storage.join(root, paths.SUSPECTS))
    storage.delete_empty_folders(storage.join(root, paths.WORK))


def is_dataset(path: str) -> bool:
    """A folder of images may well have a `manifest.json` of its own."""
    if storage.stat(path) or not storage.stat(manifest := storage.join(path, paths.MANIFEST)):
        return False
    is_marked = storage.stat(storage.join(path, paths.MARKER))
    return bool(is_marked) or b"maskrecords" in start_of(manifest, 64)
