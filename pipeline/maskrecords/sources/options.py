"""The options that say how to read a source."""

from typing import Annotated, Any, Literal

import pydantic

from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.limits import Limits
from maskrecords.options import PathText, option
from maskrecords.sources.selection.options import SelectionOptions

Unlabelled = Literal["skip", "empty", "keep", "reject"]
Pairing = Literal["names", "folders", "affixes", "image-suffix", "numbers"]
MaskValues = Literal["binary", "instances", "classes"]


def _as_texts(given: Any) -> Any:
    """Takes one choice or several. A tuple of three integers is one colour."""

    def is_colour(item: Any) -> bool:
        return isinstance(item, tuple) and [type(part) for part in item] == [int] * 3

    if given is None:
        return ()
    items = given if isinstance(given, list | tuple | set) and not is_colour(given) else [given]
    return tuple(",".join(map(str, item)) if is_colour(item) else str(item) for item in items)


_Choices = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_texts)]


class SourceOptions(SelectionOptions, Limits, ArrayOptions):
    """How to read a source."""

    layout: Any = None
    images: PathText | None = option(
        None, "Where the images are, within SRC or elsewhere.", "FOLDER|GLOB", path="glob"
    )
    masks: PathText | None = option(
        None, "Where the mask files are, within SRC or elsewhere.", "FOLDER|GLOB", path="glob"
    )
    mask_values: MaskValues | None = option(
        None, "What the values in mask files mean. It is inferred where there is no doubt."
    )
    classes: PathText | None = option(
        None,
        "A table of class names, with values or colours, or `voc` for Pascal VOC's. One in SRC is "
        "found by itself.",
        "FILE",
        path="table",
    )
    first_value: int | None = option(
        None,
        "The mask value of the first name in a class list that has no values.",
        "0|1",
        ge=0,
        le=1,
    )
    palette: Literal["indices", "colours"] | None = option(
        None, "What the labels are in masks whose palettes differ from one another."
    )
    background: _Choices = option(
        (), "A mask value, class name or colour that is background. May be repeated.", "V"
    )
    ignore: _Choices = option(
        (), "A mask value, class name or colour that is not labelled. May be repeated.", "V"
    )
    unlabelled: Unlabelled | None = option(
        None,
        "What to do with an image that has no mask or label: leave it out, take it as showing no "
        "object, keep it as not labelled, or reject it. Each layout has a default.",
    )
    crowds: Literal["keep", "instances"] | None = option(
        None, "Keep what the source marks as a crowd out of training, or take it as one object."
    )
    pair_by: Pairing | None = option(None, "The rule by which mask files find their images.")
    folder_names: Literal["keys", "labels", "classes"] | None = option(
        None,
        "Whether the folders that hold images with masks name each image's label, the class of "
        "its masks, or are only part of its key.",
    )
    yolo_shapes: Literal["boxes", "polygons"] | None = option(
        None, "Whether a YOLO line of over four numbers is a box followed by others, or a polygon."
    )
    class_field: str | None = option(
        None,
        "The attribute that holds each shape's class in VIA, GeoJSON and ImageJ files, or `none`.",
        "NAME",
    )
    lines: Literal["skip", "fill"] | None = option(
        None, "Skip open lines, which have no area, or close and fill them. The default is skip."
    )
    annotator: str | None = option(
        None,
        "Whose annotation to read where a Label Studio task has several, or `latest`.",
        "ID|EMAIL",
    )
    channel_files: str | None = option(
        None,
        "The images of a case's folder that are its channels, in order. The default is all.",
        "NAME,...",
    )
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = option(
        None,
        "Whether the four numbers of a box in a table are two corners, a corner and a size, or "
        "the centre and a size.",
    )
    allow_unused: _Choices = option(
        (),
        "Build although these files, which could be labels, are not read. May be repeated.",
        "GLOB",
    )
    group_by: str | None = option(
        None,
        "Keep related samples in the same split. Give a table's column, or a regular expression "
        "that finds the group in each key.",
        "REGEX|COLUMN",
    )
    path_column: str | None = option(None, "The column of a table that names the image.", "NAME")
    label_column: str | None = option(None, "The column that holds the class.", "NAME")
    mask_column: str | None = option(
        None, "The column that holds a mask's path, or its run lengths.", "NAME"
    )
    split_column: str | None = option(None, "The column that holds the split.", "NAME")
    fold_column: str | None = option(
        None, "The column that holds the number of a cross-validation fold, or `none`.", "NAME"
    )
    metadata: PathText | None = option(
        None,
        "A CSV or JSON lines file with a row for each image or group, whose other columns become "
        "the samples' metadata.",
        "FILE",
        path="table",
    )
    metadata_column: str | None = option(
        None, "The column of that file which holds each row's key or image path.", "NAME"
    )
    rle_order: Literal["columns", "rows"] | None = option(
        None, "Whether a run-length table counts pixels down columns or along rows."
    )
    checksum: bool = option(False, "Detect changed files by their content, not by size and time.")
