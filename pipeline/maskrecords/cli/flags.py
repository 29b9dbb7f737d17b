"""Turns a class of options into flags, so that a keyword and its flag cannot drift apart."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from maskrecords.options import Options, flag

_Function = TypeVar("_Function", bound=Callable[..., Any])


def flags_of(
    options: type[Options], omit: Collection[str] = ()
) -> Callable[[_Function], _Function]:
    """Adds a flag for each option that has help text. Values stay text, which pydantic parses."""

    def decorate(function: _Function) -> _Function:
        limits_last = sorted(options.model_fields.items(), key=lambda f: f[0].startswith("max_"))
        for name, field in reversed(limits_last):
            if field.description and name not in omit:
                function = _flag_for(name, field)(function)
        return function

    return decorate


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the flags that the user gave; the options class has the defaults of the others."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def _flag_for(name: str, field: FieldInfo) -> Callable[[_Function], _Function]:
    if field.annotation in (bool, bool | None):
        # One whose default is None is kept by an update, and so needs a way to be turned off.
        spelling = flag(name) if field.default is False else f"{flag(name)}/{flag('no_' + name)}"
        return click.option(spelling, name, is_flag=True, default=None, help=field.description)
    has_default = isinstance(field.default, str | int | float)
    text = f"{field.description}  [default: {field.default}]" if has_default else field.description
    kinds = (field.annotation, *get_args(field.annotation))
    for kind in kinds:
        if get_origin(kind) is Literal:
            return click.option(flag(name), name, type=click.Choice(get_args(kind)), help=text)
    metavar = field.title or ("N" if int in kinds else "X" if float in kinds else "TEXT")
    is_repeated = get_origin(field.annotation) is tuple
    return click.option(flag(name), name, metavar=metavar, multiple=is_repeated, help=text)
