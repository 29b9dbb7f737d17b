"""The options that say how to read a source."""

from typing import Annotated, Any, Literal

import pydantic

from maskrecords.decoding.limits import Limits
from maskrecords.options import PathText, option

Unlabelled = Literal["skip", "empty", "reject"]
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


class SourceOptions(Limits):
    """How to read a source."""

    layout: Any = None
    images: PathText | None = option(
        None, "Where the images are, within SRC or elsewhere.", "FOLDER|GLOB"
    )
    masks: PathText | None = option(
        None, "Where the mask files are, within SRC or elsewhere.", "FOLDER|GLOB"
    )
    mask_values: MaskValues | None = option(
        None, "What the values in mask files mean. It is inferred where there is no doubt."
    )
    classes: PathText | None = option(
        None,
        "A table of class names, with values or colours. One in SRC is found by itself.",
        "FILE",
    )
    background: _Choices = option(
        (), "A mask value, class name or colour that is background. May be repeated.", "V"
    )
    ignore: _Choices = option(
        (), "A mask value, class name or colour that is not labelled. May be repeated.", "V"
    )
    unlabelled: Unlabelled | None = option(
        None, "What to do with an image that has no mask or label. Each layout has a default."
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
    rle_order: Literal["columns", "rows"] = option(
        "columns", "Whether a run-length table counts pixels down columns or along rows."
    )
    checksum: bool = option(False, "Detect changed files by their content, not by size and time.")
