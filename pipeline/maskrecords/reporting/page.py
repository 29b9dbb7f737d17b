"""The report: a static page about one version of a data set."""

import dataclasses
import importlib.resources
import os
import posixpath
from collections.abc import Sequence
from typing import Any

import jinja2

from maskrecords import console, storage
from maskrecords.checks.driver import find_faults
from maskrecords.checks.findings import Finding
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.options import flag
from maskrecords.records.dataset import open_dataset
from maskrecords.reporting import counts, drawing, gallery
from maskrecords.reporting.options import ReportOptions
from maskrecords.storage.destination import writing_to
from maskrecords.text import counted, json_pieces
from maskrecords.versions.history import compare_with_previous

_PAGE = "index.html"
_FINDINGS = "findings.json"
_ASSETS = ("report.css", "gallery.css", "report.js")
_SPLIT_COLOURS = ("#4f6bed", "#f0a13a", "#2fb3a0", "#c06ad9", "#e5647a", "#8a97a8")
_MOST_LINES = 500
_MOST_CASES = 60


@dataclasses.dataclass(frozen=True)
class ReportResult:
    """What `report` wrote.

    Attributes:
        path: The path of the page.
        samples: The number of samples in the version that it describes.
        shown: The number of samples in the gallery.
        findings: The same findings as `check` returns.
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
        records = SortedRecords(dataset)
        findings, notes = find_faults(records, settings)
        shown = gallery.choose(records, findings, settings.gallery)
        figures = _figures(records)
        # Colours repeat, so the commonest classes get the first ones, which all differ.
        places = {count.name: place for place, count in enumerate(figures["classes"])}
        cards = []
        with console.progress("Drawing the gallery", len(shown)) as advance:
            for number, row in enumerate(shown):
                sample = dataset.sample(row)
                cards.append(gallery.make_card(number, row, sample, places, destination))
                advance(1)

        colours = {name: drawing.colour_of(place) for name, place in places.items()}
        values = figures | _gallery(cards, findings)
        page = _template().render(values, findings=findings, notes=notes, class_colours=colours)
        destination.write(_PAGE, page.encode(errors="backslashreplace"))
        with destination.open(_FINDINGS) as file:
            file.writelines(piece.encode() for piece in json_pieces(findings))
        for name in _ASSETS:
            asset = importlib.resources.files(__package__) / "assets" / name
            destination.write(f"assets/{name}", asset.read_bytes())
    return ReportResult(
        path=storage.join(destination.root, _PAGE),
        version=dataset.manifest.version,
        samples=len(records),
        shown=len(cards),
        findings=findings,
        notes=(*notes, *destination.notes),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, counted=counted, flag=flag, short=_short)
    limits = {"MOST_LINES": _MOST_LINES, "MOST_CASES": _MOST_CASES}
    environment.globals.update(limits, SAMPLES_PER_CASE=gallery.SAMPLES_PER_CASE)
    return environment.get_template(_PAGE)


def _short(number: float) -> str:
    """Writes 16,384 as 16k, for an axis."""
    for size, unit in ((10**6, "M"), (1000, "k")):
        if number >= size:
            return f"{number / size:.{2 if number < 100 * size else 3}g}{unit}"
    return f"{number:g}"


def _figures(records: SortedRecords) -> dict[str, Any]:
    dataset, manifest = records.dataset, records.dataset.manifest
    splits = sorted(manifest.splits, key=lambda name: name not in ("train", "eval", "test"))
    each = [counts.Frequencies(dataset.index(split)) for split in splits]
    classes, labels = records.holders
    warnings, warning_count = counts.first_warnings(records, _MOST_LINES)
    return {
        "name": posixpath.basename(dataset.root),
        "manifest": manifest,
        "samples": len(records),
        "splits": splits,
        "split_colours": {s: _SPLIT_COLOURS[n % len(_SPLIT_COLOURS)] for n, s in enumerate(splits)},
        "empty": {split: found.empty for split, found in zip(splits, each, strict=True)},
        "classes": counts.count_classes(classes, [found.classes for found in each]),
        "labels": counts.count_classes(labels, [found.labels for found in each]),
        "sizes": counts.image_sizes(records),
        "per_sample": counts.instances_per_sample([found.instances for found in each]),
        "areas": counts.instance_areas([found.areas for found in each]),
        "rejections": dataset.rejections(),
        "warnings": warnings,
        "warning_count": warning_count,
        "history": compare_with_previous(dataset),
    }


def _gallery(cards: Sequence[gallery.Card], findings: Sequence[Finding]) -> dict[str, Any]:
    """Returns the gallery's values. Classes get numbers, so that its script reads no names."""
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
