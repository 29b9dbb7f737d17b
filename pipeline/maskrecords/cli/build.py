"""`maskrecords build`."""

import dataclasses
import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import click

from maskrecords import storage
from maskrecords.building.driver import build
from maskrecords.building.options import BuildOptions
from maskrecords.building.result import BuildResult
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import json_option, loading_tensorflow, print_json, verbose_option
from maskrecords.errors import UsageError
from maskrecords.records import paths

_SHOWN_LINES = 10
_SHOWN_NAMES = 12


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("src")
@click.argument("out")
@click.argument("beam_args", nargs=-1, type=click.UNPROCESSED, metavar="[BEAM OPTIONS]")
@flags_of(BuildOptions)
@click.option("--dry-run", is_flag=True, help="Show what SRC holds, and write nothing.")
@json_option
@verbose_option
def command(src: str, out: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Build or update the data set in OUT from the images in SRC.

    Run again, it decodes only what changed. Options that Beam knows, such as --runner, go to
    Beam; give them after SRC and OUT.

    \b
    Examples:
      maskrecords build photos/ records/ --size 256
      maskrecords build coco/annotations/train.json records/ --images coco/train --dry-run
    """
    for path in (src, out):
        if path.startswith("--"):
            raise UsageError(
                f"Expected SRC and OUT, found the unknown option {path!r}. Beam's options go after "
                "SRC and OUT; `maskrecords build --help` lists the others."
            )
    if options["workers"] == "0" and not dry_run:
        # With no helper process to hide it in, TensorFlow starts up here.
        with loading_tensorflow():
            importlib.import_module("tensorflow")
    result = build(src, out, dry_run=dry_run, **given(options))
    for line in _summary(result, out):
        click.echo(line, err=as_json)
    if as_json:
        print_json(dataclasses.asdict(result))


def _summary(result: BuildResult, out: str) -> Iterator[str]:
    if result.version is None:
        yield f"Dry run: nothing was written to {out}, and no mask was checked."
    else:
        state = "Published" if result.changed else "Nothing changed since"
        yield f"{state} version {result.version} of {out}"
    splits = ", ".join(f"{name} {count:,}" for name, count in result.splits.items())
    rows = {
        "samples": f"{result.samples:,} ({splits})",
        "instances": result.instances is not None and f"{result.instances:,}",
        "images": f"{result.channels} x {result.depth} bits a pixel",
        "classes": _names(result.classes),
        "labels": _names(result.labels),
        "decoded": result.version is not None and f"{result.decoded:,}",
        "removed": result.removed and f"{result.removed:,}",
        "rejected": f"{result.rejected:,}",
    }
    if result.rejected and result.version is not None:
        rows["rejected"] = f"{result.rejected:,}, listed in {storage.join(out, paths.REJECTED)}"
    yield from (f"  {name:<10} {value}" for name, value in rows.items() if value)
    yield from (f"  {name}: {count:,}" for name, count in result.tallies.items())
    yield from _first("Rejected", [f"{r['path']}: {r['reason']}" for r in result.rejections])
    yield from _first("Warning", result.warnings)
    yield from (f"Note: {note}" for note in result.notes)


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN_NAMES:,} more" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(names[:_SHOWN_NAMES]) + more


def _first(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield from (f"{heading}: {line}" for line in lines[:_SHOWN_LINES])
    if len(lines) > _SHOWN_LINES:
        yield f"{heading}: {len(lines) - _SHOWN_LINES:,} more, which --json lists."
