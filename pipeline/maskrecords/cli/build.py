"""`maskrecords build`."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import click

from maskrecords import storage
from maskrecords.building.driver import build
from maskrecords.building.options import BuildOptions
from maskrecords.building.result import BuildResult
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result
from maskrecords.errors import UsageError
from maskrecords.records import paths
from maskrecords.text import listed

_SHOWN_LINES = 10
_SHOWN_NAMES = 12


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("src")
@click.argument("out")
@click.argument("beam_args", nargs=-1, type=click.UNPROCESSED, metavar="[BEAM OPTIONS]")
@flags_of(BuildOptions)
@click.option("--dry-run", is_flag=True, help="Show what SRC holds, and write nothing.")
@output_options
def command(src: str, out: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Build or update the data set in OUT from the images in SRC.

    A later run decodes only what has changed. Beam's own options, such as --runner, go after SRC
    and OUT.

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
        # Without workers, TensorFlow loads in this process, so its logs must be hidden here.
        with loading_tensorflow():
            importlib.import_module("tensorflow")
    result = build(src, out, dry_run=dry_run, **given(options))
    print_result(_summary(result, out), result, as_json)


def _summary(result: BuildResult, out: str) -> Iterator[str]:
    if result.version is None:
        yield f"Dry run: nothing was written to {out}, and no mask was checked."
    else:
        state = "Published" if result.changed else "Nothing changed since"
        yield f"{state} version {result.version} of {out}"
    splits = ", ".join(f"{name} {count:,}" for name, count in result.splits.items())
    rows = {
        "samples": f"{result.samples:,} ({splits})",
        "instances": "" if result.instances is None else f"{result.instances:,}",
        "images": f"{result.channels} x {result.depth} bits a pixel",
        "classes": listed(result.classes, _SHOWN_NAMES),
        "labels": listed(result.labels, _SHOWN_NAMES),
        "decoded": "" if result.version is None else f"{result.decoded:,}",
        "removed": f"{result.removed:,}" if result.removed else "",
        "rejected": f"{result.rejected:,}",
    }
    if result.rejected and result.version is not None:
        rows["rejected"] = f"{result.rejected:,}, listed in {storage.join(out, paths.REJECTED)}"
    yield from (f"  {name:<10} {value}" for name, value in rows.items() if value)
    yield from (f"  {name}: {count:,}" for name, count in result.tallies.items())
    yield from _first("Rejected", [f"{r['path']}: {r['reason']}" for r in result.rejections])
    yield from _first("Warning", result.warnings)
    yield from (f"Note: {note}" for note in result.notes)


def _first(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield from (f"{heading}: {line}" for line in lines[:_SHOWN_LINES])
    if len(lines) > _SHOWN_LINES:
        yield f"{heading}: {len(lines) - _SHOWN_LINES:,} more, which --json lists."
