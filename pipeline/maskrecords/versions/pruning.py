"""Deletes old versions of a data set, and merges small shards."""

import collections
import dataclasses
import os
import re
import uuid
from collections.abc import Callable, Iterator, Sequence

from maskrecords import console, storage
from maskrecords.errors import DataError, UsageError
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest, list_versions, read_manifest
from maskrecords.storage.local import File
from maskrecords.versions import describing
from maskrecords.versions.committing import commit_version, next_version, store_receipts
from maskrecords.versions.copying import copy_samples
from maskrecords.versions.difference import Move
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.locking import locked
from maskrecords.versions.shards import SHARD_BYTES, SHARD_SAMPLES
from maskrecords.versions.workspace import Workspace, list_work

_VERSION_FILE = re.compile(r"(\d+)\.(json|rejected\.jsonl)")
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
    versions = {str(manifest.version) for manifest in kept}
    shards = {shard.name for manifest in kept for shard in manifest.shards}
    transforms = {manifest.transform.rpartition("/")[2] for manifest in kept}
    for name, pattern, used in (
        (paths.VERSIONS, _VERSION_FILE, versions),
        (paths.SHARDS, paths.SHARD_FILE, shards),
        (paths.TRANSFORMS, _TRANSFORM_FILE, transforms),
    ):
        folder = storage.join(root, name)
        for file in storage.list_files(folder):
            if (match := pattern.fullmatch(file.path)) and match[1] not in used:
                yield file._replace(path=storage.join(folder, file.path))


def _merge_small_shards(root: str, confirm_lock: Callable[[], None]) -> int:
    manifest = read_manifest(root)
    by_split = collections.defaultdict(list)
    for shard in manifest.shards:
        if shard.size < SHARD_BYTES / 2 and shard.samples < SHARD_SAMPLES / 2:
            by_split[shard.split].append(shard.name)
    small = [name for names in by_split.values() if len(names) > 1 for name in names]
    if not small:
        return 0

    workspace = Workspace(root, uuid.uuid4().hex[:12])
    inventory = Inventory(root, workspace.run)
    inventory.add_published(manifest)
    if len(inventory.shards) < len(manifest.shards):
        raise DataError(f"{root}: some shards are damaged. Repair them with `maskrecords build`.")
    receipts = {name: inventory.shards.pop(name).receipt for name in small}
    moves = [Move(name, sample, r.split) for name, r in receipts.items() for sample in r.samples]
    with console.progress("Merging shards", len(moves)) as advance:
        for count in copy_samples(workspace, moves):
            advance(count)
    inventory.add_work(only_this_run=True)

    shards = describing.describe_shards({name: s.receipt for name, s in inventory.shards.items()})
    store_receipts(root, inventory.shards)
    confirm_lock()
    commit_version(
        root,
        manifest.model_copy(update={**next_version(manifest), "shards": shards}),
        storage.read_bytes(storage.join(root, manifest.rejections)),
    )
    return len(small)
