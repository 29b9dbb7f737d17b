"""Kaggle's run-length tables: `ImageId,EncodedPixels`, with a row for each mask."""

import collections
import contextlib
from collections.abc import Collection, Iterator, Mapping

from maskrecords.errors import Rejection, SampleError
from maskrecords.formats.rle_csv import run_lengths
from maskrecords.formats.rle_csv.run_lengths import RunLengths
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import table_cells, texts
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.matching import by_reference
from maskrecords.sources.source import choose
from maskrecords.sources.table_cells import Cells
from maskrecords.sources.tabular import Tabular
from maskrecords.sources.texts import Table
from maskrecords.storage.local import File

_JOINED = ("imageidclassid", "imagelabel")
_CODES = ("encodedpixels", "rle", "rlemask", "maskrle", "encoding")
_MAYBE_CODES = ("annotation", "segmentation", "mask", "pixels")
_NONE = ("", "-1", "nan", "na", "null", "none")
_PROBED_IMAGES = 16


class RunLengthTable(Tabular):
    name = "rle-csv"
    looks_for = "a table with the columns ImageId,EncodedPixels"
    refines = ("table",)
    columns = {  # noqa: RUF012
        "path": (*_JOINED, *table_cells.PATH),
        "mask": (*_CODES, *_MAYBE_CODES),
        "label": table_cells.LABEL,
        "split": table_cells.SPLIT,
        **table_cells.SIZE_COLUMNS,
    }

    def is_complete(self, roles: Collection[str]) -> bool:
        return "path" in roles and "mask" in roles

    def evidence(self) -> str | None:
        self.tables = [table for table in self.tables if self._holds_runs(table)]
        return self.tables[0].path if self.tables else None

    def _holds_runs(self, table: Table) -> bool:
        """A column called `mask` may as well hold paths."""
        place = self.places(table.header)["mask"]
        if texts.heading(table.header[place]) in _CODES:
            return True
        first = next((cells[place] for _, cells in table.rows if cells[place]), "")
        return " " in first and first.replace(" ", "").isdecimal()

    def class_order(self, name: str) -> tuple[int, str]:
        return table_cells.in_number_order(name)

    def entries(self, table: Table, rows: list[tuple[int, Cells]]) -> Iterator[Entry | Rejection]:
        is_joined = texts.heading(table.header[self.places(table.header)["path"]]) in _JOINED
        numbered = self.class_table.numbered(1) if self.class_table else {}
        by_image = collections.defaultdict(list)
        for line, row in rows:
            if is_joined:
                row["path"], _, row["label"] = row["path"].rpartition("_")
            if (label := row.get("label", "")).isdecimal():
                row["label"] = numbered.get(int(label), label)
            by_image[by_reference.plain_path(row["path"])].append((line, row))
        found = {row.get("label") for _, row in rows} | {known.name for known in self.classes}
        self.classes = list(map(SourceClass, sorted(filter(None, found), key=self.class_order)))

        files = self.images.locate(by_image.keys() - {""}, table.path)
        codes = {
            path: written
            for path, own in by_image.items()
            if (written := [row["mask"] for _, row in own if row["mask"].lower() not in _NONE])
        }
        if codes and "rle_order" not in self.decisions.made:
            self.decisions.decide("rle_order", lambda: self._look_at_order(table, codes, files))
        for path, own in by_image.items():
            drawn = [(line, row) for line, row in own if row["mask"].lower() not in _NONE]
            masks = tuple((row.get("label", DEFAULT_CLASS), row["mask"]) for _, row in drawn)
            shape = table_cells.size_in(own[0][1])
            # A table without any mask, as for a test split, does not say that images are empty.
            annotations = (
                (RunLengths(masks, str(self.decisions.made["rle_order"].value), shape),)
                if codes
                else ()
            )
            parts = self.entries_of_image(table, own, path, files.get(path, []), annotations)
            for line, row in drawn:
                if row.get("label") == "":
                    where = table_cells.at(table, line)
                    reason = f"expected a class {where}, found an empty cell. Add it."
                    yield Rejection(parts[0].key, table.path, reason)
            yield from parts
        yield from self.unlisted_images(table, files)

    def _look_at_order(
        self, table: Table, codes: Mapping[str, list[str]], files: Mapping[str, list[File]]
    ) -> Evidence[str]:
        masks = []
        for path in choose((path for path in codes if files.get(path)), _PROBED_IMAGES, str):
            # A faulty image or row is rejected when it is drawn.
            with contextlib.suppress(SampleError, ValueError, OverflowError):
                file, reader = files[path][0], self.source.reader
                _, height, width = reader.raster(file.path, reader.read(file)).grid.shape
                shape = height, width
                masks += [(run_lengths.parse(code, shape), shape) for code in codes[path]]
        orders = run_lengths.fitting_orders(masks)
        readings = {order: run_lengths.ORDERS[order] for order in orders}
        if len(orders) == 1:
            return Evidence(f"the masks of {table.path} are whole only in this order", readings)
        if texts.heading(table.header[self.places(table.header)["mask"]]) == "encodedpixels":
            return Evidence(f"{table.path} has Kaggle's column EncodedPixels", readings, "columns")
        return Evidence(
            f"the run lengths of {table.path} give whole shapes in both orders", readings
        )
