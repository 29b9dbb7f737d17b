"""`Augment`: which random changes to make, and its text form."""

import inspect
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import pydantic

from maskrecords.errors import UsageError
from maskrecords.options import KeywordOptions
from maskrecords.samples.geometry import Size

_Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]
Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]

KNOTS = 5
"""`elastic` moves a grid of this many points along each side, and the pixels between follow."""

# What a user's function can get wrong.
RESCALED = (
    "augment: expected the function to return an image in the range of values that it was given, "
    "found floats scaled to about 0 to 1, or around 0. Scale them back, and leave the scaling to "
    "normalize=."
)
BLENDED = (
    "augment: expected the function to move the mask's whole numbers, found blends of them. Each "
    "value stands for a pixel, so resample the mask by nearest neighbour."
)

# Their transforms take any arguments, and would not move the mask as a mask.
_LIBRARIES = ("albumentations", "torchvision")
_COLOR = ("brightness", "contrast", "saturation")
# The value of an augmentation that is named without one.
_USUAL = {
    "flip": "horizontal",
    "turn": True,
    "scale": (0.75, 1.25),
    "foreground": 0.5,
    "paste": 0.5,
    "rotate": 15,
    "elastic": 0.03,
    "hue": 0.05,
    "gamma": 0.4,
    "blur": 1.5,
    "noise": 0.05,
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
        paste: The share of samples onto which each object of another sample is pasted, with a
            chance of one half.
        rotate: Rotate about the centre by up to this many degrees, either way.
        elastic: Bend smoothly, by up to this fraction of the shorter side along each axis.
        brightness: Multiply by a factor within this much of 1.
        contrast: Multiply the distance from the image's mean by a factor within this much of 1.
        saturation: Multiply the distance from grey by a factor within this much of 1.
        hue: Rotate colours by up to this fraction of the circle, at most 0.5.
        gamma: Raise the values, within the image's own range, to a power from `1 / (1 + gamma)` to
            `1 + gamma`.
        blur: Blur with a Gaussian whose deviation is up to this many pixels.
        noise: Add Gaussian noise whose deviation is up to this fraction of the image's range.
        function: `function(image, mask, seed)`, which returns `(image, mask)` in the same shapes.
            `image` is `[H, W, C]` as stored, and `seed` suits `tf.random.stateless_*`. `mask` is
            not the labels: it is int32 `[H, W, 1]`, and each value is that pixel's index from 1.
            Move it as you move the image, without blending and with 0 for padding. Every target
            is then moved in the same way. `ArrayDataset` gives NumPy arrays and a whole number,
            spaces the indices out so as to notice blending, and lets the function change the size.
    """

    scale: tuple[Positive, Positive] | None = None
    crop: Size | None = None
    foreground: _Fraction = 0
    flip: Literal["horizontal", "vertical", "both"] | None = None
    turn: bool = False
    paste: _Fraction = 0
    rotate: Annotated[float, pydantic.Field(ge=0, le=180)] = 0
    elastic: Annotated[float, pydantic.Field(ge=0, le=0.25)] = 0
    brightness: _Fraction = 0
    contrast: _Fraction = 0
    saturation: _Fraction = 0
    hue: Annotated[float, pydantic.Field(ge=0, le=0.5)] = 0
    gamma: Annotated[float, pydantic.Field(ge=0, le=9)] = 0
    blur: Annotated[float, pydantic.Field(ge=0, le=10)] = 0
    noise: _Fraction = 0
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
        if type(function).__module__.startswith(_LIBRARIES):
            raise ValueError(
                "expected function(image, mask, seed) -> (image, mask), which calls this transform "
                "and tells it which is the mask, as in docs/pytorch.md"
            )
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

    @property
    def warps(self) -> bool:
        return bool(self.rotate or self.elastic)

    @property
    def degrades(self) -> bool:
        return bool(self.gamma or self.blur or self.noise)

    @property
    def blur_radius(self) -> int:
        return math.ceil(3 * self.blur)

    @property
    def changes_pixels(self) -> bool:
        """Whether some step works on whole images, after they are placed and pasted on."""
        return self.warps or self.changes_color or self.degrades or bool(self.function)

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
