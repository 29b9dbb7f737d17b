"""`maskrecords head`."""

import collections
import sys
from typing import Any

import click
from rich.console import Console
from rich.table import Column, Table

from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.running import output_options, print_result, version_option
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.index import Row
from maskrecords.samples import runs

_MAX_CLASSES = 4


@click.command()
@click.argument("out")
@click.option(
    "-n",
    "count",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    help="Samples to show.  [default: 5]",
)
@choice_flags("Show only these splits.")
@version_option
@output_options
def command(out: str, count: int, version: int | None, as_json: bool, **flags: Any) -> None:
    """Show the first samples of the data set in OUT, in the order of their keys.

    \b
    Examples:
      maskrecords head records/ -n 10 --split eval
      maskrecords head records/ --keys chosen.csv --keep person
    """
    choice = pop_choice(out, version, flags)
    split = choice.pop("split", None)
    dataset = open_dataset(out, version, **choice)
    index = dataset.index(split)
    samples = [_describe(row, dataset) for row in index.rows(index.key_order()[:count])]
    if as_json:
        result = {"version": dataset.manifest.version, "total": len(index), "samples": samples}
        print_result([], result, as_json)
        return
    if samples:
        _print_table([_cells(sample) for sample in samples])
    click.echo(f"{len(samples):,} of {len(index):,} samples, version {dataset.manifest.version}.")


def _describe(row: Row, dataset: StoredDataset) -> dict[str, Any]:
    summary, manifest = row.summary, dataset.manifest
    return {
        "key": summary.key,
        "split": row.shard.split,
        "group": row.source.group,
        "shape": [*summary.shape, manifest.channels],
        "dtype": manifest.dtype,
        "original": summary.original,
        "format": summary.format,
        "label": summary.label,
        "instances": len(summary.classes),
        "classes": dict(collections.Counter(summary.classes).most_common()),
        "foreground": 1 - (_background(row, dataset) + summary.num_ignored) / summary.num_pixels,
    }


def _background(row: Row, dataset: StoredDataset) -> int:
    """Only the record shows how many pixels the classes that are dropped give back."""
    if dataset.view.classes is None:
        return row.summary.num_background
    sample = dataset.sample(row)
    covered = runs.union([sample.ignore, *(one.runs for one in sample.instances)])
    return row.summary.num_pixels - runs.area(covered)


def _cells(sample: dict[str, Any]) -> dict[str, str]:
    classes = [f"{name} ({count:,})" for name, count in sample["classes"].items()]
    if len(classes) > _MAX_CLASSES:
        classes[_MAX_CLASSES:] = ["..."]
    is_resized = list(sample["original"]) != sample["shape"][:2]
    return {
        "key": sample["key"],
        "split": sample["split"],
        "group": sample["group"] or "",
        "image": "x".join(map(str, sample["shape"])),
        "original": "x".join(map(str, sample["original"])) if is_resized else "",
        "label": sample["label"] or "",
        "instances": ", ".join(classes) or "0",
        "foreground": f"{sample['foreground']:.1%}" if classes else "",
    }


def _print_table(rows: list[dict[str, str]]) -> None:
    """Leaves out empty columns, and wraps long names only on a terminal."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    columns = (Column(name, overflow="fold") for name in names)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        # A name's control characters must not reach the terminal.
        cells = (row[name] for name in names)
        table.add_row(*(cell if cell.isprintable() else repr(cell) for cell in cells))
    width = None if sys.stdout.isatty() else 10_000
    Console(width=width, markup=False, emoji=False, highlight=False).print(table)
