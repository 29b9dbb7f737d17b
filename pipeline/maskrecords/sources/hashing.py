"""Writes entries as text, whose hash tells whether a sample has changed since it was stored.

The text is part of the stored format: if it changes, every data set is decoded again. It looks
like `repr` because format 1 hashed that, but it names our own classes and their fields only as
`stored_as` declares them, and it never shortens or rounds a value.
"""

import dataclasses
import datetime
import decimal
import enum
import fractions
import hashlib
import pathlib
import types
import uuid
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from maskrecords.storage.local import File

_Class = TypeVar("_Class", bound=type)
_STORED_FORMS: dict[type, tuple[str, dict[str, str]]] = {}
_PLAIN_TYPES = {type(None), bool, int, float, complex, str, bytes, bytearray, range, slice}
_TYPES_WITH_EXACT_REPR = (
    enum.Enum,
    pathlib.PurePath,
    np.generic,
    decimal.Decimal,
    fractions.Fraction,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    uuid.UUID,
)
# NumPy's `repr` leaves out the middle of a longer array.
_MOST_PRINTED_VALUES = 1000


def digest(text: str, length: int) -> str:
    """Returns the first `length` hexadecimal digits of the text's SHA-256."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def stored_as(name: str, fields: str) -> Callable[[_Class], _Class]:
    """Fixes the name and the fields, with spaces between them, that a class is hashed by.

    A field that has been renamed since its release is given as `stored_name=present_name`.
    """

    def register(kind: _Class) -> _Class:
        spellings = [field.split("=") for field in fields.split()]
        _STORED_FORMS[kind] = name, {both[-1]: both[0] for both in spellings}
        return kind

    return register


def serialize(value: Any, parents: tuple[int, ...] = ()) -> str:
    """Returns text that is the same in every process, and differs if any part of the value does.

    `parents` holds the ids of the objects that contain the value, so that a cycle ends.
    """
    kind = type(value)
    if kind is File:
        return f"File(path={value.path!r}, size={value.size!r}, stamp={value.stamp!r})"
    if kind in _PLAIN_TYPES:
        return repr(value)
    if kind is tuple:
        parts = [serialize(part, parents) for part in value]
        return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"
    if kind in _STORED_FORMS:
        return _record(value, *_STORED_FORMS[kind], parents)
    if id(value) in parents:
        return "..."
    return _serialize_other(value, (*parents, id(value)))


def _record(value: Any, name: str, fields: dict[str, str], parents: tuple[int, ...]) -> str:
    parts = [f"{fields[field]}={serialize(getattr(value, field), parents)}" for field in fields]
    return f"{name}({', '.join(parts)})"


def _serialize_other(value: Any, parents: tuple[int, ...]) -> str:
    """Handles what a user's own annotation may be, or may hold."""

    def text(part: Any) -> str:
        return serialize(part, parents)

    kind = type(value)
    if kind is list:
        return f"[{', '.join(map(text, value))}]"
    if kind is dict:
        return "{" + ", ".join(f"{text(key)}: {text(part)}" for key, part in value.items()) + "}"
    if kind in (set, frozenset):
        return "{" + ", ".join(sorted(map(text, value))) + "}"
    if kind is np.ndarray:
        return _array(value)
    if isinstance(value, _TYPES_WITH_EXACT_REPR):
        return repr(value)
    if isinstance(value, type | types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__name__ + text((value.__defaults__, captured))
    if _is_annotation_with_own_repr(value):
        with np.printoptions(override_repr=_array):
            return repr(value)
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind) if field.repr or field.compare]
        return _record(value, kind.__qualname__, {name: name for name in fields}, parents)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _record(value, kind.__name__, {name: name for name in value._fields}, parents)
    # Anything else, such as a DataFrame, is written as the parts that pickle would save.
    pickled = value.__reduce_ex__(4)
    return text(pickled if isinstance(pickled, str) else [*map(_unrolled, pickled)])


def _unrolled(part: Any) -> Any:
    return list(part) if isinstance(part, Iterator) else part


def _is_annotation_with_own_repr(value: Any) -> bool:
    """An annotation's author may write `__repr__` in order to say what counts as a change."""
    method = type(value).__repr__
    is_generated = (
        hasattr(method, "__wrapped__") or getattr(method, "__module__", "") == "collections"
    )
    is_written = method is not object.__repr__ and not is_generated
    return is_written and (hasattr(value, "draw") or hasattr(value, "extract"))


def _array(array: np.ndarray) -> str:
    if array.dtype.hasobject:
        return f"array({serialize(array.tolist())}, dtype=object)"
    if array.size > _MOST_PRINTED_VALUES:
        return f"array({array.dtype}, {array.shape}, {hashlib.sha256(array.tobytes()).hexdigest()})"
    with np.printoptions(
        floatmode="unique", threshold=_MOST_PRINTED_VALUES, linewidth=75, suppress=False, sign="-"
    ):
        return np.array_repr(array)
