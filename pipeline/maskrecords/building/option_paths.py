"""Settles where the relative paths among the options lead.

A flag's path starts from the current folder or from SRC, and a config file's from the file's folder
or from SRC. A manifest's goes by SRC alone, so that it means the same from any folder, and after
the source has moved or been copied. A `root` is the folder that a layout takes for the source's,
which is known only after the scan if SRC is a file.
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
from maskrecords.sources.matching.by_reference import folder_around

_LOG = logging.getLogger(__name__)

MAY_BE_IN_SOURCE = ("table", "glob")


def of_flags(options: Mapping[str, Any], kind: type[Options]) -> dict[str, Any]:
    """Makes the paths absolute that lead somewhere from the current folder.

    Globs stay as they are, since the scan looks for them in the source first.
    """
    values = dict(options)
    for name, path, path_kind in local_paths(options, kind):
        if path_kind != "glob":
            values[name] = find(path, path_kind, ".") or path
    return values


def of_file(options: Mapping[str, Any], kind: type[Options], file: str, src: Any) -> dict[str, Any]:
    """Makes the paths absolute that lead somewhere from a config file's folder.

    Release 0.1 read them from the current folder. So that is the last resort, and may not disagree.
    """
    values, folder = dict(options), posixpath.dirname(file)
    for name, path, path_kind in local_paths(options, kind):
        own, here = (find(path, path_kind, at, src) for at in (folder, "."))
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
        # The scan finds what lies in SRC, since only it knows which folder the layout takes.
        if (found := own or here) and not _is_only_in_source(path, path_kind, found, folder, src):
            values[name] = found
        elif path_kind == "file":  # It can be nothing else, so an error should name this place.
            values[name] = storage.locate(storage.join(folder, path))
    return values


def to_store(options: Mapping[str, Any], kind: type[Options], root: str) -> dict[str, Any]:
    """Makes the paths into a source's `root`, if it has one, relative, and the others absolute."""
    values = dict(options)
    for name, path_kind in kind.path_kinds().items():
        if path_kind in MAY_BE_IN_SOURCE and (path := options.get(name)):
            if path_kind == "glob" and not storage.is_remote(path):
                path = find(os.path.expanduser(path), path_kind, ".", root) or path
            inside = "." if path == root else path.removeprefix(f"{root}/")
            values[name] = inside if root else path
    return values


def after_a_move(
    stored: Mapping[str, Any], kind: type[Options], earlier_src: str, src: str
) -> dict[str, Any]:
    """Lets a manifest's absolute paths follow its source, where they have moved with it."""
    values = dict(stored)
    for name, path, path_kind in local_paths(stored, kind):
        if path.startswith("/"):
            moved = storage.locate(os.path.join(src, os.path.relpath(path, earlier_src)))
            values[name] = find(moved, path_kind, ".") or path
    return values


def to_write(
    stored: Mapping[str, Any], kind: type[Options], file: str, root: str
) -> dict[str, Any]:
    """Spells a manifest's paths for a config file, so that they follow a copy of its project."""
    values, folder = dict(stored), posixpath.dirname(file)
    for name, path, path_kind in local_paths(stored, kind):
        if path_kind == "table" and not path.startswith("/") and find(path, path_kind, folder):
            # The source's table would be hidden by this namesake.
            values[name] = path = storage.join(root, path)
        if path.startswith("/") and _are_near(folder, path):
            relative = os.path.relpath(path, folder)
            if find(relative, path_kind, folder, root) == storage.locate(path):
                values[name] = relative
    return values


def find(path: str, kind: PathKind, folder: str, src: Any = None) -> str | None:
    """Returns where a relative path leads for a command that is run in a folder, if anywhere."""
    if kind not in MAY_BE_IN_SOURCE:
        src = None
    # A bucket is asked only if it matters, since `compile` needs no access to SRC.
    is_remote = isinstance(src, str) and storage.is_remote(src)
    if is_remote and not any(_leads(path, kind, at) for at in (folder, ".")):
        return None
    places = (*_folders_of(src), folder) if kind == "glob" else (folder, *_folders_of(src))
    found = (place for place in places if _leads(path, kind, place))
    return next((storage.locate(storage.join(place, path)) for place in found), None)


def file_of(path: str, kind: PathKind) -> str:
    """Takes the function's name off a reference. One to a module has no file."""
    if kind != "reference":
        return path
    module = path.rpartition(":")[0]
    return module if module.endswith(".py") else ""


def local_paths(
    options: Mapping[str, Any], kind: type[Options]
) -> Iterator[tuple[str, str, PathKind]]:
    """Yields the name, the value and the kind of each option that holds a path on a disk."""
    for name, path_kind in kind.path_kinds().items():
        path = options.get(name)
        if isinstance(path, str) and file_of(path, path_kind) and not storage.is_remote(path):
            yield name, os.path.expanduser(path), path_kind


def _folders_of(src: Any) -> tuple[str, ...]:
    """Returns the folders that a layout may take for the root of SRC. A DataFrame has none."""
    if not isinstance(src, str | os.PathLike) or not src:
        return ()
    if not storage.stat(location := storage.locate(src)):
        return (location,)
    folder = posixpath.dirname(location)
    return folder, folder_around(folder)


def _is_only_in_source(path: str, kind: PathKind, found: str, folder: str, src: Any) -> bool:
    """Whether a path was `found` from SRC's own folder, unless that is the config file's too."""
    own = _folders_of(src)[:1] if kind in MAY_BE_IN_SOURCE else ()
    return any(at != folder and found == storage.locate(storage.join(at, path)) for at in own)


def _is_missing(src: Any) -> bool:
    return any(not storage.is_remote(at) and not os.path.isdir(at) for at in _folders_of(src))


def _are_near(folder: str, path: str) -> bool:
    return not storage.is_remote(folder) and os.path.commonpath([folder, path]) != "/"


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
