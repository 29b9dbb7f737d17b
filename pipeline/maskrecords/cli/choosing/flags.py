"""The flags by which the commands that read a data set choose from it."""

from collections.abc import Callable
from typing import Any

import click

from maskrecords.cli.choosing.classes import new_names
from maskrecords.cli.choosing.key_files import KeyFile
from maskrecords.cli.flags import given
from maskrecords.errors import UsageError
from maskrecords.records.dataset import open_dataset

_BALANCED = "balanced"
_NAMES = ("split", "keys", "keep", "map", "fold", "sampling")

_Command = Callable[..., Any]

_FLAGS = (
    click.option(
        "--keys",
        multiple=True,
        metavar="FILE",
        help="Read only these samples: a key on each line, or a CSV file with a column `key`.",
    ),
    click.option(
        "--keep",
        multiple=True,
        metavar="CLASS",
        help="Keep only this class or label, by its name after --map. May be repeated.",
    ),
    click.option(
        "--map",
        multiple=True,
        metavar="OLD=NEW",
        help="Rename a class or a label. Those with one new name are merged, and OLD= drops one. "
        "May be repeated.",
    ),
)
_FOLD = click.option(
    "--fold", type=int, metavar="K", help="Read this fold as eval, and the others as train."
)
_SAMPLING = click.option(
    "--sampling",
    metavar="balanced|COLUMN",
    help="Draw every class equally often, or each sample by its weight in this column of --keys.",
)


def choice_flags(
    split_help: str, *, fold: bool = True, sampling: bool = False
) -> Callable[[_Command], _Command]:
    """Adds the flags that `pop_choice` reads."""
    split = click.option("--split", multiple=True, metavar="NAME,...", help=split_help)
    decorators = [split, *_FLAGS]
    decorators += [flag for flag, is_taken in ((_FOLD, fold), (_SAMPLING, sampling)) if is_taken]

    def decorate(function: _Command) -> _Command:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def pop_choice(out: str, version: int | None, flags: dict[str, Any]) -> dict[str, Any]:
    """Removes those flags from a command's, and returns the keywords that they stand for."""
    choice = given({name: flags.pop(name, None) for name in _NAMES})
    keep, renames = choice.pop("keep", ()), choice.pop("map", ())
    sampling = choice.get("sampling", _BALANCED)
    if keep or renames:
        choice["classes"] = new_names(open_dataset(out, version).manifest, keep, renames)
    if "keys" in choice:
        path, *others = choice["keys"]
        if others:
            raise UsageError(f"--keys: expected one file, found {others[0]} too. Join them.")
        file = KeyFile(path, open_dataset(out, version))
        choice["keys"] = file.keys
        if sampling != _BALANCED:
            choice["sampling"] = file.weights(sampling)
    elif sampling != _BALANCED:
        raise UsageError(
            f"--sampling: expected {_BALANCED} or a column of the table in --keys, found "
            f"{sampling!r} and no --keys. Give a CSV file with the columns key and weight, as in "
            "--keys weights.csv --sampling weight."
        )
    return choice
