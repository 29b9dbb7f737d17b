"""Local, checksummed copies of files in object storage, which TensorFlow cannot always read."""

import os

from maskrecords import storage


def folder() -> str:
    """Returns the cache's folder. It may be deleted whenever nothing is reading."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("MASKRECORDS_CACHE") or os.path.join(home, "maskrecords")


def fetch(path: str, sha256: str, name: str) -> str | None:
    """Returns the local copy called `name`, or None if `path` is missing or has other content."""
    local = os.path.join(folder(), name)
    if storage.sha256_of(local) == sha256:
        return local
    with storage.draft(os.path.dirname(local)) as draft:
        try:
            storage.download(path, draft)
        except FileNotFoundError:
            return None
        if storage.sha256_of(draft) != sha256:
            return None
        storage.commit(draft, local)
    return local
