"""Local, checksummed copies of files in object storage, which TensorFlow cannot always read."""

import hashlib
import os

from maskrecords import storage


def folder() -> str:
    """Returns the cache's folder. It may be deleted whenever nothing is reading."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("MASKRECORDS_CACHE") or os.path.join(home, "maskrecords")


def sha256_of(path: str) -> str | None:
    """Returns a file's checksum, or None if there is no such file."""
    try:
        with storage.open_file(path) as file:
            digest = hashlib.sha256()
            while block := file.read(4 << 20):
                digest.update(block)
    except FileNotFoundError:
        return None
    return digest.hexdigest()


def fetch(path: str, sha256: str, name: str) -> str | None:
    """Returns the local copy called `name`, or None if `path` is missing or has other content."""
    local = os.path.join(folder(), name)
    if sha256_of(local) == sha256:
        return local
    with storage.draft(os.path.dirname(local)) as draft:
        try:
            storage.download(path, draft)
        except FileNotFoundError:
            return None
        if sha256_of(draft) != sha256:
            return None
        storage.commit(draft, local)
    return local
