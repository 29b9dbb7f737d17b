"""Reads a document that speaks of many samples as a stream, and gives each record its bundle."""

import contextlib
import io
import json
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, TextIO

from maskrecords import storage
from maskrecords.errors import SampleError
from maskrecords.sources.lister import IndivisibleError
from maskrecords.sources.parts.claims import COMMON, Claims
from maskrecords.sources.parts.part import Header, Piece, Record
from maskrecords.storage.local import File


class Cut(NamedTuple):
    """One record of a document. The look gets one of each `kind`."""

    bundle: int
    content: Any
    kind: str = ""


Cuts = Generator[Cut, None, Any]
"""A document's records. It returns their header, and raises `ValueError` on a fault."""


@contextlib.contextmanager
def open_text(location: str, encoding: str = "utf-8-sig") -> Iterator[TextIO]:
    with storage.open_file(location) as file:
        yield io.TextIOWrapper(io.BufferedReader(file), encoding)  # type: ignore[type-var]


def pieces_of(file: File, cuts: Cuts, claims: Claims) -> Iterator[Piece]:
    """Yields a document's records, and then its header once for each part that got any."""
    bundles: dict[int, int] = {}
    number = 0
    try:
        while True:
            bundle, content, kind = next(cuts)
            bundles[claims.part_of(bundle)] = bundle
            yield bundle, Record(file.path, number := number + 1, kind, content)
    except StopIteration as end:
        header = Header(file, end.value)
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        # Their positions count from the last block that was read, so they would mislead.
        raise IndivisibleError(f"{file.path} has a fault in its text") from error
    except (ValueError, OSError, RecursionError, SampleError) as error:
        raise IndivisibleError(f"{file.path} could not be read as a stream ({error})") from error
    if not bundles:
        yield COMMON, Record(file.path, 0, "", None)
    for bundle in bundles.values() or [COMMON]:
        yield bundle, header
