"""Reads a JSON object a member at a time, and its long arrays an item at a time.

The values are parsed by the standard library, so they are just those that `json.loads` gives.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, TextIO

_BLOCK = 1 << 20
_SPACE = re.compile(r"[ \t\r\n]*")
_LONGEST_VALUE = 1 << 29


class Value(NamedTuple):
    """A member of the object, or one item of a member that is an array, and its JSON text."""

    name: str
    value: Any
    text: str
    is_item: bool = False


class _Reader:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._text, self._at = stream, "", 0
        self._decode = json.JSONDecoder().raw_decode

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        more = self._stream.read(max(_BLOCK, len(rest))) if len(rest) < _LONGEST_VALUE else ""
        self._text, self._at = rest + more, 0
        return bool(more)

    def peek(self) -> str:
        """Returns the next character that is no space, or none at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, allowed: str) -> str:
        if not (found := self.peek()) or found not in allowed:
            raise ValueError(f"expected one of {allowed!r}, found {found or 'the end'!r}")
        self._at += 1
        return found

    def value(self) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError:
                if self._read_more():
                    continue
                raise
            start, length = self._at, end - self._at
            # A number may go on in the next block, even after what looks like its end: `1.5e+`.
            if end + 2 >= len(self._text):
                if self._read_more():
                    continue
                start = 0
            self._at = start + length
            return value, self._text[start : self._at]

    def until(self, end: str) -> Iterator[None]:
        """Yields before each of the things, with commas between, that stand before `end`."""
        if self.peek() == end:
            self.take(end)
            return
        yield
        while self.take(f",{end}") == ",":
            yield


def read_members(stream: TextIO, arrays: Collection[str]) -> Iterator[Value]:
    """Yields each member. One of `arrays` comes as an empty list, and then item by item.

    Raises:
        ValueError: The text is not one JSON object.
    """
    reader = _Reader(stream)
    reader.take("{")
    for _ in reader.until("}"):
        if not isinstance(name := reader.value()[0], str):
            raise ValueError(f"expected a name, found {name!r}")
        reader.take(":")
        if name in arrays and reader.peek() == "[":
            reader.take("[")
            yield Value(name, [], "[]")
            for _ in reader.until("]"):
                yield Value(name, *reader.value(), is_item=True)
        else:
            yield Value(name, *reader.value())
    if reader.peek():
        raise ValueError("expected nothing after the object")
