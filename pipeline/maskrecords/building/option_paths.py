"""Settles where the relative paths among the options lead, before anything is read.

A flag's path starts from the current folder or from SRC, and a config file's from the file's folder
or from SRC. A manifest's goes by SRC alone, so that it means the same from any folder, and after
the source has moved or been copied.
"""

import glob
import logging
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.options import Options, PathKind

_LOG = logging.getLogger(__name__)

MAY_BE_IN_SOURCE = ("table", "glob")


def of_flags(options: Mapping[str, Any], kind: type[Options], src: Any = None) -> dict[str, Any]:
    """Makes the paths absolute that lead somewhere from the current folder, and SRC's tables."""
    values = dict(options)
    for name, path, path_kind in local_paths(options, kind):
        found = find(path, path_kind, ".", src)
        # If SRC's folder of that name turns out to hold no picture, the scan tries the current one.
        if found and (path_kind != "glob" or found == storage.locate(path)):
            values[name] = found
    return values


def of_file(options: Mapping[str, Any], kind: type[Options], file: str, src: Any) -> dict[str, Any]:
    """Makes the paths absolute that lead somewhere from a config file's folder, or from SRC.

    Release 0.1 read them from the current folder. So that is the last resort, and may not disagree.
    """
    values = dict(options)
    for name, path, path_kind in local_paths(options, kind):
        own, here = (find(path, path_kind, at, src) for at in (posixpath.dirname(file), "."))
        if here and path_kind in MAY_BE_IN_SOURCE and _is_missing(src):
            here = None  # A pod's SRC may well have it.
        if own and here and not _is_same(file_of(own, path_kind), file_of(here, path_kind)):
            raise UsageError(
                f"{file}: expected `{name}: {path}` to have one meaning, found {own} from this "
                f"file's folder and {here} from the current one. Write the one that you mean, or "
                "run from this file's folder for the first."
            )
        if here and not own:
            _LOG.warning(
                f"{file}: `{name}: {path}` is read from the current folder, as {here}, since this "
                "file's folder lacks it. Write that path, so that the file works from any folder."
            )
        values[name] = own or here or path
    return values


def to_store(options: Mapping[str, Any], kind: type[Options], root: str) -> dict[str, Any]:
    """Makes the absolute paths into a source's folder, if there is one, start from there."""
    values = dict(options)
    for name, path_kind in kind.path_kinds().items():
        if root and path_kind in MAY_BE_IN_SOURCE and (path := options.get(name)):
            values[name] = "." if path == root else path.removeprefix(f"{root}/")
    return values


def of_manifest(
    stored: Mapping[str, Any], kind: type[Options], earlier_src: str, src: str
) -> dict[str, Any]:
    """Makes a manifest's paths absolute, for a source that may have moved since `earlier_src`.

    A path outside the source follows it, if something lies at the same place from the source now.
    """
    values = dict(stored)
    for name, path, path_kind in local_paths(stored, kind):
        if not path.startswith("/") and not is_built_in_table(path, path_kind):
            values[name] = storage.join(_root_of(src), path)
        elif path.startswith("/") and src != earlier_src:
            moved = storage.locate(os.path.join(src, os.path.relpath(path, earlier_src)))
            values[name] = find(moved, path_kind, ".") or path
    return values


def to_write(
    options: Mapping[str, Any], kind: type[Options], file: str, root: str
) -> dict[str, Any]:
    """Makes absolute paths start from the source or from a config file, so they can move along."""
    values, folder = dict(options), posixpath.dirname(file)
    from_source = to_store(options, kind, root)
    for name, path, path_kind in local_paths(options, kind):
        if not path.startswith("/"):
            continue
        path = from_file = storage.locate(path)
        if not storage.is_remote(folder) and os.path.commonpath([folder, path]) != "/":
            from_file = os.path.relpath(path, folder)
        # A namesake in the one place may hide the path in the other.
        spellings = (one for one in (from_source[name], from_file) if one != path)
        exact = (one for one in spellings if find(one, path_kind, folder, root) == path)
        values[name] = next(exact, path)
    return values


def find(path: str, kind: PathKind, folder: str, src: Any = None) -> str | None:
    """Returns where a relative path leads for a command that is run in a folder, if anywhere."""
    if kind not in MAY_BE_IN_SOURCE:
        src = None
    # A bucket is asked only if it matters, since `compile` needs no access to SRC.
    is_remote = isinstance(src, str) and storage.is_remote(src)
    if is_remote and not any(_leads(path, kind, at) for at in (folder, ".")):
        return None
    places = (_root_of(src), folder) if kind == "glob" else (folder, _root_of(src))
    found = (place for place in places if place and _leads(path, kind, place))
    return next((storage.locate(storage.join(place, path)) for place in found), None)


def file_of(path: str, kind: PathKind) -> str:
    """Takes the function's name off a reference. One to a module has no file."""
    if kind != "reference":
        return path
    module = path.rpartition(":")[0]
    return module if module.endswith(".py") else ""


def is_built_in_table(path: str, kind: PathKind) -> bool:
    return kind == "table" and path.lower() == "voc"


def local_paths(
    options: Mapping[str, Any], kind: type[Options]
) -> Iterator[tuple[str, str, PathKind]]:
    for name, path_kind in kind.path_kinds().items():
        path = options.get(name)
        if isinstance(path, str) and file_of(path, path_kind) and not storage.is_remote(path):
            yield name, os.path.expanduser(path), path_kind


def _root_of(src: Any) -> str:
    """Returns the folder that is SRC or that holds it, and nothing for a DataFrame."""
    if not isinstance(src, str | os.PathLike) or not src:
        return ""
    location = storage.locate(src)
    return posixpath.dirname(location) if storage.stat(location) else location


def _is_missing(src: Any) -> bool:
    root = _root_of(src)
    return bool(root) and not storage.is_remote(root) and not os.path.isdir(root)


def _leads(path: str, kind: PathKind, folder: str) -> bool:
    if kind not in ("folder", "glob"):
        return bool(storage.stat(storage.join(folder, file_of(path, kind))))
    start = re.sub(r"[^/]*[*?].*", "", path)  # A glob counts by its first plain folders.
    if storage.is_remote(location := storage.join(folder, start)):
        return any(storage.walk(storage.locate(location)))
    if start and os.path.exists(location):
        return True
    return kind == "glob" and any(glob.iglob(path, root_dir=folder, recursive=True))


def _is_same(one: str, other: str) -> bool:
    if os.path.realpath(one) == os.path.realpath(other):
        return True
    checksum = storage.sha256_of(one)
    return checksum is not None and checksum == storage.sha256_of(other)
