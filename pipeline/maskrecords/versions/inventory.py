"""What a data set's folder already holds that a build can use: shards, and known rejections."""

import contextlib
import logging
from collections.abc import Iterable
from typing import NamedTuple

from maskrecords import storage
from maskrecords.errors import DamagedFileError
from maskrecords.records import paths
from maskrecords.records.manifest import Manifest
from maskrecords.records.receipts import Receipt, read_receipt
from maskrecords.records.rejections import StoredRejection, read_lines
from maskrecords.records.stored_samples import StoredSample
from maskrecords.versions.describing import samples_of
from maskrecords.versions.workspace import WorkFile, list_work

_LOG = logging.getLogger(__name__)


class StoredShard(NamedTuple):
    """A shard's receipt, and the file that holds it: beside the shard, or in the work folder."""

    receipt: Receipt
    receipt_path: str


class Inventory:
    """The shards of the current version, and those that runs have written since.

    Attributes:
        published: The receipts of the current version, as far as they can be read.
        shards: The shards that are believed to be intact, by name, published ones first.
        damaged: The receipts of the published shards that are missing or damaged.
        rejections: By key. One that has no fingerprint is from this run.
    """

    def __init__(self, root: str, run: str) -> None:
        self.root = root
        self.published: list[Receipt] = []
        self.shards: dict[str, StoredShard] = {}
        self.damaged: dict[str, Receipt] = {}
        self.rejections: dict[str, StoredRejection] = {}
        self.run = run
        self._seen: set[str] = set()
        self._checked: set[str] = set()

    def samples(self, shards: Iterable[str]) -> list[StoredSample]:
        return samples_of(self.shards[name].receipt for name in shards)

    def add_published(self, manifest: Manifest) -> None:
        """Takes in a version's shards, checking that each is there and has the right size."""
        sizes = {f.path: f.size for f in storage.list_files(storage.join(self.root, paths.SHARDS))}
        for shard in manifest.shards:
            path = storage.join(self.root, shard.receipt)
            try:
                receipt = read_receipt(path)
            except DamagedFileError:
                _LOG.warning("%s is missing or damaged, and will be made again.", path)
                continue
            self.published.append(receipt)
            self.shards[shard.name] = StoredShard(receipt, path)
            if sizes.get(shard.path.rpartition("/")[2]) != shard.size:
                self._set_aside(shard.name)
        self._add_rejections(storage.join(self.root, manifest.rejections), is_current=False)

    def add_work(self, only_this_run: bool = False) -> int:
        """Takes in what is new in the work folder, and returns how many samples that covers."""
        files = [
            file
            for file in list_work(self.root)
            if file.path not in self._seen and (file.run == self.run or not only_this_run)
        ]
        self._seen.update(file.path for file in files)
        return sum(map(self._add_work_file, files))

    def _add_work_file(self, file: WorkFile) -> int:
        is_current = file.run == self.run
        if file.kind == "jsonl":
            return self._add_rejections(file.path, is_current)
        if file.kind != "parquet":
            return 0
        try:
            receipt = read_receipt(file.path)
        except DamagedFileError:
            return 0
        self.shards[file.name] = StoredShard(receipt, file.path)
        # A power cut may have come between an earlier run's writing and its syncing.
        if not is_current and not self.is_intact(file.name):
            return 0
        self.damaged.pop(file.name, None)
        self._checked.add(file.name)
        storage.sync(storage.join(self.root, paths.shard(file.name)))
        return len(receipt.samples)

    def _add_rejections(self, path: str, is_current: bool) -> int:
        # If the list is lost, its samples are simply read and rejected again.
        with contextlib.suppress(FileNotFoundError, ValueError):
            found = {one.key: one for one in read_lines(path) if one.fingerprint or is_current}
            self.rejections.update(found)
            return len(found)
        return 0

    def is_intact(self, name: str) -> bool:
        """Reads a shard to compare its checksum, and sets the shard aside if that differs."""
        if name in self.shards and name not in self._checked:
            self._checked.add(name)
            path = storage.join(self.root, paths.shard(name))
            if storage.sha256_of(path) != self.shards[name].receipt.sha256:
                self._set_aside(name)
        return name in self.shards

    def _set_aside(self, name: str) -> None:
        receipt = self.shards.pop(name).receipt
        if receipt in self.published:
            path = storage.join(self.root, paths.shard(name))
            _LOG.warning("%s is missing or damaged, and will be made again.", path)
            self.damaged[name] = receipt
