"""Text for messages, and ways to compare and hash text that give one result on every system."""

import collections
import csv
import dataclasses
import hashlib
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

_TOKENS_AT_ONCE = 10_000
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
# An underscore stands for a space, except in numbers such as `1_11` and `11_1`.
_SPACING = re.compile(r"[\s\u200b\ufeff]|(?<!\d)_|_(?!\d)")


def listed(items: Iterable[object], most: int = 5, total: int | None = None) -> str:
    """Returns the first few items, for a message. `total` counts those that are not given too."""
    remaining = iter(items)
    shown = ", ".join(map(str, itertools.islice(remaining, most)))
    more = sum(1 for _ in remaining) if total is None else max(total - most, 0)
    return f"{shown} and {more:,} more" if more else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def json_pieces(value: Any) -> Iterator[str]:
    """Yields the JSON of a value that may hold dataclasses, without making a copy of it whole."""
    tokens = json.JSONEncoder(allow_nan=False, default=_fields_of).iterencode(value)
    while piece := "".join(itertools.islice(tokens, _TOKENS_AT_ONCE)):
        yield piece


def _fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    """Returns a table. Text that a spreadsheet would run as a formula gets a `'` before it."""
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(
        (
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell
            for cell in row
        )
        for row in rows
    )
    return file.getvalue().encode(errors="backslashreplace")


def printable(text: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def fold(name: str) -> str:
    """Returns a form of a name that ignores its case and how its accents are encoded."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def spellings(names: Iterable[str]) -> list[list[str]]:
    """Returns the sets of names that differ only by case or spacing."""
    alike = collections.defaultdict(list)
    for name in names:
        alike[_SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())].append(name)
    return [same for same in alike.values() if len(same) > 1]


def stable_fraction(text: str, purpose: str) -> float:
    """Maps text evenly to [0, 1), the same everywhere, and independently for each purpose."""
    digest = hashlib.sha256(f"{purpose}:{text}".encode()).digest()
    return (int.from_bytes(digest[:8]) >> 11) / 2**53
