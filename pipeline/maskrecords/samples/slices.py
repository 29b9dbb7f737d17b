"""The keys of a volume's slices, which are stored as the records of one sample."""

import re

SLICE_ENDING = r"@z\d{4,}(@\d+_\d+)?"
_SLICE = re.compile(f"(.*){SLICE_ENDING}", re.DOTALL)


def slice_key(key: str, index: int) -> str:
    return f"{key}@z{index:04}"


def volume_of(key: str) -> str | None:
    """Returns the key of the volume that a slice, or a tile of a slice, was cut from."""
    return parse_slice_key(key)[0] or None


def parse_slice_key(key: str) -> tuple[str, str]:
    """Returns a slice's volume and the suffix of its tile. Both are empty for any other key."""
    match = _SLICE.fullmatch(key) if "@z" in key else None
    return (match[1], match[2] or "") if match else ("", "")
