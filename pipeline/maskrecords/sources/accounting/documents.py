"""Tells by its text whether an unused table, list, JSON, YAML or XML file could be labels."""

import re
from collections.abc import Iterable, Iterator

from maskrecords.sources import names, table_cells, texts
from maskrecords.sources.accounting import unread_formats
from maskrecords.sources.accounting.images import KnownImages
from maskrecords.sources.accounting.unread_formats import UNKNOWN, UnreadFormat
from maskrecords.sources.splits import split_in
from maskrecords.storage.local import File
from maskrecords.text import fold, listed

EXTENSIONS = names.vocabulary("csv tsv json jsonl ndjson xml yaml yml txt lst list")
LABEL_WORDS = (names.MASK_WORDS - {"manual", "target", "targets"}) | names.vocabulary(
    "class classes category categories boxes bbox bboxes roi rois"
)

_SPLIT_WORDS = names.vocabulary("split splits")
_NEVER_EMPTY = LABEL_WORDS.union(names.SPLIT_WORDS, ("data", "dataset"))
_LABEL_HEADINGS = {*table_cells.LABEL, "mask", "rle", "encodedpixels"} - {"type"}
_SHAPE_FIELD = re.compile(
    r"""(?i)["<](segmentations?|polygons?|b?box(es|2d)?|bndbox|points|coordinates|regions|shapes"""
    r"""|rle|poly2d)("\s*:\s*[\[{]|[ >])"""
)
_LABEL_FIELD = re.compile(r"""(?i)["<](labels?|class(_?name|_?id)?|category(_id)?)("\s*:|[ >])""")
_COCO_RESULTS = re.compile(r'\s*\[\s*\{(?=[^{}]*"image_id")[^{}]*"score"')
_KERAS_MODEL = re.compile(r'\s*\{[^{}]*"class_name"[^{}]*"config"\s*:\s*\{')
_PICTURE_NAME = re.compile(r"(?i)\w\.(png|jpe?g|tiff?|bmp|webp)\b")
_LINE_OF_NUMBERS = re.compile(r"(?m)^[ \t]*+[^\s,;]++([ \t,;]++[-+]?\d[\d.e+-]*+){4}")
_ENOUGH_NAMES = 20

_EMPTY = UnreadFormat("an empty file", "Copy or export it again")
_STALE_LIST = UnreadFormat("a list of a split that names none of the images", "Mend its names")
_SPLITS = UnreadFormat(
    "the source's splits, in a form that is not read",
    "Write the names of the images, or of their folders, into train.txt, val.txt and test.txt",
)
_SHAPES = UnreadFormat("a list of boxes or other shapes", UNKNOWN.way_out)
_TABLE = UnreadFormat(
    "a table that says something of each image",
    "To read it, save it as a .csv file with a header such as path,label, or name the columns of "
    "one with --path-column and --label-column. If it holds no labels, give it as --metadata",
)
_ONE_HOT = UnreadFormat(
    "a table with a column of 0 and 1 for each class",
    "To read that instead, call its first column `filename`, and give it as SRC",
)
_MULTI_LABEL = UnreadFormat(
    "a table that gives images several labels each, of which a sample can hold only one",
    "If one is enough, write it into a table with the columns path,label",
)


def is_named_for_labels(path: str) -> bool:
    return any(names.says(part, LABEL_WORDS) for part in path.split("/")[-2:])


def as_labels(file: File, text: str, images: KnownImages) -> UnreadFormat | None:
    """Returns what a document seems to be, from the start of its text, if it could be labels."""
    is_text, is_beside = unread_formats.form_of(file.path) == "txt", images.namesakes(file)
    if not text.strip(" \t\r\n,;"):
        is_expected = is_beside or names.says(names.name_of(file.path), _NEVER_EMPTY)
        return _EMPTY if is_expected or not is_text else None
    if _COCO_RESULTS.match(text) or _KERAS_MODEL.match(text):
        return None
    if known := unread_formats.by_content(text):
        return known
    if is_beside:
        return None if is_text and _is_caption(text) else UNKNOWN
    if is_text and is_named_for_labels(file.path) and _LINE_OF_NUMBERS.search(text):
        return _SHAPES
    if _SHAPE_FIELD.search(text):
        return UNKNOWN
    rows = [cells for line in text.splitlines() if (cells := _cells_of(line))] or [[]]
    if images.lack_splits and names.says(names.name_of(file.path), _SPLIT_WORDS):
        return _SPLITS
    form = _as_list_of_images(file, text, rows, images)
    if form or not images.lack_splits:
        return form
    return _SPLITS if any(_gives_splits(file, rows, way) for way in images.sample_names) else None


def mentioned(text: str) -> Iterator[str]:
    """Yields the cells of a document, any of which may be an image's name."""
    return (cell.replace("\\", "/") for line in text.splitlines() for cell in _cells_of(line))


def _stems_in(cells: Iterable[str]) -> set[str]:
    return {fold(names.stem_of(cell.replace("\\", "/"))) for cell in cells}


def _gives_splits(file: File, rows: list[list[str]], wanted: set[str]) -> bool:
    """Whether a document names images beside the names of splits, or some of them under one."""
    cells = {part for row in rows for cell in row for part in (cell, cell.strip("-:[] "))}
    # The whole numbers in a log of losses are epochs, and no images' names.
    is_log = any(re.fullmatch(r"\d*\.\d+", cell) for cell in cells)
    if is_log and texts.column(rows[0], table_cells.PATH) is None:
        cells = {cell for cell in cells if not cell.isdigit()}
    named = len(_stems_in(cells) & wanted)
    if named < max(1, min(len(rows) / 2, len(wanted) / 2, _ENOUGH_NAMES)):
        return False
    if len({names.SPLIT_WORDS.get(cell.lower()) for cell in cells} - {None}) > 1:
        return True
    is_a_part = named < len(wanted)
    is_in_splits = names.says(names.parent_name(file.path), _SPLIT_WORDS)
    return is_a_part and (is_in_splits or split_in(names.name_of(file.path)) is not None)


def _is_caption(text: str) -> bool:
    """A caption has a few words, and many more of them than of numbers."""
    return len(re.findall(r"[^\W\d_]{2,}", text)) >= 3 * max(1, len(re.findall(r"\d+", text)))


def _as_list_of_images(
    file: File, text: str, rows: list[list[str]], images: KnownImages
) -> UnreadFormat | None:
    """Judges a document by the images that it names, and by what it says of them."""
    header = {texts.heading(cell) for cell in rows[0]}
    # A bare number is an image's name only under a heading that says so.
    has_heading = not header.isdisjoint(table_cells.PATH)
    values = {cell for cells in rows for cell in cells if has_heading or not cell.isdigit()}
    stems = _stems_in(values)
    are_labelled = [images.has_labels[stem] for stem in stems & images.has_labels.keys()]
    enough = min((len(rows) - 1) / 2, len(images.has_labels) / 2, _ENOUGH_NAMES)
    names_images = len(are_labelled) >= max(1, enough)
    is_table = not text.lstrip().startswith(("{", "[", "<"))
    is_named = names.says(names.name_of(file.path), LABEL_WORDS)
    # Where nothing else has labels, a row for each image will do, however it refers to them.
    names_images |= images.are_plain and is_named and 2 * len(rows) > len(images.has_labels)
    boxes = table_cells.box_columns(rows[0]) if is_table else []

    if boxes or _LABEL_FIELD.search(text) or (is_table and header & _LABEL_HEADINGS):
        is_suspect = names_images or bool(_PICTURE_NAME.search(text))
    elif is_table and names.stem_of(file.path).lower() in names.SPLIT_WORDS and not are_labelled:
        return _STALE_LIST
    else:
        # What it says of images that have labels is metadata, unless its name says otherwise.
        says_more = not is_table or any(len(cells) > 1 for cells in rows[1:] or rows)
        is_suspect = names_images and says_more and (is_named or not any(are_labelled))
    if not is_suspect:
        return None
    if boxes:
        return UnreadFormat(f"a table of boxes, with {listed(boxes)}", table_cells.BOXES_WAY_OUT)
    if not is_table:
        return UNKNOWN
    if _is_one_hot(rows):
        has_several = any(sum(map(float, cells[1:])) > 1 for cells in rows[1:-1])
        return _MULTI_LABEL if has_several else _ONE_HOT
    has_shapes = not has_heading and _LINE_OF_NUMBERS.search(text)
    return _SHAPES if has_shapes else _TABLE


def _cells_of(line: str) -> list[str]:
    is_separated = re.search(r"""[,;\t|"<>]""", line)
    cells = re.split(r"""[,;\t|"'<>]|(?<=\.\w{3}) """, line) if is_separated else line.split()
    return [cell.strip() for cell in cells if cell.strip()]


def _is_one_hot(rows: list[list[str]]) -> bool:
    """The last row may be cut short."""
    values = {cell for cells in rows[1:-1] for cell in cells[1:]}
    return len(rows[0]) > 2 and bool(values) and values <= {"0", "1", "0.0", "1.0"}
