"""The list of the files that the last build did not use, with a JSON object on each line."""

import json
from collections.abc import Iterable

from maskrecords import storage
from maskrecords.records import paths
from maskrecords.sources.accounting.unused import Unused
from maskrecords.storage import ownership

_LONGEST_LINE = 1 << 16


def write_unused(root: str, unused: Iterable[Unused]) -> str:
    """Returns the list's path."""
    path = storage.join(root, paths.UNUSED)
    lines = (
        {"path": one.path, "reason": one.reason, "could_be_labels": one.could_be_labels}
        for one in unused
    )
    with storage.draft(root) as draft:
        with open(draft, "w", encoding="utf-8") as file:
            file.writelines(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        is_there = ownership.claim(path, _is_ours)
        if not is_there or storage.sha256_of(path) != storage.sha256_of(draft):
            storage.commit(draft, path)
    return path


def _is_ours(path: str) -> bool:
    """Format 1 had no such file, so a data set's folder may hold someone else's."""
    with storage.open_file(path) as file:
        first = file.read(_LONGEST_LINE).partition(b"\n")[0]
    return not first or b'"could_be_labels"' in first
