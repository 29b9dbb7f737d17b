"""The options of a build."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

import pydantic

from maskrecords import storage
from maskrecords.building import option_paths
from maskrecords.building.config_file import read_config
from maskrecords.building.splits.options import SplitOptions
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pixel_types import WideType
from maskrecords.errors import UsageError
from maskrecords.formats.registry import is_built_in, registered_layouts
from maskrecords.options import flag, option
from maskrecords.records.images import ImageFormat
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.samples.regions import RegionShapes
from maskrecords.sources.options import SourceOptions


def _check_depth(depth: int) -> int:
    if depth not in (8, 16):
        raise ValueError("expected 8 or 16")
    return depth


class BuildOptions(SplitOptions, SourceOptions, ShapeOptions):
    """All the options of `maskrecords build`."""

    RIVALS = (("depth", "dtype"),)
    FOR_TILES = ("overlap", "split_regions")

    layout: Any = option(
        None,
        f"The layout of SRC: {', '.join(registered_layouts())}, or your own module:Class or "
        "file.py:Class. It is detected unless you give it.",
        "NAME",
        path="reference",
    )
    channels: int | None = option(
        None, "Channels to store: 1 for grey, 3 for colour, and 2 or 4 for those with alpha.", ge=1
    )
    depth: Annotated[int, pydantic.AfterValidator(_check_depth)] | None = option(
        None, "Bits per pixel value. Needed if 8-bit and 16-bit images are mixed.", "8|16"
    )
    dtype: WideType | None = option(
        None, "Store pixel values in this type. The default is a type that holds them all."
    )
    image_format: ImageFormat = option(
        "auto",
        "How images are stored. auto is lossless: it stores raw pixels if --size is given, and "
        "otherwise the source's own PNG or JPEG file, or a new PNG.",
    )
    jpeg_quality: int = option(95, "The quality for --image-format jpeg.", ge=1, le=100)
    drop_empty: float | None = option(
        None,
        "Drop this share of the train split's tiles and slices that show no object.",
        "SHARE",
        ge=0,
        le=1,
    )
    preprocessing_fn: Any = option(
        None,
        "Your own tf.Transform function, run after the built-in one.",
        "MODULE:FUNCTION",
        path="reference",
    )
    max_rejected: float = option(
        0.01, "Publish nothing if a larger share of the samples is rejected.", "SHARE", ge=0, le=1
    )
    max_removed: float = option(
        0.4,
        "Publish nothing if a larger share of the last version's samples, instances or classes "
        "has vanished. Below 1, it also refuses to lose a whole split.",
        "SHARE",
        ge=0,
        le=1,
    )
    reset: bool = option(
        False, "Keep none of the last version's options and decisions, as in a first build."
    )
    workers: int | None = option(
        None, "Number of worker processes. The default is one per core, and 0 starts none.", ge=0
    )
    beam_args: tuple[str, ...] = ()

    @pydantic.model_validator(mode="after")
    def _check_regions(self) -> Self:
        self.shapes()
        return self

    @classmethod
    def with_config(cls, src: Any, /, **keywords: Any) -> dict[str, Any]:
        """Replaces the keyword `config` by the options in that file, and checks no value."""
        if config := keywords.pop("config", None):
            storage.configure(keywords.get("beam_args") or ())
            given = {name: value for name, value in keywords.items() if value is not None}
            keywords = read_config(config, cls, given, src)
        return keywords

    @classmethod
    def from_keywords(cls, src: Any = None, /, **keywords: Any) -> Self:
        """Adds the options in the file `config`. Keywords that are not ours must be Beam's."""
        keywords = cls.with_config(src, **keywords)
        others = [name for name in keywords if name not in cls.model_fields]
        beam_args = [*keywords.pop("beam_args", ())]
        for name in others:
            value = keywords.pop(name)
            beam_args.append(f"--{name}" if value is True else f"--{name}={value}")
        options = cls(**keywords, beam_args=beam_args)
        if beam_args:
            check_beam_args(beam_args, map(flag, cls.model_fields))
        return options

    def for_source(self, src: Any) -> Self:
        """Also settles the paths among the options."""
        given = {name: getattr(self, name) for name in self.model_fields_set & {*self.path_kinds()}}
        paths = option_paths.of_flags(given, type(self))
        return super().for_source(src).model_copy(update=paths)

    def shapes(self) -> ShapeOptions:
        shapes = ShapeOptions.taken_from(dict(self))
        return RegionShapes.of(shapes, self.split_regions) if self.split_regions else shapes

    def for_workers(self) -> Self:
        """Leaves out the user's objects. Loading their function would load TensorFlow."""
        layout = self.layout if is_built_in(self.layout) else None
        return self.model_copy(update={"layout": layout, "preprocessing_fn": None})

    def lowers_a_limit(self, stored: Mapping[str, Any]) -> bool:
        """Whether a sample that passed under a manifest's options might not pass under these."""
        return any(getattr(self, name) < stored.get(name, 0) for name in Limits.model_fields)

    def for_manifest(self, source_root: str) -> dict[str, Any]:
        """Returns the options that shape the data set. Beam's may hold secrets, so are left out."""
        values = self.model_dump(
            mode="json",
            exclude={"workers", "beam_args", "max_removed", "reset"},
            fallback=lambda value: getattr(value, "__qualname__", type(value).__name__),
        )
        return option_paths.to_store(values | self.stored_splits(), type(self), source_root)


def check_beam_args(arguments: Sequence[str], own_flags: Iterable[str]) -> None:
    """Refuses unknown options, about which Beam itself would only warn."""
    from maskrecords.building.beam.options import unknown_arguments

    if unknown := unknown_arguments(arguments):
        name = unknown[0].partition("=")[0]
        close = difflib.get_close_matches(name, own_flags, n=1)
        advice = f"Did you mean {close[0]}?" if close else "See --help."
        raise UsageError(f"Expected an option of maskrecords or of Beam, found {name!r}. {advice}")
