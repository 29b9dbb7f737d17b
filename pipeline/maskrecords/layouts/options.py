"""The options that say how to read a source."""

from typing import Any, Literal

from maskrecords.options import option
from maskrecords.samples.limits import Limits

Unlabelled = Literal["skip", "empty", "reject"]


class SourceOptions(Limits):
    """How to read a source."""

    layout: Any = option(None, "How SRC is laid out. Detected unless given.", "NAME")
    unlabelled: Unlabelled | None = option(
        None, "What becomes of an image with no mask or label. The default follows the layout."
    )
    group_by: str | None = option(
        None,
        "Keep samples in one split if this regular expression finds the same text in their keys, "
        "or if this column of a table is the same.",
        "REGEX|COLUMN",
    )
    checksum: bool = option(False, "Tell changed files by their content, not by size and time.")
