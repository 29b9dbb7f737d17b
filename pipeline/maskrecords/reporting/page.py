"""The report: a static page about one version of a data set."""

import dataclasses
import os
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maskrecords import console, storage
from maskrecords.checks import vectors
from maskrecords.checks.driver import find_faults
from maskrecords.checks.findings import Finding
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.records.dataset import open_dataset
from maskrecords.reporting import counts, drawing, gallery, layers, pictures, site
from maskrecords.reporting.catalogue import Catalogue, Choice, Facet
from maskrecords.reporting.changes import Changes, changes_in
from maskrecords.reporting.options import ReportOptions
from maskrecords.storage.destination import Destination, writing_to
from maskrecords.text import json_pieces

_FINDINGS = "findings.json"
_MOST_CASES = 60


@dataclasses.dataclass(frozen=True)
class ReportResult:
    """What `report` wrote.

    Attributes:
        path: The path of the page.
        samples: The number of samples in the version that it describes.
        shown: The number of samples that it has pictures of.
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
        **options: Those of `maskrecords report`: `gallery`, `draw`, `skip` and `max_decoded`.
    """
    settings = ReportOptions(**options)
    dataset = open_dataset(out, version)
    records = SortedRecords(dataset)
    named = gallery.named(records, settings.draw)
    with writing_to(folder, site.OWNER) as destination:
        findings, notes = find_faults(records, settings)
        with destination.open(_FINDINGS) as file:
            file.writelines(piece.encode() for piece in json_pieces(findings))
        figures = _figures(records)
        changes = changes_in(records, figures["classes"], figures["labels"])
        chosen = gallery.choose(
            records, findings, settings.gallery, changes.ranks if changes else ()
        )
        drawn = np.array(list(dict.fromkeys([*named, *chosen])), np.int64)
        places = {count.name: place for place, count in enumerate(figures["classes"])}
        picture_of = _draw(records, drawn, places, destination)
        listing = _catalogue(records, figures["splits"], findings, changes).write(
            destination, drawn
        )
        values = {
            "findings": findings,
            "notes": notes,
            "changes": changes,
            "catalogue": listing,
            "row_of": records.rank_of,
            "picture_of": picture_of,
            "class_colours": dict(zip(places, drawing.COLOURS, strict=False)),
            "MOST_CASES": _MOST_CASES,
            "SAMPLES_PER_CASE": gallery.SAMPLES_PER_CASE,
        }
        site.write_page(destination, "dataset.html", figures | values)
    return ReportResult(
        path=storage.join(destination.root, site.PAGE),
        version=dataset.manifest.version,
        samples=len(records),
        shown=len(drawn),
        findings=findings,
        notes=(*notes, *destination.notes),
    )


def _draw(
    records: SortedRecords, ranks: np.ndarray, places: Mapping[str, int], destination: Destination
) -> dict[str, tuple[int, float]]:
    """Returns the number of each key's picture, and the factor that brightens it."""
    drawn = {}
    with console.progress("Drawing the gallery", len(ranks)) as advance:
        for number, row in enumerate(records.rows(ranks)):
            sample = records.dataset.sample(row)
            labels = layers.of_labels(sample, layers.class_colours(sample.instances, places))
            gain = pictures.write_sample(destination, number, sample, {"labels": labels})
            drawn[sample.key] = number, gain
            advance(1)
    return drawn


def _catalogue(
    records: SortedRecords,
    splits: Sequence[str],
    findings: Sequence[Finding],
    changes: Changes | None,
) -> Catalogue:
    catalogue = Catalogue(records, np.arange(len(records)), splits)
    if records.holders[0]:
        instances, smallest, covered = np.empty((3, len(records)))
        for ranks, table in records.parts("areas", "num_pixels", "num_background", "num_ignored"):
            areas = vectors.Lists.of(table["areas"])
            pixels, background, ignored = (column.to_numpy() for column in table.columns[1:])
            instances[ranks] = areas.lengths
            smallest[ranks] = np.where(areas.lengths, areas.reduce(np.minimum), np.nan)
            covered[ranks] = 1 - (background + ignored) / pixels
        catalogue.add_figure("instances", instances)
        catalogue.add_figure("smallest_instance", smallest)
        catalogue.add_figure("share_labelled", covered.round(4), digits=3)
    choices = [
        Choice(one.kind, one.title, _ranks_of(one.samples, records), one.severity)
        for one in findings
    ]
    catalogue.add_facet(Facet("finding", "Finding", choices, is_badge=True))
    if changes:
        catalogue.add_facet(changes.facet)
        catalogue.add_details(changes.details)
    return catalogue


def _ranks_of(keys: Sequence[str], records: SortedRecords) -> np.ndarray:
    return np.flatnonzero(pc.is_in(records.keys, pa.array(keys, pa.large_string())))


def _figures(records: SortedRecords) -> dict[str, Any]:
    dataset, manifest = records.dataset, records.dataset.manifest
    splits = sorted(manifest.splits, key=lambda name: name not in ("train", "eval", "test"))
    each = [counts.Frequencies(dataset.index(split)) for split in splits]
    classes, labels = records.holders
    warnings, warning_count = counts.first_warnings(records, site.MOST_LINES)
    return {
        "name": posixpath.basename(dataset.root),
        "manifest": manifest,
        "samples": len(records),
        "splits": splits,
        "split_colours": site.split_colours(splits),
        "empty": {split: found.empty for split, found in zip(splits, each, strict=True)},
        "classes": counts.count_classes(classes, [found.classes for found in each]),
        "labels": counts.count_classes(labels, [found.labels for found in each]),
        "sizes": counts.image_sizes(records),
        "per_sample": counts.instances_per_sample([found.instances for found in each]),
        "areas": counts.instance_areas([found.areas for found in each]),
        "rejections": dataset.rejections(),
        "warnings": warnings,
        "warning_count": warning_count,
    }
