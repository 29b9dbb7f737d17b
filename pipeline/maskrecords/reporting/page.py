"""The report: a static page about one version of a data set."""

import collections
import dataclasses
import importlib.resources
import json
import os
import posixpath
from collections.abc import Sequence
from typing import Any

import jinja2

from maskrecords import console, storage
from maskrecords.checks.driver import find_faults
from maskrecords.checks.findings import Finding
from maskrecords.options import flag
from maskrecords.records.dataset import Row, StoredDataset, open_dataset
from maskrecords.reporting import counts, drawing, gallery
from maskrecords.reporting.options import ReportOptions
from maskrecords.storage.destination import writing_to
from maskrecords.text import counted
from maskrecords.versions.history import compare_with_previous

_PAGE = "index.html"
_FINDINGS = "findings.json"
_ASSETS = ("report.css", "gallery.css", "report.js")
_SPLIT_COLOURS = ("#4f6bed", "#f0a13a", "#2fb3a0", "#c06ad9", "#e5647a", "#8a97a8")
_SPLIT_ORDER = ("train", "eval", "test")
_MOST_LINES = 500
_MOST_CASES = 60


@dataclasses.dataclass(frozen=True)
class ReportResult:
    """What `report` wrote.

    Attributes:
        path: The page.
        version: The version that it describes.
        samples: How many that has.
        shown: How many of them the gallery shows.
        findings: As from `check`.
        notes: What a limit left unchecked, and edited files that were left in place.
    """

    path: str
    version: int
    samples: int
    shown: int
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]


def report(
    out: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    version: int | None = None,
    **options: Any,
) -> ReportResult:
    """Writes `index.html`, a page about a data set that opens from disk, and the files it needs.

    Args:
        out: The data set's folder.
        folder: Where to write. Only what an earlier report wrote is replaced.
        version: The current version unless an earlier one is named.
        **options: Those of `maskrecords report`: `gallery`, `skip` and `max_decoded`.
    """
    settings = ReportOptions(**options)
    dataset = open_dataset(out, version)
    with writing_to(folder, "report") as destination:
        rows = dataset.rows()
        findings, notes = find_faults(dataset, rows, settings)
        shown = gallery.choose(rows, findings, settings.gallery)
        figures = _figures(dataset, rows)
        # Colours go round, so the commonest classes get the first, which all differ.
        places = {count.name: place for place, count in enumerate(figures["classes"])}
        cards = []
        with console.progress("Drawing the gallery", len(shown)) as advance:
            for number, row in enumerate(shown):
                cards.append(
                    gallery.make_card(number, row, dataset.sample(row), places, destination)
                )
                advance(1)

        page = (
            _environment()
            .get_template(_PAGE)
            .render(
                figures | _gallery(cards, findings),
                findings=findings,
                notes=notes,
                class_colours={name: drawing.colour_of(place) for name, place in places.items()},
            )
        )
        destination.write(_PAGE, page.encode(errors="backslashreplace"))
        destination.write(_FINDINGS, json.dumps(list(map(dataclasses.asdict, findings))).encode())
        for name in _ASSETS:
            asset = importlib.resources.files(__package__) / "assets" / name
            destination.write(f"assets/{name}", asset.read_bytes())
    return ReportResult(
        path=storage.join(destination.root, _PAGE),
        version=dataset.manifest.version,
        samples=len(rows),
        shown=len(cards),
        findings=findings,
        notes=(*notes, *destination.notes),
    )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, counted=counted, flag=flag, short=_short)
    environment.globals.update(
        MOST_LINES=_MOST_LINES, MOST_CASES=_MOST_CASES, SAMPLES_A_CASE=gallery.SAMPLES_A_CASE
    )
    return environment


def _short(number: float) -> str:
    """Writes 16,384 as 16k, for an axis."""
    for size, unit in ((10**6, "M"), (1000, "k")):
        if number >= size:
            return f"{number / size:.{2 if number < 100 * size else 3}g}{unit}"
    return f"{number:g}"


def _figures(dataset: StoredDataset, rows: Sequence[Row]) -> dict[str, Any]:
    manifest = dataset.manifest
    splits = sorted(manifest.splits, key=lambda name: ((*_SPLIT_ORDER, name).index(name), name))
    sources = {row.source.key: row.source for row in rows}
    return {
        "name": posixpath.basename(dataset.root),
        "manifest": manifest,
        "samples": len(rows),
        "splits": splits,
        "split_colours": {s: _SPLIT_COLOURS[n % len(_SPLIT_COLOURS)] for n, s in enumerate(splits)},
        "empty": collections.Counter(row.shard.split for row in rows if not row.summary.areas),
        "classes": counts.count_classes(rows, splits, labels=False),
        "labels": counts.count_classes(rows, splits, labels=True),
        "sizes": counts.image_sizes(rows),
        "per_sample": counts.instances_a_sample(rows, splits),
        "areas": counts.instance_areas(rows, splits),
        "rejections": dataset.rejections(),
        "warnings": [warning for source in sources.values() for warning in source.warnings],
        "history": compare_with_previous(dataset),
    }


def _gallery(cards: Sequence[gallery.Card], findings: Sequence[Finding]) -> dict[str, Any]:
    """Numbers the classes on show, so that the page's script filters without reading a name."""
    by_key = {card.row.summary.key: card for card in cards}
    names = {
        key: {*card.row.summary.classes, *filter(None, [card.row.summary.label])}
        for key, card in by_key.items()
    }
    class_names = sorted(set().union(*names.values()), key=lambda name: (name.casefold(), name))
    numbers = {name: number for number, name in enumerate(class_names)}
    findings_of: dict[str, list[Finding]] = {key: [] for key in by_key}
    for finding in findings:
        for key in by_key.keys() & finding.samples:
            findings_of[key].append(finding)
    return {
        "cards": by_key,
        "class_names": class_names,
        "classes_of": {key: sorted(numbers[name] for name in names[key]) for key in by_key},
        "findings_of": findings_of,
    }
