"""What the headings and the cells of a table of labels mean, whichever its layout."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from maskrecords.samples.geometry import Shape
from maskrecords.sources import texts
from maskrecords.sources.texts import Table

PATH = texts.headings(
    "path imagepath imgpath filepath filepaths paths filename filenames file imagefile imagename "
    "imgname image images img imageid imgid satimagepath fname idcode id name"
)
LABEL = texts.headings(
    "kind label labels class classname labelname category classid categoryid target species breed "
    "diagnosis celltype type"
)
SPLIT = ("split", "set", "subset", "partition", "dataset", "datasets", "isvalid")
FOLD = ("fold", "kfold", "cvfold", "foldid", "folds")
FRAME = "the DataFrame"
SIZE_COLUMNS = {
    "height": ("height", "imgheight", "imageheight"),
    "width": ("width", "imgwidth", "imagewidth"),
}
BOXES_WAY_OUT = (
    "Give it a row for each box, with the columns path,label,xmin,ymin,xmax,ymax, and give "
    "--layout box-table"
)
_SHAPE_COLUMN = re.compile(
    r"b?box(es)?|boundingbox(es)?|polygons?|points|geometry|regionshapeattributes"
)
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0+")
_BOX_PREFIXES = ("", "box", "bbox", "roi")
_BOX_PAIRS = [
    pair.split("/")
    for pair in texts.headings(
        "x/y x0/y0 x1/y1 xmin/ymin minx/miny xtl/ytl left/top cx/cy xc/yc xcenter/ycenter "
        "centerx/centery"
    )
]

Cells = dict[str, str]


def box_columns(header: Sequence[str]) -> list[str]:
    """Returns the columns that say where in an image its object is."""
    by_heading = {texts.heading(cell): cell for cell in header}
    found = [name for name in by_heading if _SHAPE_COLUMN.fullmatch(name)]
    has_size = not {"w", "width"}.isdisjoint(by_heading)
    # A column such as `left` or `x1` may mean anything without its counterpart.
    for prefix, (across, down) in itertools.product(_BOX_PREFIXES, _BOX_PAIRS):
        pair = [prefix + across, prefix + down]
        if set(pair) <= by_heading.keys() and (pair != ["x", "y"] or has_size):
            found += pair
    return [by_heading[name] for name in found]


def size_in(row: Cells) -> Shape | None:
    """Returns the (height, width) that a row gives its image."""
    sides = [row.get(side, "").removesuffix(".0") for side in SIZE_COLUMNS]
    return (int(sides[0]), int(sides[1])) if all(map(str.isdecimal, sides)) else None


def group_in(cell: str) -> str:
    """Gives a whole number one spelling. pandas writes 7.0 once a column has an empty cell."""
    return cell.partition(".")[0] if _WHOLE_FLOAT.fullmatch(cell) else cell


def in_number_order(name: str) -> tuple[int, str]:
    """Sorts names alphabetically, and after them numbers by their value."""
    return len(name) if name.isdecimal() else 0, name


def at(table: Table, line: int) -> str:
    return f"in row {line} of {FRAME}" if table.path == FRAME else f"on line {line} of {table.path}"


def tidy_labels(rows: list[Cells]) -> None:
    """Gives each label one spelling: accents can be coded in two ways, and pandas writes 1.0."""
    are_whole = all(re.fullmatch(r"\d+(\.0)?", row["label"]) for row in rows)
    for row in rows:
        label = unicodedata.normalize("NFC", row["label"])
        row["label"] = label.removesuffix(".0") if are_whole else label


def frame_table(frame: Any) -> Table:
    columns = [
        [texts.as_text(value) for value in column.astype(object).where(column.notna(), "")]
        for _, column in frame.items()
    ]
    rows = [(line, cells) for line, cells in enumerate(zip(*columns, strict=True)) if any(cells)]
    return Table(FRAME, [str(name) for name in frame.columns], rows)
