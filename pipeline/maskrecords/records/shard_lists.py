"""Lets the stored versions of a data set share their lists of shards.

A list ends after each shard whose name, a hash, ends in 0. So a change to a few shards changes a
few short lists, and the version's own file names the others.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import pydantic

from maskrecords import storage
from maskrecords.errors import DamagedFileError
from maskrecords.records import paths

_Shards = pydantic.TypeAdapter(list[dict[str, Any]])


def _path_of(data: bytes) -> str:
    return paths.shard_list(hashlib.sha256(data).hexdigest()[:16])


def divide(shards: Sequence[dict[str, Any]]) -> tuple[dict[str, bytes], list[dict[str, Any]]]:
    """Returns the files of the lists by their paths, and the shards that follow the last list."""
    files, rest = {}, []
    for shard in shards:
        rest.append(shard)
        if shard["name"].endswith("0"):
            data, rest = _Shards.dump_json(rest), []
            files[_path_of(data)] = data
    return files, rest


def read_list(root: str, path: str) -> list[dict[str, Any]]:
    location = storage.join(root, path)
    data = storage.read_bytes(location) if storage.stat(location) else b""
    if _path_of(data) != path:
        raise DamagedFileError(location, "expected a list of shards, found it changed or missing")
    return _Shards.validate_json(data)
