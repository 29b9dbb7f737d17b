"""The `maskrecords` command. Each subcommand is one file that parses, calls and prints."""

import atexit
import gc
import importlib

import click

from maskrecords.cli.running import run_command

_COMMANDS = (
    "build",
    "update",
    "merge",
    "head",
    "train",
    "evaluate",
    "suspects",
    "predict",
    "verify",
    "prune",
    "report",
    "check",
    "show",
    "export",
)


class _Commands(click.Group):
    """Imports only the subcommand that is asked for, and lists them in the order of use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return importlib.import_module(f"maskrecords.cli.{cmd_name}").command


@click.group(cls=_Commands)
@click.version_option(package_name="maskrecords")
def group() -> None:
    """Turn folders of images and masks into sparse TFRecords, and train a model on them.

    \b
    Example:
      maskrecords build photos/ records/ --size 256
      maskrecords train records/ model/
    """


def main() -> None:
    # Python's exit would otherwise search a large scan's objects for cycles, several times over.
    atexit.register(gc.freeze)
    run_command(group)
