"""Kaggle's run-length tables: `ImageId,EncodedPixels`, with a row for each mask."""

import collections
import dataclasses
from collections.abc import Collection, Iterator

import numpy as np

from maskrecords.errors import Rejection, SampleError
from maskrecords.samples import rasterizing
from maskrecords.samples.geometry import Shape
from maskrecords.samples.runs import Runs
from maskrecords.samples.sample import DEFAULT_CLASS, Instance
from maskrecords.sources import names, tabular, texts
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.matching import by_reference
from maskrecords.sources.splits import split_of_path
from maskrecords.sources.tabular import Cells, Tabular
from maskrecords.sources.texts import Table
from maskrecords.storage.local import File

_JOINED = ("imageidclassid", "imagelabel")
_CODES = ("encodedpixels", "rle", "rlemask", "maskrle", "encoding")
_MAYBE_CODES = ("annotation", "segmentation", "mask", "pixels")
_NONE = ("", "-1", "nan", "na", "null", "none")


@stored_as("RunLengths", "masks order shape")
@dataclasses.dataclass(frozen=True)
class RunLengths:
    """An image's masks, each as its class and the text `start length start length ...`."""

    masks: tuple[tuple[str, str], ...]
    order: str
    shape: Shape | None

    def draw(self, frame: Frame, labels: Labels) -> None:
        frame.files.limits.check_instances(frame.path, len(self.masks))
        frame.check_stated_shape(self.shape, "its rows of the table")
        for label, text in self.masks:
            try:
                labels.instances.append(Instance(label, self._runs(text, frame.shape), frame.shape))
            except (ValueError, OverflowError) as error:
                raise SampleError(
                    frame.path,
                    f"expected pairs of a start, from 1, and a length within {frame.shape[0]}x"
                    f"{frame.shape[1]} pixels, found {error} in {text[:40]!r}. Mend that row of "
                    "the table, or give the image at the size that it was labelled at.",
                ) from None

    def _runs(self, text: str, shape: Shape) -> Runs:
        parts = text.strip("[]").replace(",", " ").split()
        if len(parts) % 2 or not all(map(str.isdecimal, parts)):
            raise ValueError("an odd count of numbers" if len(parts) % 2 else "other text")
        pairs = np.array(parts, np.int64).reshape(-1, 2)
        starts, lengths = pairs[np.argsort(pairs[:, 0])].T
        starts, stops = starts - 1, starts - 1 + lengths
        if (starts < 0).any():
            raise ValueError("a start of 0")
        if max(stops.max(initial=0), pairs.max(initial=0)) > shape[0] * shape[1]:
            raise ValueError(f"a run that ends at {stops.max():,}")
        if (starts[1:] < stops[:-1]).any():
            raise ValueError("runs that overlap, as when starts count from the run before")
        if self.order == "columns":
            return rasterizing.from_column_major(starts, stops, shape)
        return rasterizing.from_row_major(starts, stops, shape)


class RunLengthTable(Tabular):
    name = "rle-csv"
    looks_for = "a table with the columns ImageId,EncodedPixels"
    refines = ("table",)
    columns = {  # noqa: RUF012
        "path": (*_JOINED, *tabular.PATH),
        "mask": (*_CODES, *_MAYBE_CODES),
        "label": tabular.LABEL,
        "split": tabular.SPLIT,
        "height": ("height", "imgheight", "imageheight"),
        "width": ("width", "imgwidth", "imagewidth"),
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
        self.classes = [SourceClass(name) for name in sorted(filter(None, found), key=_class_order)]

        files = self.images.locate(by_image.keys() - {""}, table.path)
        for path, own in by_image.items():
            parts = [self.start_entry(table, *row, path, files.get(path, [])) for row in own]
            drawn = [(line, row) for line, row in own if row["mask"].lower() not in _NONE]
            for line, row in drawn:
                if row.get("label") == "":
                    where = tabular.at(table, line)
                    reason = f"expected a class {where}, found an empty cell. Add it."
                    yield Rejection(parts[0].key, table.path, reason)
            masks = tuple((row.get("label", DEFAULT_CLASS), row["mask"]) for _, row in drawn)
            sides = [own[0][1].get(side, "") for side in ("height", "width")]
            shape = (int(sides[0]), int(sides[1])) if all(map(str.isdecimal, sides)) else None
            annotations = (RunLengths(masks, self.source.options.rle_order, shape),)
            for part in dict.fromkeys(parts):
                yield part._replace(annotations=annotations) if isinstance(part, Entry) else part
        if len(self.tables) == 1:
            used = {file for found in files.values() for file in found}
            yield from self._unlisted_images(table, used)

    def _unlisted_images(self, table: Table, used: set[File]) -> Iterator[Entry]:
        """Yields the images that have no row, from the folders of those that have."""
        folders = {names.folder_of(file.path) for file in used}
        has_column = "split" in self.places(table.header)
        for file in self.images.files:
            if file not in used and names.folder_of(file.path) in folders:
                split = None if has_column else split_of_path(table.path)
                key = names.stem_of(file.path) if len(folders) == 1 else names.key_of(file.path)
                yield Entry(key.lstrip("/"), (file,), split=split)


def _class_order(name: str) -> tuple[int, str]:
    """Sorts names alphabetically, and after them numbers by their value."""
    return len(name) if name.isdecimal() else 0, name
