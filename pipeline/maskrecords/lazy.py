"""Package exports that load on first use, since TensorFlow and Beam take seconds to import."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from maskrecords.extras import can_import_own, import_own


def lazy_exports(
    package: str, names: Mapping[str, Sequence[str]], submodules: Sequence[str] = ()
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """Returns `__all__`, `__getattr__` and `__dir__` for a package.

    `names` lists what each of its modules exports, and `submodules` are exported themselves.
    """
    homes = {name: module for module, exported in names.items() for name in exported}
    public = sorted([*homes, *submodules])

    def load(name: str) -> Any:
        if name in submodules:
            return import_own(f"{package}.{name}", f"{package}.{name}")
        if name in homes:
            return getattr(import_own(f"{package}.{homes[name]}", f"{package}.{name}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def usable() -> list[str]:
        """`help` loads all of these, so it leaves out what the light install lacks."""
        return [name for name in public if can_import_own(f"{package}.{homes.get(name, name)}")]

    return public, load, usable
