"""The options of a build."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import pydantic

from maskrecords.building.splits import parse_shares
from maskrecords.decoding.limits import Limits
from maskrecords.errors import UsageError
from maskrecords.formats.registry import registered_layouts
from maskrecords.options import flag, option
from maskrecords.records.images import ImageFormat
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.sources.options import SourceOptions


def _check_depth(depth: int) -> int:
    if depth not in (8, 16):
        raise ValueError("expected 8 or 16")
    return depth


class BuildOptions(SourceOptions, ShapeOptions):
    """Everything that `maskrecords build` can be told."""

    layout: Any = option(
        None,
        f"The layout of SRC: {', '.join(registered_layouts())}, or your own module:Class. It is "
        "detected unless you give it.",
        "NAME",
    )
    channels: int | None = option(
        None, "Channels of every image: 1 grey, 3 colour, 2 and 4 with alpha.", ge=1
    )
    depth: Annotated[int, pydantic.AfterValidator(_check_depth)] | None = option(
        None, "Bits a value. Needed where 8- and 16-bit images are mixed.", "8|16"
    )
    image_format: ImageFormat = option(
        "auto",
        "How records hold images. auto loses nothing: raw pixels with --size, and otherwise the "
        "source's own PNG or JPEG bytes, or PNG.",
    )
    jpeg_quality: int = option(95, "For --image-format jpeg.", ge=1, le=100)
    splits: Annotated[dict[str, float], pydantic.BeforeValidator(parse_shares)] | None = option(
        None,
        "Shares of a stable hash split. The default is the source's own splits, or else "
        "train=0.8,eval=0.2.",
        "NAME=SHARE,...",
    )
    preprocessing_fn: Any = option(
        None, "A tf.Transform function to analyze on top of the built-in one.", "MODULE:FUNCTION"
    )
    max_rejected: float = option(
        0.01, "Publish nothing if a larger share of the samples is rejected.", "SHARE", ge=0, le=1
    )
    max_removed: float = option(
        0.4,
        "Publish nothing if a larger share of the last version's samples, or of their labels, "
        "has vanished from the source.",
        "SHARE",
        ge=0,
        le=1,
    )
    workers: int | None = option(
        None, "Worker processes; one a core unless given. 0 runs everything in this process.", ge=0
    )
    beam_args: tuple[str, ...] = ()

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Takes keywords that are not ours as Beam's options, and refuses any others."""
        others = [name for name in keywords if name not in cls.model_fields]
        beam_args = [*keywords.pop("beam_args", ())]
        for name in others:
            value = keywords.pop(name)
            beam_args.append(f"--{name}" if value is True else f"--{name}={value}")
        options = cls(**keywords, beam_args=beam_args)
        if beam_args:
            _check_beam_args(beam_args)
        return options

    def shapes(self) -> ShapeOptions:
        return ShapeOptions.taken_from(dict(self))

    def lowers_a_limit(self, stored: Mapping[str, Any]) -> bool:
        """Whether a sample that passed under a manifest's options might not pass under these."""
        return any(getattr(self, name) < stored.get(name, 0) for name in Limits.model_fields)

    def for_manifest(self) -> dict[str, Any]:
        """Returns the options that shape the data set. Beam's may hold secrets, and stay out."""
        return self.model_dump(
            mode="json",
            exclude={"workers", "beam_args", "max_rejected", "max_removed"},
            fallback=lambda value: getattr(value, "__qualname__", type(value).__name__),
        )


def _check_beam_args(arguments: Sequence[str]) -> None:
    """Beam itself lets an option that it does not know pass with a warning."""
    from maskrecords.building.beam.options import unknown_arguments

    if unknown := unknown_arguments(arguments):
        name = unknown[0].partition("=")[0]
        close = difflib.get_close_matches(name, map(flag, BuildOptions.model_fields), n=1)
        advice = f"Did you mean {close[0]}?" if close else "See `maskrecords build --help`."
        raise UsageError(f"Expected an option of maskrecords or of Beam, found {name!r}. {advice}")
