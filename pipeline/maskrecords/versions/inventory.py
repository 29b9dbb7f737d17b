"""What a data set's folder already holds that a build can use: shards, and known rejections."""

import contextlib
import logging

from maskrecords import storage
from maskrecords.errors import DamagedFileError, MaskRecordsError
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest
from maskrecords.records.receipts import read_checked
from maskrecords.records.rejections import StoredRejection, read_lines
from maskrecords.versions.committing import restore_manifest
from maskrecords.versions.stored_shards import StoredShard
from maskrecords.versions.workspace import list_work, read_suspects

_LOG = logging.getLogger(__name__)


class Inventory:
    """The shards of the current version, and those that runs have written since.

    Attributes:
        published: The shards of the current version whose receipts can be read.
        shards: The shards that are believed to be intact, by name, published ones first.
        damaged: The published shards that are missing or damaged.
        rejections: By key.
    """

    def __init__(self, root: str, run: str) -> None:
        self.root = root
        self.run = run
        self.published: list[StoredShard] = []
        self.shards: dict[str, StoredShard] = {}
        self.damaged: dict[str, StoredShard] = {}
        self.rejections: dict[str, StoredRejection] = {}

    def add_published(self, manifest: Manifest) -> None:
        """Takes in a version's shards, checking that each is there and has the right size."""
        sizes = {f.path: f.size for f in storage.walk(storage.join(self.root, paths.SHARDS))}
        for shard in manifest.shards:
            stored = StoredShard.published(self.root, shard)
            try:
                read_checked(stored.receipt_path)
            except DamagedFileError:
                _LOG.warning(
                    "%s is missing or damaged, and will be made again.", stored.receipt_path
                )
                continue
            self.published.append(stored)
            self.shards[shard.name] = stored
            if sizes.get(shard.path.rpartition("/")[2]) != shard.size:
                self.set_aside(shard.name)
        self._add_rejections(storage.join(self.root, manifest.rejections), is_current=False)

    def complete(self, manifest: Manifest | None, checks_all: bool = False) -> None:
        """Adds what only the holder of the lock may rely on. `manifest` was read before that."""
        current = restore_manifest(self.root)
        if (current and current.version) != (manifest and manifest.version):
            raise MaskRecordsError(
                f"{self.root}: another build published a version while this one was scanning. "
                "Run this one again."
            )
        if manifest:
            for name in list(self.shards) if checks_all else read_suspects(self.root):
                self.check(name)
        self.add_work()

    def add_work(self, only_this_run: bool = False) -> None:
        """Takes in what is in the work folder."""
        for file in list_work(self.root):
            is_current = file.run == self.run
            if file.kind == "jsonl" and (is_current or not only_this_run):
                self._add_rejections(file.path, is_current)
            elif file.kind == "parquet" and (is_current or not only_this_run):
                with contextlib.suppress(DamagedFileError):
                    stored = StoredShard.from_receipt(self.root, file.path)
                    # A power cut may have come between an earlier run's writing and its syncing.
                    if is_current or stored.is_intact():
                        self.add_written(stored)

    def add_written(self, stored: StoredShard) -> None:
        storage.sync(stored.path)
        self.damaged.pop(stored.name, None)
        self.shards[stored.name] = stored

    def _add_rejections(self, path: str, is_current: bool) -> None:
        # If the list is lost, its samples are simply read and rejected again.
        with contextlib.suppress(FileNotFoundError, ValueError):
            found = (one for one in read_lines(path) if one.fingerprint or is_current)
            self.rejections.update((one.key, one) for one in found)

    def check(self, name: str) -> None:
        """Reads a shard to compare its checksum, and sets the shard aside if that differs."""
        if name in self.shards and not self.shards[name].is_intact():
            self.set_aside(name)

    def set_aside(self, name: str) -> None:
        stored = self.shards.pop(name, None)
        if stored in self.published:
            _LOG.warning("%s is missing or damaged, and will be made again.", stored.path)
            self.damaged[name] = stored
