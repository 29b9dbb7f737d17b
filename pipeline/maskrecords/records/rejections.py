"""The list of a version's rejected inputs, as a file with one JSON object on each line."""

import pydantic

from maskrecords import storage
from maskrecords.errors import Rejection

Rejections = dict[Rejection, str | None]
"""Each rejection, with a fingerprint if the same input is sure to fail and need not be reread."""


class Line(pydantic.BaseModel, frozen=True):
    """How one item of `Rejections` is stored."""

    path: str
    reason: str
    key: str
    fingerprint: str | None = None


def to_lines(rejections: Rejections) -> bytes:
    lines = (Line(**one._asdict(), fingerprint=known) for one, known in rejections.items())
    return "".join(line.model_dump_json(exclude_none=True) + "\n" for line in lines).encode()


def read_lines(path: str) -> list[Line]:
    """Raises `ValueError` for a damaged file."""
    return [Line.model_validate_json(line) for line in storage.read_bytes(path).splitlines()]
