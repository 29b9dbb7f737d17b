"""The list of all samples, which the gallery searches, filters and sorts without any picture."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from maskrecords.checks import vectors
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.reporting import site
from maskrecords.storage.destination import Destination

_ROWS_IN_FILE = 50_000


class Choice(NamedTuple):
    """One entry of a filter: its name in a URL, its words, and the sorted rows that have it."""

    value: str
    title: str
    rows: np.ndarray
    tone: str = ""


class Facet(NamedTuple):
    """A filter. With `is_badge`, a sample's card shows the choices that it has."""

    name: str
    title: str
    choices: Sequence[Choice]
    is_badge: bool = False


class Figure(NamedTuple):
    """A column of numbers that the gallery can sort by, and the decimals that it is shown with."""

    name: str
    title: str
    digits: int


_SIDES = Figure("height", "Height", 0), Figure("width", "Width", 0)


def title_of(column: str) -> str:
    return " ".join(
        "IoU" if word.lower() == "iou" else word for word in column.capitalize().split("_")
    )


class Catalogue:
    """Columns and filters over some records, with a row for each in the order of the keys."""

    def __init__(self, records: SortedRecords, ranks: np.ndarray, splits: Sequence[str]) -> None:
        """Takes the sorted ranks of the records that it lists."""
        self._ranks = ranks
        self._figures: list[Figure] = []
        self._facets: list[Facet] = []
        self._columns = {"key": records.keys, "path": records.texts("filename")}
        for name, side in zip(
            ("height", "width"), records.numbers("original_height", "original_width"), strict=True
        ):
            self._columns[name] = pa.array(side)
        if len(ranks) < len(records):
            self._columns = {name: column.take(ranks) for name, column in self._columns.items()}

        by_split = {
            name: np.flatnonzero(records.splits == n) for n, name in enumerate(records.split_names)
        }
        self.add_names("split", "Split", {s: by_split[s] for s in splits if s in by_split})
        classes, labels = records.holders
        self.add_names("class", "Class", classes)
        self.add_names("label", "Label", labels)

    def add_names(self, name: str, title: str, ranks: Mapping[str, np.ndarray]) -> None:
        """Adds a filter, given the sorted ranks of the records that have each of its names."""
        choices = [Choice(value, value, self._rows_among(each)) for value, each in ranks.items()]
        self.add_facet(Facet(name, title, choices))

    def _rows_among(self, ranks: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(self._ranks, ranks).clip(max=len(self._ranks) - 1)
        return rows[self._ranks[rows] == ranks]

    def add_facet(self, facet: Facet) -> None:
        if choices := [choice for choice in facet.choices if len(choice.rows)]:
            self._facets.append(facet._replace(choices=choices))

    def add_figure(self, name: str, values: np.ndarray, digits: int = 0) -> None:
        """Adds a number for each row. NaN stands for none."""
        self._figures.append(Figure(name, title_of(name), digits))
        self._columns[name] = pa.array(values.round(6), mask=~np.isfinite(values))

    def add_details(self, sentences: pa.Array) -> None:
        """Adds a sentence, or null, that the viewer shows with each row."""
        self._columns["detail"] = sentences

    def write(self, destination: Destination, drawn: np.ndarray) -> dict[str, Any]:
        """Takes the row of each picture. Returns what the gallery's template needs."""
        numbers = np.full(len(self._ranks), -1, np.int32)
        numbers[drawn] = np.arange(len(drawn))
        columns = self._columns | {"picture": pa.array(numbers, mask=numbers < 0)}
        if 0 < len(drawn) < len(self._ranks):
            choices = [
                Choice("yes", "drawn", np.sort(drawn)),
                Choice("no", "not drawn", np.flatnonzero(numbers < 0)),
            ]
            self.add_facet(Facet("drawn", "Picture", choices))
        files: list[str] = []
        for part in vectors.batches(len(self._ranks), _ROWS_IN_FILE):
            files.append(f"data/{len(files)}.js")
            values = {name: column[part].to_pylist() for name, column in columns.items()}
            members = [
                [_within(choice.rows, part) for choice in facet.choices] for facet in self._facets
            ]
            site.write_data(destination, files[-1], "catalogue.receive", values, members)
        return {
            "files": files,
            "rows": len(self._ranks),
            "drawn": len(drawn),
            "figures": [figure._asdict() for figure in (*self._figures, *_SIDES)],
            "facets": [
                {
                    "name": facet.name,
                    "title": facet.title,
                    "isBadge": facet.is_badge,
                    "choices": [
                        {"value": value, "title": title, "tone": tone}
                        for value, title, _, tone in facet.choices
                    ],
                }
                for facet in self._facets
            ],
        }


def _within(rows: np.ndarray, part: slice) -> list[int]:
    start, stop = np.searchsorted(rows, [part.start, part.stop])
    return rows[start:stop].tolist()
