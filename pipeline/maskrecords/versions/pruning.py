"""Deletes old versions of a data set, and merges small shards."""

import collections
import dataclasses
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from maskrecords import console, storage
from maskrecords.errors import DataError, UsageError
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest, list_versions, read_as_stored, read_manifest
from maskrecords.storage.local import File
from maskrecords.versions.committing import commit_version, next_version, store_receipts
from maskrecords.versions.copying import Move, copy_samples
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.locking import locked
from maskrecords.versions.shards import SHARD_BYTES, SHARD_SAMPLES, batch_shards
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.workspace import Workspace, list_work, new_run

_VERSION_FILE = re.compile(r"(\d+\.json|\d+\.rejected\.jsonl|shards-[0-9a-f]{16}\.json)")
_TRANSFORM_FILE = re.compile(r"([0-9a-f]{16})/(transform_fn|transformed_metadata)/.+")


@dataclasses.dataclass(frozen=True)
class PruneResult:
    """What a prune did.

    Attributes:
        kept: The versions that remain; the last is the current one.
        removed: The versions that are gone.
        merged_shards: The number of small shards that were merged into larger ones.
        freed_bytes: The size of the deleted files.
    """

    kept: list[int]
    removed: list[int]
    merged_shards: int
    freed_bytes: int


def prune(out: str | os.PathLike[str], *, keep: int = 1, merge: bool = False) -> PruneResult:
    """Deletes all but the newest versions, and whatever unfinished builds left.

    A job that is still reading a deleted version fails, so keep as many as may be in use.

    Args:
        out: The data set's folder.
        keep: How many versions to keep, the current one included.
        merge: First publish a version with the same records, its small shards merged.
    """
    if keep < 1:
        raise UsageError(f"--keep: expected 1 or more, found {keep}.")
    root = storage.locate(out)
    read_manifest(root)
    with locked(root) as confirm_lock:
        merged = _merge_small_shards(root, confirm_lock) if merge else 0
        versions = list_versions(root, read_manifest(root))
        kept = [read_manifest(root, version) for version in versions[-keep:]]
        confirm_lock()
        unused = list(_unused_files(root, kept))
        for file in unused:
            storage.delete(file.path)
        for work in list_work(root):
            storage.delete(work.path)
        for folder in (paths.TRANSFORMS, paths.WORK):
            storage.delete_empty_folders(storage.join(root, folder))
    return PruneResult(versions[-keep:], versions[:-keep], merged, sum(f.size for f in unused))


def _unused_files(root: str, kept: Sequence[Manifest]) -> Iterator[File]:
    """Yields manifests first, so that a prune that is killed leaves no version half there."""
    versions = {posixpath.basename(path) for one in kept for path in _files_of_version(root, one)}
    shards = {shard.name for manifest in kept for shard in manifest.shards}
    transforms = {manifest.transform.rpartition("/")[2] for manifest in kept}
    for name, pattern, used in (
        (paths.VERSIONS, _VERSION_FILE, versions),
        (paths.SHARDS, paths.SHARD_FILE, shards),
        (paths.TRANSFORMS, _TRANSFORM_FILE, transforms),
    ):
        folder = storage.join(root, name)
        for file in sorted(
            storage.walk(folder), key=lambda file: (".rejected." in file.path, file)
        ):
            if (match := pattern.fullmatch(file.path)) and match[1] not in used:
                yield file._replace(path=storage.join(folder, file.path))


def _files_of_version(root: str, manifest: Manifest) -> list[str]:
    path = paths.version_manifest(manifest.version)
    is_there = storage.stat(storage.join(root, path))
    return [
        path,
        manifest.rejections,
        *(read_as_stored(root, path).shard_lists if is_there else ()),
    ]


def _merge_small_shards(root: str, confirm_lock: Callable[[], None]) -> int:
    manifest = read_manifest(root)
    by_split = collections.defaultdict(list)
    for shard in manifest.shards:
        if shard.size < SHARD_BYTES / 2 and shard.samples < SHARD_SAMPLES / 2:
            by_split[shard.split].append(shard.name)
    small = [name for names in by_split.values() if len(names) > 1 for name in names]
    if not small:
        return 0

    workspace = Workspace(root, new_run())
    inventory = Inventory(root, workspace.run)
    inventory.add_published(manifest)
    if len(inventory.shards) < len(manifest.shards):
        raise DataError(f"{root}: some shards are damaged. Repair them with `maskrecords build`.")
    with console.progress("Merging shards", len(small)) as advance:
        for batch in _batches([inventory.shards.pop(name) for name in small]):
            held = (sample for stored in batch for sample in stored.held_samples())
            moves = [Move(one.stored_key, one.shard, one.tags) for one in held]
            sources = {stored.name: stored for stored in batch}
            for stored in copy_samples(workspace, batch[0].split, moves, sources):
                inventory.add_written(stored)
            advance(len(batch))

    shards = tuple(stored.shard for _, stored in sorted(inventory.shards.items()))
    store_receipts(root, inventory.shards.values())
    confirm_lock()
    commit_version(
        root,
        manifest.model_copy(
            update={**next_version(manifest), "shards": shards, "rejections": manifest.rejections}
        ),
        storage.read_bytes(storage.join(root, manifest.rejections)),
    )
    return len(small)


def _batches(shards: Sequence[StoredShard]) -> Iterable[list[StoredShard]]:
    batches = collections.defaultdict(list)
    for split in sorted({stored.split for stored in shards}):
        own = [stored for stored in shards if stored.split == split]
        numbers = batch_shards([(stored.records, stored.shard.size) for stored in own])
        for stored, number in zip(own, numbers, strict=True):
            batches[split, number].append(stored)
    return batches.values()
