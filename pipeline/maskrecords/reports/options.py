"""The options of `check`, `report`, `show` and `export`."""

from typing import Annotated, Any, Literal

import pydantic

from maskrecords.options import Options, option
from maskrecords.reports.findings import KINDS
from maskrecords.samples.geometry import ShapeOptions

_KIND_NAMES = tuple(kind.name for kind in KINDS)


def _as_kinds(given: Any) -> Any:
    kinds = _as_names(given)
    if not set(kinds) <= set(_KIND_NAMES):
        raise ValueError(f"expected some of {', '.join(_KIND_NAMES)}")
    return kinds


def _as_names(given: Any) -> Any:
    texts = given if isinstance(given, list | tuple | set) else [given]
    return tuple(part.strip() for text in texts for part in str(text).split(","))


class FindingOptions(Options):
    """What to look for, and how hard."""

    skip: Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_kinds)] = option(
        (), f"Do not look for this: {', '.join(_KIND_NAMES)}. May be repeated.", "KIND"
    )
    max_decoded: int = option(
        2000, "Decode at most this many images to confirm near copies or inverted masks.", ge=0
    )


class CheckOptions(FindingOptions):
    """Everything that `maskrecords check` can be told."""

    fail_on: Literal["warning", "error", "never"] = option(
        "warning", "The mildest finding that fails the check."
    )


class ReportOptions(FindingOptions):
    """Everything that `maskrecords report` can be told."""

    gallery: int = option(300, "Show at most this many samples.", ge=0, le=10_000)


class ShowOptions(ShapeOptions):
    """The arguments of `input_fn` that `maskrecords show` can be told."""

    split: str | None = option(None, "The split to draw from; train, if there is one.", "NAME")
    augment: str | None = option(
        None,
        "Random changes, such as flip,turn,scale,color or flip=both,crop=96,foreground.",
        "NAME,...",
    )
    targets: Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_names)] = option(
        (), "The targets to draw; masks, boxes, weights and labels unless given.", "NAME,..."
    )
    seed: int = option(0, "Of the choice of samples and of the augmentation.")


class ExportOptions(Options):
    """Everything that `maskrecords export` can be told."""

    format: Literal["coco", "model-garden", "folders"] = option(
        ..., "COCO JSON with RLE masks, TFRecords for Model Garden, or a folder for each sample."
    )
