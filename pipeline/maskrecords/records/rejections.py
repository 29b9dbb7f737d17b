"""The list of a version's rejected inputs, as a file with one JSON object on each line."""

from collections.abc import Iterable

import pydantic

from maskrecords import storage


class StoredRejection(pydantic.BaseModel, frozen=True):
    """A rejection, with a fingerprint if the same input is sure to fail and need not be reread."""

    path: str
    reason: str
    key: str
    fingerprint: str | None = None


def to_lines(rejections: Iterable[StoredRejection]) -> bytes:
    return "".join(one.model_dump_json(exclude_none=True) + "\n" for one in rejections).encode()


def read_lines(path: str) -> list[StoredRejection]:
    """Raises `ValueError` for a damaged file."""
    return list(map(StoredRejection.model_validate_json, storage.read_bytes(path).splitlines()))
