"""Tells from the listing alone that a build has nothing to do."""

import importlib.metadata
import json
import os
from collections.abc import Iterable
from typing import Any

from maskrecords import storage
from maskrecords.building import transform_graph
from maskrecords.building.continuing import Start, source_path
from maskrecords.building.scanning.listings import Listings
from maskrecords.formats.registry import is_built_in
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest, Scanned, find_manifest
from maskrecords.records.rejections import read_lines
from maskrecords.sources.entry import UNREADABLE
from maskrecords.sources.hashing import digest, serialize
from maskrecords.sources.parts.part import lies_in
from maskrecords.storage.local_listing import last_touched
from maskrecords.versions import fingerprints, guards
from maskrecords.versions.verifying import check_graph

_MOST_PATHS = 64


def describe_scan(
    src: Any, start: Start, source_root: str, listings: Listings, asked: Iterable[str]
) -> Scanned | None:
    """Returns None where the listing does not tell all, as with a layout of the user's own."""
    options = start.options
    if (
        not isinstance(src, str | os.PathLike)
        or options.checksum
        or not is_built_in(options.layout)
    ):
        return None
    home = storage.locate(src)
    listed = [folder for folder, listing in listings.folders.items() if listing.count]
    outside = (one for one in {*listings.paths, *asked} if not lies_in(listed, one))
    others = sorted(_relative(home, one) for one in outside)
    if len(others) > _MOST_PATHS:
        return None
    root = _relative(home, source_root)
    folders = sorted(_relative(home, folder) for folder in listings.folders)
    found = _digest(home, start, listings, root, folders, others)
    return Scanned(root=root, folders=tuple(folders), paths=tuple(others), digest=found)


def _relative(home: str, location: str) -> str:
    return location[len(home) + 1 :] if lies_in([home], location) else location


def _digest(
    home: str, start: Start, listings: Listings, root: str, folders: list[str], others: list[str]
) -> str:
    def locate(path: str) -> str:
        return storage.join(home, path) if path else home

    def state(path: str) -> Any:
        file = listings.stat(locate(path))
        return file[1:] if file else listings.of(locate(path)).digest

    options = start.options
    is_movable = not any(locate(path) == path for path in (root, *folders, *others))
    inputs = (
        importlib.metadata.version("maskrecords"),
        (fingerprints.DECODER_VERSION, transform_graph.ANALYSIS_VERSION),
        json.dumps(options.for_manifest(locate(root)), sort_keys=True),
        transform_graph.code_of(options.preprocessing_fn),
        None if is_movable else home,
        [listings.of(locate(folder)).digest for folder in folders],
        list(map(state, others)),
        storage.sha256_of(storage.join(start.root, paths.UNUSED)),
    )
    return digest(serialize(inputs), 32)


def seems_changed(src: Any, root: str) -> bool:
    """Guesses from a few modification times, and so before a listing, that an update has work."""
    if not isinstance(src, str | os.PathLike) or storage.is_remote(root):
        return False
    published = storage.stat(storage.join(root, paths.MANIFEST))
    return published is not None and last_touched(storage.locate(src), root) > published.stamp


def is_unchanged(src: Any, start: Start, listings: Listings) -> bool:
    """Whether the last build saw what this one would, and left a data set that is still whole."""
    root, manifest, options = start.root, start.previous, start.options
    if not manifest or not (scanned := manifest.scanned) or not is_built_in(options.layout):
        return False
    if source_path(src, root, manifest) != manifest.source or not _is_whole(start, manifest):
        return False
    arguments = scanned.root, list(scanned.folders), list(scanned.paths)
    try:
        return _digest(storage.locate(src), start, listings, *arguments) == scanned.digest
    except OSError:
        return False  # The scan says what is wrong.


def _is_whole(start: Start, manifest: Manifest) -> bool:
    root = start.root
    has_work = next(storage.walk(storage.join(root, paths.WORK)), None)
    if has_work or len(start.inventory.shards) < len(manifest.shards):
        return False
    try:
        rejections = read_lines(storage.join(root, manifest.rejections))
    except (FileNotFoundError, ValueError):
        return False
    return (
        len(rejections) == manifest.rejected
        # A file may have become readable without a change to its size or its time.
        and not any(rejection.reason.startswith(UNREADABLE) for rejection in rejections)
        and guards.are_listed(root, rejections)
        and not any(check_graph(root, manifest))
        and find_manifest(root) == manifest
    )
