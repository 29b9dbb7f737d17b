"""Checks a stored data set against its manifest."""

import dataclasses
import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from maskrecords import console, storage
from maskrecords.errors import DamagedFileError
from maskrecords.records.manifest import Manifest, Shard, read_manifest
from maskrecords.records.receipts import read_checked
from maskrecords.records.rejections import read_lines
from maskrecords.versions.workspace import read_suspects, write_suspects

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Damage:
    """A file, relative to the data set's folder, and what is wrong with it."""

    path: str
    problem: str


@dataclasses.dataclass(frozen=True)
class Verification:
    """The version that was checked, its number of shards, and what is missing or damaged."""

    version: int
    shards: int
    damage: list[Damage]

    @property
    def ok(self) -> bool:
        return not self.damage


def verify(out: str | os.PathLike[str], *, version: int | None = None) -> Verification:
    """Reads every file of a version and compares it with the manifest.

    Damaged shards are noted in the data set's folder, and the next build makes them again.
    """
    root = storage.locate(out)
    manifest = read_manifest(root, version)
    damage: list[Damage] = []
    suspects = set()
    with (
        console.progress("Verifying", len(manifest.shards)) as advance,
        ThreadPoolExecutor(4) as pool,
    ):
        checked = pool.map(lambda shard: list(_check_shard(root, shard)), manifest.shards)
        for shard, found in zip(manifest.shards, checked, strict=True):
            damage += found
            if found:
                suspects.add(shard.name)
            advance(1)
    damage += [*check_graph(root, manifest), *_check_rejections(root, manifest)]
    if suspects:
        try:
            write_suspects(root, suspects | read_suspects(root))
        except OSError as error:
            _LOG.warning("Could not note the damage (%s): repair with `build --checksum`.", error)
    return Verification(manifest.version, len(manifest.shards), damage)


def _check_file(root: str, path: str, sha256: str) -> Iterator[Damage]:
    found = storage.sha256_of(storage.join(root, path))
    if found is None:
        yield Damage(path, "missing")
    elif found != sha256:
        yield Damage(path, f"damaged: expected SHA-256 {sha256[:12]}..., found {found[:12]}...")


def _check_shard(root: str, shard: Shard) -> Iterator[Damage]:
    yield from _check_file(root, shard.path, shard.sha256)
    try:
        read_checked(storage.join(root, shard.receipt))
    except DamagedFileError as error:
        yield Damage(shard.receipt, error.problem)


def check_graph(root: str, manifest: Manifest) -> Iterator[Damage]:
    for path, sha256 in manifest.transform_files.items():
        yield from _check_file(root, f"{manifest.transform}/{path}", sha256)


def _check_rejections(root: str, manifest: Manifest) -> Iterator[Damage]:
    try:
        found = len(read_lines(storage.join(root, manifest.rejections)))
    except (FileNotFoundError, ValueError):
        yield Damage(manifest.rejections, "missing or damaged")
        return
    if found != manifest.rejected:
        yield Damage(manifest.rejections, f"expected {manifest.rejected} lines, found {found}")
