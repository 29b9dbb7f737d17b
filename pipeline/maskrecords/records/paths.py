"""The names of the files in a data set's folder, relative to it."""

import re

MARKER = ".maskrecords"
MANIFEST = "manifest.json"
REJECTED = "rejected.jsonl"
UNUSED = "unused.jsonl"
SHARDS = "shards"
VERSIONS = "versions"
TRANSFORMS = "transforms"

# What an unfinished build leaves for the next one. Readers never look here.
WORK = ".work"
SUSPECTS = f"{WORK}/suspects.json"

SPLIT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# The name of a shard whose samples have no split yet begins with `_`.
SHARD_FILE = re.compile(rf"(_?{SPLIT_NAME.pattern}-[0-9a-f]{{16}})\.(tfrecord|parquet|json)")


def shard(name: str) -> str:
    return f"{SHARDS}/{name}.tfrecord"


def receipt(name: str) -> str:
    return f"{SHARDS}/{name}.parquet"


def version_manifest(version: int) -> str:
    return f"{VERSIONS}/{version}.json"


def version_rejections(version: int) -> str:
    return f"{VERSIONS}/{version}.rejected.jsonl"


def shard_list(name: str) -> str:
    return f"{VERSIONS}/shards-{name}.json"
