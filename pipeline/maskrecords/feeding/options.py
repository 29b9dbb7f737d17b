"""The arguments of `input_fn`, checked before any file is read. Loads no TensorFlow."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from maskrecords.errors import UsageError
from maskrecords.options import KeywordOptions, PathText
from maskrecords.samples.geometry import ShapeOptions, Size
from maskrecords.samples.normalization import NormalizationText

_Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]
_Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]
_Count = pydantic.PositiveInt

_COLOR = ("brightness", "contrast", "saturation")
# The value of an augmentation that is named without one.
_USUAL = {
    "flip": "horizontal",
    "turn": True,
    "scale": (0.75, 1.25),
    "foreground": 0.5,
    "hue": 0.05,
    **dict.fromkeys(("color", *_COLOR), 0.2),
}


class Augment(KeywordOptions):
    """Random changes, applied in the order listed. One draw moves the image and every target.

    Attributes:
        scale: The lowest and highest factor to zoom by. The frame keeps its size.
        crop: The size of a window at a random place. A smaller image is padded.
        foreground: The share of windows that are placed so as to hold an instance's pixel.
        flip: "horizontal", "vertical" or "both"; each happens to half the samples.
        turn: Turn by 0, 90, 180 or 270 degrees.
        brightness: Multiply by a factor within this much of 1.
        contrast: Multiply the distance from the image's mean by a factor within this much of 1.
        saturation: Multiply the distance from grey by a factor within this much of 1.
        hue: Rotate colours by up to this fraction of the circle, at most 0.5.
        function: `function(image, mask, seed)`, which returns `(image, mask)` in the same shapes.
            `image` is `[H, W, C]` as stored, and `seed` suits `tf.random.stateless_*`. `mask` is
            not the labels: it is int32 `[H, W, 1]`, and each value is that pixel's index from 1.
            Move it as you move the image, without blending and with 0 for padding. Every target
            is then moved in the same way.
    """

    scale: tuple[_Positive, _Positive] | None = None
    crop: Size | None = None
    foreground: _Fraction = 0
    flip: Literal["horizontal", "vertical", "both"] | None = None
    turn: bool = False
    brightness: _Fraction = 0
    contrast: _Fraction = 0
    saturation: _Fraction = 0
    hue: Annotated[float, pydantic.Field(ge=0, le=0.5)] = 0
    function: Callable[..., Any] | None = None

    @pydantic.field_validator("flip", mode="before")
    @classmethod
    def _read_flip(cls, flip: Any) -> Any:
        return (_USUAL["flip"] if flip else None) if isinstance(flip, bool) else flip

    @pydantic.field_validator("function")
    @classmethod
    def _check_function(cls, function: Callable[..., Any] | None) -> Any:
        try:
            if function:
                inspect.signature(function).bind("image", "mask", "seed")
        except TypeError:
            raise ValueError("expected function(image, mask, seed) -> (image, mask)") from None
        return function

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.scale and self.scale[0] > self.scale[1]:
            raise ValueError(f"scale: expected (lowest, highest), found {self.scale}.")
        if self.foreground and not self.moves_window:
            raise ValueError("foreground places a random window. Add crop or scale.")
        return self

    @property
    def moves_window(self) -> bool:
        return bool(self.crop or self.scale)

    @property
    def changes_color(self) -> bool:
        return bool(self.brightness or self.contrast or self.saturation or self.hue)

    @classmethod
    def parse(cls, value: Any) -> "Augment":
        """Reads any form of `input_fn`'s `augment`, such as "flip,crop=224,scale=0.5:2,color"."""
        if isinstance(value, Augment):
            return value
        if value is None or isinstance(value, bool):
            return cls(flip=value)
        if callable(value):
            return cls(function=value)
        if isinstance(value, dict):
            return cls(**value)
        parts = value.split(",") if isinstance(value, str) else value
        if not isinstance(parts, list | tuple) or not all(isinstance(p, str) for p in parts):
            raise UsageError(
                f"Expected an Augment, a function or text such as 'flip,crop=224', found {value!r}."
            )
        fields: dict[str, Any] = {}
        for part in filter(None, map(str.strip, parts)):
            name, _, text = map(str.strip, part.partition("="))
            if not text and name not in _USUAL:
                raise UsageError(f"Expected crop=SIZE or some of {list(_USUAL)}, found {part!r}.")
            setting = text.split(":") if ":" in text else text or _USUAL[name]
            fields |= dict.fromkeys(_COLOR if name == "color" else [name], setting)
        return cls(**fields)


def _as_names(targets: Any) -> Any:
    return (targets,) if isinstance(targets, str) else targets


def _as_lists(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


class ShapeKeywords(KeywordOptions, ShapeOptions):
    """The shape that images are given while they are read."""


class InputOptions(ShapeKeywords):
    """See `input_fn`."""

    split: str
    batch_size: _Count
    targets: Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_names)]
    batching: Literal["fixed", "bucket", "ragged"]
    buckets: _Count | Annotated[tuple[Size, ...], pydantic.Field(min_length=1)] | None
    normalize: NormalizationText
    training: bool
    augment: Augment
    seed: Annotated[int, pydantic.Field(ge=-(2**63), lt=2**63)]
    skip: Annotated[int, pydantic.Field(ge=0, lt=2**40)]
    as_supervised: bool
    class_weights: bool
    max_instances: _Count | None
    mini_mask_size: Size
    grid_size: Size
    anchors: Annotated[
        _Count | Annotated[tuple[tuple[_Positive, _Positive], ...], pydantic.Field(min_length=1)],
        pydantic.BeforeValidator(_as_lists),
    ]
    sparse_grid: bool
    window: _Count | None
    shift: _Count | None
    version: int | None
    transform: PathText | None
    device: str | None

    def __init__(self, *, augment: Any, **values: Any) -> None:
        try:
            augment = Augment.parse(augment)
        except UsageError as error:
            raise UsageError(f"augment: {error}") from None
        super().__init__(**{**values, "augment": augment})

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.buckets and self.batching != "bucket":
            raise ValueError('buckets applies to batching="bucket". Add that, or leave it out.')
        if self.shift and not self.window:
            raise ValueError("shift is the step between windows. Add window=, or leave it out.")
        if self.as_supervised and not set(self.targets) - {"weights"}:
            raise ValueError('as_supervised needs something to learn, such as targets="semantic".')
        return self

    @property
    def frames(self) -> int:
        """The number of samples in one entry of a batch."""
        return self.window or 1
