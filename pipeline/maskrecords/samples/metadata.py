"""The values that a sample's metadata can hold, which are those of JSON."""

import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def cleaned(metadata: Mapping[Any, Any] | None) -> dict[str, Any]:
    """Returns the fields that have a value. None, NaN and empty text are missing."""
    fields = ((_text(name), _plain(value)) for name, value in (metadata or {}).items())
    return {name: value for name, value in fields if value is not None and value != ""}


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _text(value)
    if kind is int or kind is bool or value is None:
        return value
    if isinstance(value, float | np.floating):
        # Its text is the shortest that tells a float32 apart, so 0.1 stays 0.1.
        return None if math.isnan(value) else value if kind is float else float(str(value))
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, np.ndarray):
        return list(map(_plain, value)) if value.ndim else _plain(value[()])
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, Mapping):
        return {_text(name): _plain(part) for name, part in value.items()}
    if kind.__name__ in ("NAType", "NaTType"):  # These are pandas' own missing values.
        return None
    return value.isoformat() if isinstance(value, datetime.date) else _text(value)


def _text(value: Any) -> str:
    """Spells out half of a surrogate pair, which JSON can hold and UTF-8 cannot."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
