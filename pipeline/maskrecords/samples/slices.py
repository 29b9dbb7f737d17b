"""The keys of a volume's slices, which are stored as the records of one sample."""

import re

_SLICE = re.compile(r"(.*)@z\d{4,}(@\d+_\d+)?", re.DOTALL)


def slice_key(key: str, index: int) -> str:
    return f"{key}@z{index:04}"


def volume_of(key: str) -> str | None:
    """Returns the key of the volume that a slice, or a tile of a slice, was cut from."""
    match = _SLICE.fullmatch(key) if "@z" in key else None
    return match[1] if match else None
