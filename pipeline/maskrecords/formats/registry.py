"""Finds the layouts that this package defines, so that a new one needs no entry in any list."""

import functools
import importlib
import inspect
import pkgutil

from maskrecords import formats
from maskrecords.sources.layout import Layout


@functools.cache
def registered_layouts() -> dict[str, type[Layout]]:
    """Returns every subclass of `Layout` in this package that sets a `name`, highest rank first."""
    found: dict[str, type[Layout]] = {}
    for module in pkgutil.walk_packages(formats.__path__, f"{formats.__name__}."):
        for _, kind in inspect.getmembers(importlib.import_module(module.name), inspect.isclass):
            if not issubclass(kind, Layout) or kind.__module__ != module.name:
                continue
            if "name" in kind.__dict__ and found.setdefault(kind.name, kind) is not kind:
                raise TypeError(f"{kind} and {found[kind.name]} are both named {kind.name!r}.")
    kinds = sorted(found.values(), key=lambda kind: (-kind.rank, -len(kind.refines), kind.name))
    return {kind.name: kind for kind in kinds}


def is_built_in(layout: object) -> bool:
    """Whether a value of `--layout` leaves the reading to this package."""
    return layout is None or (isinstance(layout, str) and ":" not in layout)
