"""A YAML file of a build's options."""

import os
from collections.abc import Mapping
from typing import Any

from maskrecords import storage
from maskrecords.building import option_paths
from maskrecords.errors import SampleError, UsageError
from maskrecords.options import Options
from maskrecords.sources import texts
from maskrecords.storage import ownership
from maskrecords.text import listed

_HEADING = "# Options for `maskrecords build SRC OUT --config FILE`, as --save-config wrote them."
_NOTHING = ("", "null", "~")


def read_config(
    path: str | os.PathLike[str], kind: type[Options], given: Mapping[str, Any], src: Any
) -> dict[str, Any]:
    """Returns the options in a file, with those given. Values stay text, as those of flags do."""
    location = storage.locate(path)
    values = read_document(location, "size: 256")
    if unknown := [name for name in values if name not in kind.model_fields]:
        raise UsageError(
            f"{location}: expected options of `maskrecords build`, found "
            f"{listed(map(repr, unknown))}. `maskrecords build --help` lists them."
        )
    in_force = kind.not_overridden(as_given(location, values), given)
    return option_paths.of_file(in_force, kind, location, src) | dict(given)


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
