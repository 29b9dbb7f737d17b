"""`maskrecords build`."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

import click

from maskrecords.building.driver import build
from maskrecords.building.options import BuildOptions
from maskrecords.cli.build_summary import summary
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result
from maskrecords.errors import UsageError

TAKES_BEAM_OPTIONS = {"ignore_unknown_options": True}


def build_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds what `build` and `update` both take after their paths."""
    decorators: list[Callable[..., Any]] = [
        click.argument("beam_args", nargs=-1, type=click.UNPROCESSED, metavar="[BEAM OPTIONS]"),
        flags_of(BuildOptions),
        click.option("--config", metavar="FILE", help="A YAML file of options. Flags override it."),
        click.option(
            "--dry-run",
            is_flag=True,
            help="Show what SRC holds, what was decided and whether the build would fail.",
        ),
        output_options,
    ]
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def prepare(paths: Mapping[str, str], options: Mapping[str, Any]) -> None:
    for path in paths.values():
        if path.startswith("--"):
            raise UsageError(
                f"Expected {' and '.join(paths)}, found the unknown option {path!r}. Beam's "
                "options go last; --help lists the others."
            )
    if options["workers"] == "0" and not options["dry_run"]:
        # Without workers, TensorFlow loads in this process, so its logs must be hidden here.
        with loading_tensorflow():
            importlib.import_module("tensorflow")


@click.command(context_settings=TAKES_BEAM_OPTIONS)
@click.argument("src")
@click.argument("out")
@build_flags
@click.option(
    "--save-config", metavar="FILE", help="Write the options and decisions, for --config."
)
def command(src: str, out: str, as_json: bool, **options: Any) -> None:
    """Build or update the data set in OUT from the images in SRC.

    A later run decodes only what has changed. Beam's own options, such as --runner, go after SRC
    and OUT.

    \b
    Examples:
      maskrecords build photos/ records/ --size 256
      maskrecords build coco/annotations/train.json records/ --images coco/train --dry-run
    """
    prepare({"SRC": src, "OUT": out}, options)
    result = build(src, out, **given(options))
    print_result(summary(result, out), result, as_json)
