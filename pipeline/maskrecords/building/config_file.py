"""A YAML file of a build's options."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Any

from maskrecords import storage
from maskrecords.errors import SampleError, UsageError
from maskrecords.sources import texts
from maskrecords.storage import ownership
from maskrecords.text import listed

_HEADING = "# Options for `maskrecords build SRC OUT --config FILE`, as --save-config wrote them."
_NOTHING = ("", "null", "~")
# The options that hold a path. A pipeline's file has those of training too.
_FILES, _FOLDERS = ("classes", "metadata", "keys"), ("warm_start", "backbone")
_REFERENCES = ("layout", "preprocessing_fn", "model")


def read_config(path: str | os.PathLike[str], known: Collection[str]) -> dict[str, Any]:
    """Returns the options in a file. Values stay text, as those of flags do."""
    location = storage.locate(path)
    values = read_document(location, "size: 256")
    if unknown := [name for name in values if name not in known]:
        raise UsageError(
            f"{location}: expected options of `maskrecords build`, found "
            f"{listed(map(repr, unknown))}. `maskrecords build --help` lists them."
        )
    return anchored(as_given(location, values), posixpath.dirname(location))


def read_document(location: str, example: str) -> dict[str, Any]:
    """Returns what a config file has at its top level, by keyword."""
    if not storage.stat(location):
        raise UsageError(f"--config: expected a YAML file, found none at {location}.")
    try:
        document = texts.parse_yaml(location, storage.read_bytes(location), unique_keys=True) or {}
    except SampleError as error:
        raise UsageError(str(error)) from None
    if not isinstance(document, dict):
        raise UsageError(f"{location}: expected options with values, such as `{example}`.")
    return by_keyword(location, document)


def by_keyword(where: str, values: Mapping[Any, Any]) -> dict[str, Any]:
    """An option may be spelled as its flag is, but given only once."""
    names: dict[str, Any] = {}
    for name in values:
        keyword = str(name).lstrip("-").replace("-", "_")
        if (first := names.setdefault(keyword, name)) != name:
            raise UsageError(
                f"{where}: expected each option once, found both {first!r} and {name!r}. Keep one."
            )
    return {keyword: values[name] for keyword, name in names.items()}


def as_given(location: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that a YAML file gives a value, in the form that their flags take."""
    values = dict(options)
    if isinstance(values.get("size"), list):
        values["size"] = "x".join(map(str, values["size"]))
    if isinstance(renames := values.get("map"), dict):
        values["map"] = {old: "" if new in _NOTHING else new for old, new in renames.items()}
    for name in ("background", "ignore"):
        if values.get(name) == "":
            raise UsageError(
                f"{location}: expected a value for {name}, found none. Put a colour in quotes, "
                "as in '#ff00ff'."
            )
    return {name: value for name, value in values.items() if value not in _NOTHING}


def write_config(path: str | os.PathLike[str], options: Mapping[str, Any]) -> None:
    import yaml

    location = storage.locate(path)
    ownership.claim(location, _is_ours, "name a new file")
    text = yaml.safe_dump(dict(options), allow_unicode=True, sort_keys=False)
    storage.write_bytes(location, f"{_HEADING}\n{text}".encode())


def _is_ours(path: str) -> bool:
    return storage.read_bytes(path).startswith(_HEADING.encode())


def anchored(options: Mapping[str, Any], folder: str, source: str = "") -> dict[str, Any]:
    """Makes the paths among the options absolute that lead somewhere from a local folder.

    `--images` and `--masks` stay as they are if they lead somewhere from the `source` too.
    """
    values = dict(options)
    for name, given in options.items():
        if not isinstance(given, str) or storage.is_remote(given):
            continue
        if name in ("images", "masks"):
            start = re.sub(r"[^/]*[*?].*", "", given)  # A glob counts by its first plain folders.
            is_in_source = source and os.path.exists(os.path.join(source, start))
            is_there = start and not is_in_source and os.path.isdir(os.path.join(folder, start))
        elif name in _FILES or name in _REFERENCES:
            file = given if name in _FILES else given.rpartition(":")[0]
            is_there = os.path.isfile(os.path.join(folder, file))
        elif name in _FOLDERS:
            is_there = os.path.isdir(os.path.join(folder, given))
        else:
            continue
        if is_there:
            values[name] = storage.locate(os.path.join(folder, given))
    return values
