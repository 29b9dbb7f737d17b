"""Text files that people write: plain text, JSON, YAML and tables."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree

from maskrecords.errors import SampleError

_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE_A_HEADER = 20
_LONGEST_CELL = 2**31 - 1
_MOST_YAML_VALUES = 1_000_000


def decode(path: str, data: bytes) -> str:
    """Returns a file's text, with every kind of line ending made a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise not_utf8(path, error) from None


def not_utf8(path: str, error: UnicodeDecodeError) -> SampleError:
    return SampleError(
        path,
        f"expected UTF-8 text, found the byte {error.object[error.start]:#04x} of another "
        "encoding. Save the file as UTF-8.",
    )


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    return filled_lines(text.split("\n"))


def filled_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields the lines that are neither blank nor comments, stripped, with their numbers."""
    for number, line in enumerate(lines, 1):
        if (line := line.strip()) and not re.match(r"#(?![0-9a-fA-F]{6}\b)", line):
            yield number, line


def parse_json(path: str, data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        reason = f"expected JSON in UTF-8, found a fault ({error}). Mend it, or export it again."
        raise SampleError(path, reason) from None


def parse_xml(path: str, data: bytes) -> Element:
    """Refuses entities, by which a small file could expand to gigabytes or read another."""
    try:
        return defusedxml.ElementTree.fromstring(data)
    except (ParseError, ValueError, LookupError) as error:
        reason = f"expected XML without entities, found a fault ({error}). Export it again."
        raise SampleError(path, reason) from None


def parse_yaml(path: str, data: bytes, *, unique_keys: bool = False) -> Any:
    """Every scalar stays text, so that classes called `no` or `007` keep their names.

    Without `unique_keys`, the last of a repeated key counts, as it does for other tools.
    """
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            mapping, seen = super().construct_mapping(node, deep), set()
            for key, _ in node.value if unique_keys else ():
                if key.value in seen:
                    found = f"found {key.value!r} again on line {key.start_mark.line + 1}"
                    raise SampleError(path, f"expected each name once, {found}. Join the two.")
                seen.add(key.value)
            return mapping

    try:
        document = yaml.load(data, Loader)
        if _count_values(document, {}) > _MOST_YAML_VALUES:
            raise SampleError(
                path,
                f"expected at most {_MOST_YAML_VALUES:,} values, found more once its aliases are "
                "expanded. Write the values out in place of the aliases.",
            )
        return document
    except (yaml.YAMLError, RecursionError) as error:
        fault = " ".join(str(error).split())
        reason = f"expected YAML in UTF-8, found a fault ({fault}). Mend it."
        raise SampleError(path, reason) from None


def _count_values(value: Any, counted: dict[int, int]) -> int:
    """Counts what aliases repeat as often as it occurs, but goes through it only once."""
    if not isinstance(value, list | dict):
        return 1
    if id(value) not in counted:
        parts = value.values() if isinstance(value, dict) else value
        counted[id(value)] = 1 + sum(_count_values(part, counted) for part in parts)
    return counted[id(value)]


def as_text(value: Any) -> str:
    """Gives 7, 7.0 and "7" one spelling. pandas makes floats of a column that has a gap."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def heading(cell: object) -> str:
    """Returns what `Image ID`, `image_id` and `ImageId` have in common."""
    return re.sub(r"[\W_]", "", str(cell)).casefold()


def headings(text: str) -> tuple[str, ...]:
    """Returns the names that a column may have, best first."""
    return tuple(text.split())


class Table(NamedTuple):
    """The stripped cells of a table.

    `rows` holds each row that is not blank, with its line number. None is shorter than the header.
    """

    path: str
    header: Sequence[str]
    rows: Sequence[tuple[int, Sequence[str]]]
    separator: str = ","


def column(header: Sequence[str], wanted: Sequence[str]) -> int | None:
    """Returns the place of the first of `wanted` that a header has."""
    found = [heading(cell) for cell in header]
    return next((found.index(name) for name in wanted if name in found), None)


def _rows(
    path: str, lines: Iterable[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows of a table's lines, which start below `skipped` lines of its file."""
    spanned: list[str] = []
    has_ended = False

    def watched() -> Iterator[str]:
        nonlocal has_ended
        for line in lines:
            spanned.append(line)
            yield line
        has_ended = True

    # One cell may hold all the run lengths of a large mask.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=separator != "\t")
    width = 0
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            width, last = width or len(cells), skipped + reader.line_num
            filled = [line for line in spanned if line.strip()]
            # The reader asks for a line beyond a row's last only if a quotation is still open.
            if len(filled) > 1 and (
                has_ended or all(line.count(separator) >= width - 1 for line in filled)
            ):
                raise SampleError(
                    path,
                    f"expected a row on each line, found a quotation mark on line "
                    f"{last - len(spanned) + 1} that joins the lines up to {last} "
                    "into one. Close it on its own line, or remove it.",
                )
            yield last, cells
        spanned.clear()


def find_header(text: str, is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Returns the line, from 0, and the separator of the first line that `is_header` accepts."""
    lines = itertools.islice(io.StringIO(text[: 1 << 20]), _MOST_LINES_ABOVE_A_HEADER)
    for number, line in enumerate(lines):
        if not re.search(r"[^\W\d]", line):
            continue
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line[:10_000]], delimiter=separator), [])
            if is_header([cell.strip() for cell in cells]):
                return number, separator
    return None


def parse_table(path: str, text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """Reads the table below the line that `is_header` accepts, whatever stands above that."""
    if not (found := find_header(text, is_header)):
        return None
    header, rows = stream_table(path, io.StringIO(text), *found)
    return Table(path, header, list(rows), found[1])


def stream_table(
    path: str, lines: Iterable[str], skipped: int, separator: str
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """Returns the header that stands below `skipped` lines, and the rows as they are read."""
    rows = _rows(path, itertools.islice(lines, skipped, None), separator, skipped)
    header = next(rows)[1]
    padding = [""] * len(header)
    return header, (
        (line, cells + padding[len(cells) :]) for line, cells in rows if cells != header
    )
