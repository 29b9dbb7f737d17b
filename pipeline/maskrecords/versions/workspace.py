"""The work folder: it holds what a run has finished but not published, for later use."""

import dataclasses
import hashlib
import json
import re
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from maskrecords import storage
from maskrecords.records import paths
from maskrecords.records.receipts import Receipt, receipt_name
from maskrecords.records.rejections import StoredRejection, to_lines
from maskrecords.versions.stored_shards import StoredShard

_RUN_FILE = re.compile(
    r"(?P<run>[0-9a-f]{12})/(?P<name>[\w/-]+)\.(?P<kind>parquet|json|jsonl|scan)"
)


class WorkFile(NamedTuple):
    """A receipt (kind "parquet"), a list of rejections ("jsonl") or a job's file ("scan").

    Release 0.1 left receipts of the kind "json".
    """

    path: str
    run: str
    name: str
    kind: str


@dataclasses.dataclass(frozen=True)
class Workspace:
    """One run's part of a data set's work folder. Writing a file twice does no harm."""

    root: str
    run: str

    def path(self, name: str) -> str:
        return storage.join(self.root, f"{paths.WORK}/{self.run}/{name}")

    def add_shard(self, draft: str, receipt: Receipt) -> StoredShard:
        """Puts a finished shard in place, and then its receipt."""
        data = receipt.encode()
        name = receipt_name(receipt.split, data)
        storage.commit(draft, storage.join(self.root, paths.shard(name)))
        storage.write_bytes(path := self.path(f"{name}.parquet"), data, durable=False)
        return StoredShard.from_receipt(self.root, path, receipt)

    def add_rejections(self, rejections: Iterable[StoredRejection]) -> None:
        data = to_lines(rejections)
        name = f"{hashlib.sha256(data).hexdigest()[:16]}.jsonl"
        storage.write_bytes(self.path(name), data, durable=False)


def new_run() -> str:
    return uuid.uuid4().hex[:12]


def list_work(root: str) -> list[WorkFile]:
    """Returns what all runs have left in a data set's work folder."""
    folder = storage.join(root, paths.WORK)
    matches = (_RUN_FILE.fullmatch(file.path) for file in storage.list_files(folder))
    return [WorkFile(storage.join(folder, m.string), *m.groups()) for m in matches if m]


def read_suspects(root: str) -> set[str]:
    """Returns the shards that `verify` found damaged."""
    path = storage.join(root, paths.SUSPECTS)
    return set(json.loads(storage.read_bytes(path))) if storage.stat(path) else set()


def write_suspects(root: str, names: Iterable[str]) -> None:
    storage.write_bytes(storage.join(root, paths.SUSPECTS), json.dumps(sorted(names)).encode())
