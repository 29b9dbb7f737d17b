"""What both pages are made with: the templates, the assets, and data that a page can load."""

import importlib.resources
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import markupsafe

from maskrecords.options import flag
from maskrecords.storage.destination import Destination
from maskrecords.text import counted

PAGE = "index.html"
OWNER = "report"
MOST_LINES = 500

_SPLIT_COLOURS = ("#4f6bed", "#f0a13a", "#2fb3a0", "#c06ad9", "#e5647a", "#8a97a8")


def write_page(destination: Destination, template: str, values: Mapping[str, Any]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        score="{:.3f}".format,
        counted=counted,
        flag=flag,
        short=_short,
        breakable=_breakable,
        prose=_prose,
    )
    environment.globals.update(MOST_LINES=MOST_LINES)
    page = environment.get_template(template).render(values)
    destination.write(PAGE, page.encode(errors="backslashreplace"))
    for asset in (importlib.resources.files(__package__) / "assets").iterdir():
        destination.write(f"assets/{asset.name}", asset.read_bytes())


def write_data(destination: Destination, path: str, function: str, *arguments: Any) -> None:
    """Writes a script that calls a function, since a page on a disk may read no other file."""
    text = json.dumps(arguments, allow_nan=False, separators=(",", ":"))
    destination.write(path, f"{function}({text[1:-1]});\n".encode())


def split_colours(splits: Sequence[str]) -> dict[str, str]:
    return {name: _SPLIT_COLOURS[n % len(_SPLIT_COLOURS)] for n, name in enumerate(splits)}


def _short(number: float) -> str:
    """Writes 16,384 as 16k, for an axis."""
    for size, unit in ((10**6, "M"), (1000, "k")):
        if number >= size:
            return f"{number / size:.{2 if number < 100 * size else 3}g}{unit}"
    return f"{number:g}"


def _prose(text: str) -> markupsafe.Markup:
    """Sets flags as code, which also keeps a line from ending after their dashes."""
    escaped = str(markupsafe.escape(text))
    return markupsafe.Markup(re.sub(r"(?<!\S)--[a-z-]+", r"<code>\g<0></code>", escaped))


def _breakable(name: str) -> markupsafe.Markup:
    """Lets a line end after a slash or an underscore, so that it need not end within a word."""
    text = str(markupsafe.escape(name))
    return markupsafe.Markup(text.replace("/", "/<wbr>").replace("_", "_<wbr>"))
