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
_PATH_OPTIONS = ("images", "masks", "classes", "layout", "preprocessing_fn")


def read_config(path: str | os.PathLike[str], known: Collection[str]) -> dict[str, Any]:
    """Returns the options in a file. Values stay text, as those of flags do."""
    location = storage.locate(path)
    if not storage.stat(location):
        raise UsageError(f"--config: expected a YAML file, found none at {location}.")
    try:
        document = texts.parse_yaml(location, storage.read_bytes(location)) or {}
    except SampleError as error:
        raise UsageError(str(error)) from None
    if not isinstance(document, dict):
        raise UsageError(f"{location}: expected options with values, such as `size: 256`.")
    values = {name.lstrip("-").replace("-", "_"): value for name, value in document.items()}
    if unknown := [name for name in values if name not in known]:
        raise UsageError(
            f"{location}: expected options of `maskrecords build`, found "
            f"{listed(map(repr, unknown))}. `maskrecords build --help` lists them."
        )
    if isinstance(values.get("size"), list):
        values["size"] = "x".join(map(str, values["size"]))
    for name in ("background", "ignore"):
        if values.get(name) == "":
            raise UsageError(
                f"{location}: expected a value for {name}, found none. Put a colour in quotes, "
                "as in '#ff00ff'."
            )
    given = {name: value for name, value in values.items() if value not in ("", "null", "~")}
    return anchored(given, posixpath.dirname(location))


def write_config(path: str | os.PathLike[str], options: Mapping[str, Any]) -> None:
    import yaml

    location = storage.locate(path)
    ownership.claim(location, _is_ours, "name a new file")
    text = yaml.safe_dump(dict(options), allow_unicode=True, sort_keys=False)
    storage.write_bytes(location, f"{_HEADING}\n{text}".encode())


def _is_ours(path: str) -> bool:
    return storage.read_bytes(path).startswith(_HEADING.encode())


def anchored(
    options: Mapping[str, Any], folder: str, unless_in: str | None = None
) -> dict[str, Any]:
    """Makes the paths among the options absolute that lead somewhere from a local folder."""
    values = dict(options)
    for name in _PATH_OPTIONS:
        if not isinstance(given := values.get(name), str) or storage.is_remote(given):
            continue
        is_code = name in ("layout", "preprocessing_fn")
        # A glob is judged by the folder that it starts from.
        start = given.rpartition(":")[0] if is_code else re.sub(r"[^/]*[*?].*", "", given)
        if (
            start
            and (start.endswith(".py") or not is_code)
            and os.path.exists(os.path.join(folder, start))
        ):
            is_in_source = (
                unless_in and not is_code and os.path.exists(os.path.join(unless_in, start))
            )
            # `--classes` is looked for in the current folder first, and the others in SRC.
            if not is_in_source or (
                name == "classes" and not os.path.samefile(folder, unless_in or folder)
            ):
                values[name] = storage.locate(os.path.join(folder, given))
    return values
