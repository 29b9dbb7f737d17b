"""The base of every set of options: frozen, checked on creation, and the source of the flags."""

import difflib
import importlib
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

from maskrecords.errors import UsageError


def flag(name: str) -> str:
    """Returns the command-line spelling of an option's keyword."""
    return "--" + name.replace("_", "-")


def if_set(stored: Any) -> Any:
    """Returns an option's value from a manifest, or None for each way to say that it is off."""
    return None if stored == [] or stored is False else stored


PathKind = Literal["file", "folder", "table", "glob", "reference"]
"""A table is a file that may lie in SRC. So may a glob, which can be a plain folder too.

A reference is `module:name` or `file.py:name`.
"""


def option(
    default: Any, text: str, metavar: str | None = None, path: PathKind | None = None, **bounds: Any
) -> Any:
    """Declares an option with its help text, its placeholder in `--help` and pydantic's bounds.

    `path` says what the value names if it is a path, which a config file may give from its folder.
    """
    return pydantic.Field(
        default, description=text, title=metavar, json_schema_extra={"path": path}, **bounds
    )


class Options(pydantic.BaseModel):
    """Options that raise `UsageError` before any file is read."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    RIVALS: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Pairs of options of which only one may be given."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise UsageError("\n".join(map(self._describe, error.errors()))) from None

    @pydantic.model_validator(mode="after")
    def _check_rivals(self) -> Self:
        for one, other in self.RIVALS:
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise ValueError(
                    f"Expected {self.spell(one)} or {self.spell(other)}, found both. Leave one out."
                )
        return self

    @classmethod
    def not_overridden(cls, values: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns those of a file's or a manifest's options that hold beside the ones given now."""
        dropped = {*given, *cls.ruled_out_by(given)}
        return {name: value for name, value in values.items() if name not in dropped}

    @classmethod
    def ruled_out_by(cls, given: Mapping[str, Any]) -> set[str]:
        """Returns the options that cannot go with these."""
        pairs = (*cls.RIVALS, *map(reversed, cls.RIVALS))
        return {other for one, other in pairs if given.get(one) is not None}

    @classmethod
    def taken_from(cls, values: Mapping[str, Any]) -> Self:
        """Picks these options out of a larger set."""
        return cls(**{name: values[name] for name in cls.model_fields})

    @classmethod
    def path_kinds(cls) -> dict[str, Any]:
        """Returns the `PathKind` of each option that may hold a path."""
        extras = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return {n: e["path"] for n, e in extras.items() if isinstance(e, dict) and e["path"]}

    @classmethod
    def spell(cls, name: str, value: Any = None) -> str:
        """Returns an option, with a value if one is given, the way that the user writes it."""
        return flag(name) if value is None else f"{flag(name)} {value}"

    @classmethod
    def _describe(cls, problem: Any) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return message
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            advice = f"Did you mean {close[0]}?" if close else "See --help for the options."
            return f"There is no option named {name!r}. {advice}"
        if problem["type"] == "missing":
            return f"{cls.spell(name)} is required."
        expected = message.replace("Input should be", "expected", 1)
        return f"{cls.spell(name)}: {expected}, found {problem['input']!r}."


class KeywordOptions(Options):
    """Options that only Python takes, so that their messages name keywords and not flags."""

    def __init__(self, **values: Any) -> None:
        names = list(type(self).model_fields)
        if unknown := [name for name in values if name not in names]:
            raise UsageError(f"Expected some of {names}, found {unknown[0]!r}.")
        super().__init__(**values)

    @classmethod
    def spell(cls, name: str, value: Any = None) -> str:
        return name if value is None else f"{name}={value!r}"


def _path_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


PathText = Annotated[str, pydantic.BeforeValidator(_path_text)]
"""A path or URL, given as text or as a `pathlib.Path`."""


def _as_texts(given: Any) -> Any:
    return (given,) if isinstance(given, str) else given


Texts = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_texts)]
"""One text or several, for keys and globs, which may hold commas."""


def load_callable(reference: str | Callable[..., Any], name: str) -> Callable[..., Any]:
    """Loads `module:attribute` or `file.py:attribute`, which the option `name` gave.

    The current folder is searched for the module too. A callable is returned as it is.
    """
    if callable(reference):
        return reference
    module, _, attribute = reference.rpartition(":")
    if not module:
        expected = "module:name or file.py:name"
        raise UsageError(f"{flag(name)}: expected {expected}, found {reference!r}.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        is_file = module.endswith(".py")
        found = runpy.run_path(module) if is_file else vars(importlib.import_module(module))
    except (ImportError, OSError) as error:
        raise UsageError(
            f"{flag(name)}: cannot load {module!r}: {error}. Run from its folder, or install it."
        ) from error
    if not callable(found.get(attribute)):
        raise UsageError(f"{flag(name)}: {module!r} defines no function or class {attribute!r}.")
    return found[attribute]


def as_names(given: Any) -> tuple[str, ...]:
    """Reads one name, names with commas between them, or a collection of either."""
    texts = given if isinstance(given, list | tuple | set) else [given]
    return tuple(part.strip() for text in texts for part in str(text).split(","))
