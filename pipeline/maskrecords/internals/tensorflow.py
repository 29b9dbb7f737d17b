"""The private part of TensorFlow: the traces of a function that was loaded from a SavedModel."""

from typing import Any


def first_trace(function: Any) -> Any:
    """Returns the concrete function behind a loaded one, which may be concrete already."""
    return getattr(function, "concrete_functions", [function])[0]
