"""Tables that name the classes, and say which value or colour each has."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from maskrecords.errors import SampleError
from maskrecords.sources import names, texts
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks.meaning import IGNORE, parse_colour
from maskrecords.text import listed

_NAME = ("name", "classname", "classnames", "labelname", "title", "class", "label", "category")
_VALUE = texts.headings(
    "pixelvalue value id classid labelid index idx classindex categoryid label class"
)
_COLOUR = ("color", "colour", "rgb", "hex", "colorrgb", "rgbvalues", "colorcode")
_IMAGE_COLUMNS = ("path", "filename", "file", "image", "imageid", "imagepath", "filepath")
_HEADINGS = texts.headings(
    "names classes labels categories classname classnames labelname labelnames classlist"
)
_WRAPPERS = ("names", "classes", "categories", "labels", "id2label")
_NUMBERS = r"(?:-?\d+|#[0-9a-fA-F]{6})(?:[\s,;:|()\[\]]+(?:\d+|#[0-9a-fA-F]{6}))*"
_GAP = r"[\s,;:|=()\[\]]"
_LINE = re.compile(
    rf"{_GAP}*(?:(?P<before>{_NUMBERS})\.?{_GAP}+)?(?P<name>.+?)"
    rf"(?:{_GAP}+(?P<after>{_NUMBERS})(?:[)\]]|:.*)?)?[\s,;]*"
)
_WORDS = r"[_ ]*[^\W\d_].*"
_DASH = re.compile(r"(?<=\d)\s+(?:-|->|=>)\s+|\s+(?:-|->|=>)\s+(?=[\d#(\[])")
FORMS = "a class on each line, as `name`, `value name` or `name red green blue`, or such columns"


class UnclearLineError(SampleError):
    """A list of classes has a line that can be read in two ways."""


@stored_as("ClassRow", "name value colour folder")
class ClassRow(NamedTuple):
    """A class, with its value in masks and its colour as 0xRRGGBB, where the table gives them."""

    name: str
    value: int | None = None
    colour: int | None = None
    folder: str | None = None


@stored_as("ClassTable", "path rows")
class ClassTable(NamedTuple):
    """A class table's rows and `unread` columns, and the file or convention that it comes from."""

    path: str
    rows: Sequence[ClassRow]
    unread: frozenset[str] = frozenset()

    def numbered(self, first: int = 0) -> dict[int, str]:
        """Returns each value's name. Rows without values count from `first`."""
        # LabelMe lists `__ignore__` first, as -1.
        if self.rows[0].name == IGNORE:
            first -= 1
        return {
            place if row.value is None else row.value: row.name
            for place, row in enumerate(self.rows, first)
        }


def read_class_table(path: str, data: bytes) -> ClassTable | None:
    """Returns None for a file that lists no class, or that lists images."""
    extension, unread = names.extension_of(path), set[str]()
    try:
        if extension in ("json", "yaml", "yml"):
            parse = texts.parse_json if extension == "json" else texts.parse_yaml
            rows = rows_of_document(parse(path, data), unread)
        else:
            rows = _rows_of_text(path, texts.decode(path, data), unread)
    except (ValueError, TypeError) as error:
        raise SampleError(path, f"expected {FORMS}, found {error}. Mend that entry.") from None
    for field in ("value", "colour"):
        owners: dict[int, str] = {}
        for row in rows:
            code = getattr(row, field)
            # Tables with values, such as Cityscapes', reuse colours.
            is_key = code is not None and (field == "value" or row.value is None) and not row.folder
            if is_key and owners.setdefault(code, row.name) != row.name:
                raise SampleError(
                    path,
                    f"expected a {field} of its own for each class, found one for both "
                    f"{owners[code]!r} and {row.name!r}. Change or remove one.",
                )
    return ClassTable(path, rows, frozenset(unread)) if rows else None


def rows_of_document(document: Any, unread: set[str]) -> list[ClassRow]:
    """Reads a list of names or of records, or a mapping between names and values or colours.

    The fields that it does not read are added to `unread`.
    """
    rows = _rows_of(document, unread)
    if not all(row.name for row in rows):
        raise ValueError("a class with an empty name")
    return rows


def _rows_of(document: Any, unread: set[str]) -> list[ClassRow]:
    if isinstance(document, dict):
        for wrapper in _WRAPPERS:
            if isinstance(document.get(wrapper), list | dict):
                return _rows_of(document[wrapper], unread)
        return [_row_of_pair(key, value, unread) for key, value in document.items()]
    if not isinstance(document, list):
        raise ValueError(f"{str(document)[:40]!r}")
    return [
        _row_of_record(list(item), list(item.values()), unread)
        if isinstance(item, dict)
        else ClassRow(str(item).strip())
        for item in document
    ]


def _row_of_pair(key: str, value: Any, unread: set[str]) -> ClassRow:
    is_number = bool(re.fullmatch(r"-?\d+", key))
    if isinstance(value, dict):
        header = [*value, "id" if is_number else "name"]
        return _row_of_record(header, [*value.values(), key], unread)
    if is_number:
        return ClassRow(str(value).strip(), int(key))
    if (colour := parse_colour(key)) is not None:
        return ClassRow(str(value).strip(), colour=colour)
    if (colour := parse_colour(str(value))) is not None:
        return ClassRow(key, colour=colour)
    return ClassRow(key, _integer(value))


def _integer(cell: Any) -> int:
    if not re.fullmatch(r"[-+]?\d+([.,]0*)?", text := str(cell).strip()):
        raise ValueError(f"{text[:40]!r} in place of a whole number")
    return int(re.split("[.,]", text)[0])


def _row_of_record(header: Sequence[str], cells: Sequence[Any], unread: set[str]) -> ClassRow:
    if any(cells[len(header) :]):
        raise ValueError(f"more cells ({listed(cells, 8)}) than headings ({listed(header, 8)})")
    name = texts.column(header, _NAME)
    if name is None or not str(cells[name]).strip():
        raise ValueError(f"an entry with no name ({listed(cells)})")
    value = texts.column(["" if i == name else cell for i, cell in enumerate(header)], _VALUE)
    bands = [texts.column(header, (word[0], word)) for word in ("red", "green", "blue")]
    places = [texts.column(header, _COLOUR)] if None in bands else bands
    parts = [cells[place] for place in places if place is not None and cells[place] != ""]
    written = ",".join(str(_integer(part) if len(parts) == 3 else part) for part in parts)
    if (colour := parse_colour(written)) is None and parts and value is None:
        raise ValueError(f"{written!r} in place of a colour")
    folder = texts.column(header, ("folder",))
    others = {
        heading or f"column {place + 1}": str(cells[place])
        for place, heading in enumerate(header)
        if place not in (name, value, folder, *places) and cells[place]
    }
    words = [heading for heading, cell in others.items() if re.fullmatch(_WORDS, cell)]
    if words and value is None and str(cells[name]).isdecimal():
        raise ValueError(
            f"a number under {header[name]!r} and words under {words[0]!r}, where the column of "
            "names must be headed `name`"
        )
    unread.update(others)
    return ClassRow(
        str(cells[name]).strip() if folder is None else str(cells[name]),
        None if value is None or cells[value] is None else _integer(cells[value]),
        colour,
        None if folder is None else cells[folder],
    )


def _rows_of_text(path: str, text: str, unread: set[str]) -> list[ClassRow]:
    def is_header(cells: list[str]) -> bool:
        known = (*_NAME, *_VALUE, *_COLOUR, *_IMAGE_COLUMNS, "r", "red")
        count = sum(texts.heading(cell) in known for cell in cells)
        is_lone = len(cells) == 1 and names.extension_of(path) == "csv"
        return (count >= 2 or (count == 1 and is_lone)) and not cells[0].startswith("#")

    def lists_images(cells: list[str]) -> bool:
        return len(cells) > 1 and texts.column(cells, _IMAGE_COLUMNS) is not None

    if texts.find_header(text, lists_images):
        return []
    if table := texts.parse_table(path, text, is_header):
        return [_row_of_record(table.header, cells, unread) for _, cells in table.rows]
    lines = [line for _, line in texts.lines_of(text) if line.strip(",; \t")]
    if lines and is_header(lines[0].split()):
        lines = lines[1:]
    if len(lines) == 1 and not re.search(r"\b\d|#", lines[0]):
        lines = [name.strip() for name in re.split("[,;]", lines[0]) if name.strip()]
    rows = [_row_of_line(line) for line in lines]
    coded = [row for row in rows if row.value is not None or row.colour is not None]
    # In `type 1` and `type 2`, the numbers are part of the names.
    if len(coded) == len(rows) and (len({row.name for row in rows}) > 1 or len(rows) < 2):
        return rows
    has_colours = any(row.colour is not None for row in rows)
    are_distinct = len({row.name for row in coded}) == len(coded)
    if len(coded) < len(rows) and are_distinct and (has_colours or len(coded) > 0.6 * len(rows)):
        odd = next(row.name for row in rows if row not in coded)
        raise ValueError(f"the line {odd!r}, which has no value or colour like the others")
    widths = {len(re.split(r"[,;\t]", line.strip(",;\t"))) for line in lines}
    if len(lines) > 2 and len(widths) == 1 and min(widths) > 1:
        raise ValueError(f"columns under the unknown headings {lines[0][:60]!r}")
    return [ClassRow(line.rstrip(",;").strip('"')) for line in _only_names(path, text, lines)]


def _only_names(path: str, text: str, lines: list[str]) -> list[str]:
    """Drops a heading. Raises for a line that may be a name or not, since it shifts the rest."""
    unclear, is_above = [], True
    for line in filter(None, map(str.strip, text.split("\n"))):
        if not line.startswith("#"):
            is_above = False
        elif not (is_above and re.match(r"#+(\s|$)", line)):
            unclear.append(line)
    if len(lines) > 1 and (texts.heading(lines[0]) in _HEADINGS or lines[0].endswith(":")):
        lines = lines[1:]
    elif len(lines) > 1 and texts.heading(lines[0]) in _NAME:
        unclear.append(lines[0])
    if unclear and lines:
        raise UnclearLineError(
            path,
            f"expected a class name on each line, found {unclear[0]!r}, which may as well be a "
            "heading or a comment. Remove that line or, if it is a class, start every line with "
            "its number.",
        )
    return lines


def _row_of_line(line: str) -> ClassRow:
    match = _LINE.fullmatch(_DASH.sub(": ", line.replace('"', "")))
    if not match:
        return ClassRow(line)
    before, after = (re.findall(r"#\w+|-?\d+", match[part] or "") for part in ("before", "after"))
    name, rest = match["name"], match.string[match.end("name") :]
    if before and len(after) == 1 and not after[0].startswith("#"):
        name, after = match.string[match.start("name") :].strip('",; '), []
    elif not before and len(after) in (2, 4) and re.match(r" \d+[,;:\t]", rest):
        name = f"{name} {after.pop(0)}"
    numbers = before + after
    # 3D Slicer adds an opacity to the colour, and ITK-SNAP two flags after that.
    value = numbers.pop(0) if len(numbers) in (1, 2, 4, 5, 7) and numbers[0][0] != "#" else None
    colour = parse_colour(",".join(numbers[:3]))
    if colour is None and len(numbers) == 3:
        raise ValueError(f"{line!r}, whose colour is not three numbers up to 255")
    return ClassRow(name, None if value is None else int(value), colour)
