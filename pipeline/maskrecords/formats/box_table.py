"""A CSV file or DataFrame with a row for each box, as Roboflow, makesense.ai and Kaggle have."""

import collections
import contextlib
import dataclasses
import functools
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from maskrecords.errors import Rejection, SampleError, UsageError
from maskrecords.samples.geometry import Shape
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import table_cells, texts
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape
from maskrecords.sources.drawings.figures import Box, Polygon, packed
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Rank, SourceClass
from maskrecords.sources.listing import is_picture
from maskrecords.sources.matching import by_reference
from maskrecords.sources.source import choose
from maskrecords.sources.table_cells import Cells
from maskrecords.sources.tabular import Tabular
from maskrecords.sources.texts import Table
from maskrecords.storage.local import File

_READINGS = {
    "xyxy": "they are two corners",
    "xywh": "they are the top left corner, the width and the height",
    "cxcywh": "they are the centre, the width and the height",
}
_QUADRILATERAL = "x1 y1 x2 y2 x3 y3 x4 y4"
# The headings of a box's columns, and the formats that they may stand for.
_FORMS = {
    _QUADRILATERAL: (),
    **dict.fromkeys(
        ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "minx miny maxx maxy"), ("xyxy",)
    ),
    **dict.fromkeys(("xtl ytl xbr ybr", "left top right bottom"), ("xyxy",)),
    **{
        f"{point} {size}": formats
        for points, formats in (
            (("xmin ymin", "x0 y0", "x1 y1", "left top"), ("xywh",)),
            (("cx cy", "xc yc", "xcenter ycenter", "centerx centery"), ("cxcywh",)),
            (("x y",), ("xywh", "cxcywh")),
        )
        for point in points
        for size in ("w h", "width height")
    },
    **dict.fromkeys(("bbox", "box", "boundingbox"), tuple(_READINGS)),
}
_MAKESENSE = {"labelname", "bboxx", "imagename"}
_RETINANET = ("path", "x1", "y1", "x2", "y2", "class")
_NONE = ("", "[]", "nan", "na", "null", "none")
_PROBED_IMAGES = 24
_OVERHANG = 0.02


def _box_places(header: Sequence[str]) -> tuple[str, list[int]]:
    """Returns the form of a header's box, and its columns."""
    for prefix in ("bbox", "box", "roi", ""):
        for form in _FORMS:
            places = [texts.column(header, [prefix + name]) for name in form.split()]
            if None not in places:
                return form, [place for place in places if place is not None]
    return "", []


def _corners(numbers: Sequence[float], box_format: str) -> list[float]:
    if len(numbers) != 4 or box_format == "xyxy":
        return list(numbers)
    x, y, width, height = numbers
    if box_format == "cxcywh":
        x, y = x - width / 2, y - height / 2
    return [x, y, x + width, y + height]


def _numbers_of(row: Cells) -> list[float]:
    """Returns none for the row of an image without objects, and raises for a faulty one."""
    cells = [cell for role, cell in row.items() if role.startswith("box")]
    if all(cell.lower() in _NONE for cell in cells):
        return []
    if len(cells) > 1:
        return [float(cell.replace(",", ".")) for cell in cells]
    if len(numbers := re.findall(r"[^\s,;()\[\]]+", cells[0])) != 4:
        raise ValueError(cells[0])
    return list(map(float, numbers))


@stored_as("BoxRows", "boxes size are_fractions")
@dataclasses.dataclass(frozen=True)
class _BoxRows:
    """Each box has its class, whether it is a crowd, and two corners or, if it is turned, four."""

    boxes: tuple[tuple[str, bool, bytes], ...]
    size: Shape | None
    are_fractions: bool

    def draw(self, frame: Frame, labels: Labels) -> None:
        shapes = []
        for label, is_crowd, numbers in self.boxes:
            points = np.frombuffer(numbers).reshape(-1, 2)
            points = points * frame.shape[::-1] if self.are_fractions else points
            figure = Box(*points.ravel()) if len(points) == 2 else Polygon(packed(points))
            shapes.append(DrawnShape(label, figure, is_crowd=is_crowd))
        Drawing(tuple(shapes), self.size).draw(frame, labels)


class BoxTable(Tabular):
    name = "box-table"
    looks_for = "a table with a row for each box, such as filename,class,xmin,ymin,xmax,ymax"
    rank = Rank.BOXES
    spells_classes = True
    columns = {  # noqa: RUF012
        "path": (*table_cells.PATH, "patientid"),
        "label": (*table_cells.LABEL, "name"),
        "split": table_cells.SPLIT,
        "crowd": ("iscrowd", "isgroupof"),
        "angle": ("angle", "rotation", "theta"),
        **table_cells.SIZE_COLUMNS,
    }

    def places(self, header: Sequence[str]) -> dict[str, int]:
        box = _box_places(header)[1]
        others = super().places(["" if place in box else cell for place, cell in enumerate(header)])
        return others | {f"box {number}": place for number, place in enumerate(box, 1)}

    def is_complete(self, roles: Collection[str]) -> bool:
        return "path" in roles and "box 1" in roles

    @functools.cached_property
    def tables(self) -> list[Table]:
        files = [] if self.source.frame is not None else self.source.wanted_documents("csv")
        return [*super().tables, *filter(None, map(self._without_header, files))]

    def _without_header(self, file: File) -> Table | None:
        """Keras RetinaNet's table is `path,x1,y1,x2,y2,class`, with no header."""
        first = self.source.peek(file, 2000).decode("utf-8-sig", "ignore").splitlines()[:1]
        match = re.fullmatch(r'"?([^"]+?)"?(,\s*[\d.]*){4},\s*([^\d,][^,]*)?', "".join(first))
        if not match or not is_picture(match[1]):
            return None
        self.source.excerpt(file)  # It raises if this is one part, which must not read it all.
        text = texts.decode(file.path, self.source.reader.read(file))
        header, rows = texts.stream_table(
            file.path, [",".join(_RETINANET), *io.StringIO(text)], 0, ","
        )
        return Table(file.path, header, [(line - 1, cells) for line, cells in rows])

    def evidence(self) -> str | None:
        source = self.source
        if not (source.named or source.frame is not None):
            wanted = (table for table in self.tables if not source.may_leave(table.path))
            self.tables = [table for table in wanted if self.names_images(table)]
        return self.tables[0].path if self.tables else None

    def class_order(self, name: str) -> tuple[int, str]:
        return table_cells.in_number_order(name)

    def entries(self, table: Table, rows: list[tuple[int, Cells]]) -> Iterator[Entry | Rejection]:
        self._name_classes(table, [row for _, row in rows])
        by_image, boxes = collections.defaultdict(list), collections.defaultdict(list)
        for line, row in rows:
            by_image[path := by_reference.plain_path(row["path"])].append((line, row))
            try:
                if numbers := _numbers_of(row):
                    boxes[path].append((row, numbers))
                    self._check(table, line, row)
            except ValueError as error:
                where = table_cells.at(table, line)
                row.setdefault(
                    "fault", f"expected a box {where}, found a fault ({error}). Mend it."
                )
        files = self.images.locate(by_image.keys() - {""}, table.path)
        numbers = [value for found in boxes.values() for _, box in found for value in box]
        are_fractions = max(numbers, default=0) <= 1.5 and any(value % 1 for value in numbers)
        box_format = self._box_format(table, boxes, files, are_fractions) if boxes else ""
        found = {row.get("label", DEFAULT_CLASS) for own in boxes.values() for row, _ in own}
        found |= {known.name for known in self.classes}
        self.classes = list(map(SourceClass, sorted(filter(None, found), key=self.class_order)))
        for path, own in by_image.items():
            drawn = tuple(
                (row.get("label", ""), _is_crowd(row), packed(_corners(box, box_format)))
                for row, box in boxes.get(path, ())
            )
            # A table without any box, as for a test split, does not say that images are empty.
            size = table_cells.size_in(own[0][1])
            annotations = (_BoxRows(drawn, size, are_fractions),) if boxes else ()
            yield from self.entries_of_image(table, own, path, files.get(path, []), annotations)
        yield from self.unlisted_images(table, files)

    def _check(self, table: Table, line: int, row: Cells) -> None:
        if row.get("label") == "":
            raise ValueError("it has no class")
        if float(row.get("angle") or 0):
            raise UsageError(
                f"{table.path}: expected upright boxes or four corners, found an angle "
                f"{table_cells.at(table, line)}, whose unit and pivot tools disagree on. Write "
                f"each box's corners into the columns {_QUADRILATERAL.replace(' ', ',')}."
            )

    def _name_classes(self, table: Table, rows: list[Cells]) -> None:
        """Gives numbered classes their names from the class table."""
        labels = {row.get("label", "") for row in rows} - {""}
        if not (self.class_table and labels and all(map(str.isdecimal, labels))):
            return
        path, wanted = self.class_table.path, set(map(int, labels))
        numbered = {first: self.class_table.numbered(first) for first in (0, 1)}
        readings = {
            first: f"{first} is {self.class_table.rows[0].name!r}"
            for first in (0, 1)
            if wanted <= numbered[first].keys()
        }
        if labels <= {row.name for row in self.class_table.rows}:
            return
        if not readings:
            raise UsageError(
                f"{path}: expected a name for each class in {table.path}, from {min(wanted)} to "
                f"{max(wanted)}, found {len(self.class_table.rows)} names. Add the others."
            )
        seen = f"{path} may name the classes of {table.path} from 0 or from 1"
        evidence = Evidence(seen, readings, 0 if numbered[0] == numbered[1] else None)
        found = numbered[self.decisions.decide("first_value", lambda: evidence)]
        for row in (row for row in rows if row["label"]):
            row["label"] = found.get(int(row["label"]), row["label"])

    def _box_format(
        self,
        table: Table,
        boxes: Mapping[str, list[tuple[Cells, list[float]]]],
        files: Mapping[str, list[File]],
        are_fractions: bool,
    ) -> str:
        """Where the headings leave it open, rules out the formats whose boxes leave the images."""
        formats = _FORMS[_box_places(table.header)[0]]
        if len(formats) < 2:
            return self.source.options.box_format or next(iter(formats), "")

        def look() -> Evidence[str]:
            misfits, count = dict.fromkeys(formats, 0), 0
            for path in choose((path for path in boxes if files.get(path)), _PROBED_IMAGES, str):
                with contextlib.suppress(SampleError):
                    size = (1, 1) if are_fractions else self._size_of(files[path][0])
                    count += len(boxes[path])
                    for name in formats:
                        misfits[name] += sum(
                            not _fits(_corners(b, name), size) for _, b in boxes[path]
                        )
            most = 2 * min(misfits.values()) + max(2, 0.02 * count)
            readings = {name: _READINGS[name] for name in formats if misfits[name] < most}
            is_known = set(map(texts.heading, table.header)) >= _MAKESENSE
            seen = f"the boxes of {table.path} lie in their images as {' or as '.join(readings)}"
            return Evidence(seen, readings, "xywh" if is_known else None)

        made = self.decisions.made.get("box_format")
        return str(made.value) if made else self.decisions.decide("box_format", look)

    def _size_of(self, image: File) -> Sequence[int]:
        reader = self.source.reader
        return reader.raster(image.path, reader.read(image)).grid.shape[1:]


def _is_crowd(row: Cells) -> bool:
    return row.get("crowd", "").lower() in ("1", "true")


def _fits(corners: Sequence[float], size: Sequence[int]) -> bool:
    left, top, right, bottom = np.divide(corners, [size[1], size[0]] * 2)
    return bool(
        -_OVERHANG <= left < right <= 1 + _OVERHANG and -_OVERHANG <= top < bottom <= 1 + _OVERHANG
    )
