"""The list of a version's rejected inputs, as a file with one JSON object on each line."""

import json

from maskrecords import storage
from maskrecords.errors import Rejection

Rejections = dict[Rejection, str | None]
"""Each rejection, with a fingerprint if the same input is sure to fail and need not be reread."""


def to_lines(rejections: Rejections) -> bytes:
    lines = []
    for (key, path, reason), fingerprint in rejections.items():
        fields = {"path": path, "reason": reason, "key": key}
        if fingerprint:
            fields["fingerprint"] = fingerprint
        lines.append(json.dumps(fields, ensure_ascii=False, separators=(",", ":")) + "\n")
    return "".join(lines).encode()


def read_rejections(path: str) -> Rejections:
    """Raises `ValueError` for a damaged file."""
    lines = map(json.loads, storage.read_bytes(path).splitlines())
    try:
        return {Rejection(x["key"], x["path"], x["reason"]): x.get("fingerprint") for x in lines}
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path}: expected a key, a path and a reason on each line.") from error
