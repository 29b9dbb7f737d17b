"""The list of the files that the last build did not use, with a JSON object on each line."""

import json
from collections.abc import Iterable

from maskrecords import storage
from maskrecords.records import paths
from maskrecords.sources.accounting.unused import Unused
from maskrecords.storage import ownership


def write_unused(root: str, unused: Iterable[Unused]) -> str:
    """Returns the list's path."""
    path = storage.join(root, paths.UNUSED)
    lines = (
        {"path": one.path, "reason": one.reason, "could_be_labels": one.could_be_labels}
        for one in unused
    )
    data = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
    if not ownership.claim(path, _is_ours) or storage.read_bytes(path) != data:
        storage.write_bytes(path, data)
    return path


def _is_ours(path: str) -> bool:
    """Format 1 had no such file, so a data set's folder may hold someone else's."""
    first = storage.read_bytes(path).partition(b"\n")[0]
    return not first or b'"could_be_labels"' in first
