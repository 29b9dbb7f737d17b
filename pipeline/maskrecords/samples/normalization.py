"""The ways in which stored values become a model's input. `ops.scaling` carries them out."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pydantic

from maskrecords.errors import UsageError

_PLAIN = ("standard", "unit", "none", "imagenet")
_USUAL_PERCENTILES = (1, 99)
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_EXPECTED = (
    "expected standard, unit, none, imagenet, window=LOW:HIGH, percentiles, percentiles=LOW:HIGH "
    "or mean=M,deviation=D, with one M and D for all channels or one for each, as in mean=1:2:3"
)


class Normalization(NamedTuple):
    """A name, with the `bounds` of a window or of percentiles, or a fixed mean and deviation."""

    name: str
    bounds: tuple[float, ...] = ()
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Reads text such as "window=-160:240" or the same as a dict, or raises `ValueError`."""
        if isinstance(given, str) and given.strip() in _PLAIN:
            return cls(given.strip())
        fields = _fields_of(given)
        if fields.keys() == {"mean", "deviation"}:
            if not fields["mean"] or min(fields["deviation"], default=0) <= 0:
                raise ValueError("expected a mean, and deviations above 0")
            return cls("fixed", **fields)
        if fields.keys() not in ({"window"}, {"percentiles"}):
            raise ValueError(_EXPECTED)
        ((name, bounds),) = fields.items()
        bounds = bounds or (_USUAL_PERCENTILES if name == "percentiles" else ())
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise ValueError(f"expected {name}=LOW:HIGH, with the lower number first")
        if name == "percentiles" and (bounds[0] < 0 or not 1 < bounds[1] <= 100):
            raise ValueError("expected percentiles from 0 to 100, such as percentiles=1:99")
        return cls(name, bounds)

    def __str__(self) -> str:
        fields = {self.name: self.bounds, "mean": self.mean, "deviation": self.deviation}
        parts = (f"{name}={':'.join(map(str, v))}" for name, v in fields.items() if v)
        return ",".join(parts) or self.name

    def for_images(self, channels: int, dtype: str) -> "Normalization":
        """Gives `unit` and `imagenet` their numbers, or raises if the images do not suit."""
        peak = np.iinfo(dtype).max if dtype.startswith("uint") else None
        found = f"found {channels} x {dtype}"
        if self.name == "unit":
            if not peak:
                raise UsageError(
                    f"normalize: expected images of uint8 or uint16 for unit, {found}, which has "
                    "no white. Give window=LOW:HIGH or percentiles."
                )
            return Normalization("fixed", mean=(0,), deviation=(peak,))
        if self.name == "imagenet":
            if not peak or channels != 3:
                grey = "Build grey images with --channels 3, or give" if peak else "Give"
                raise UsageError(
                    f"normalize: expected RGB images of uint8 or uint16 for imagenet, {found}. "
                    f"{grey} mean=M,deviation=D."
                )
            mean, deviation = (tuple(peak * value for value in part) for part in _IMAGENET)
            return Normalization("fixed", mean=mean, deviation=deviation)
        if not {len(self.mean), len(self.deviation)} <= {0, 1, channels}:
            raise UsageError(
                f"normalize: expected one mean and deviation, or one for each of {channels} "
                f"channels, found {len(self.mean)} and {len(self.deviation)}."
            )
        if peak and self.mean and max(self.mean) <= 1 and max(self.deviation) < 1:
            raise UsageError(
                f"normalize: expected a mean and deviation of the stored values, which go up to "
                f"{peak}, found {self}. If they are for values from 0 to 1, multiply by {peak}."
            )
        return self


def _fields_of(given: Any) -> dict[str, tuple[float, ...]]:
    try:
        if isinstance(given, str):
            parts = (part.partition("=") for part in given.split(","))
            given = {name.strip(): text.split(":") if text else [] for name, _, text in parts}
        fields = {
            "deviation" if name == "std" else name: tuple(map(float, np.ravel(numbers)))
            for name, numbers in given.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise ValueError(_EXPECTED) from None
    if not all(math.isfinite(number) for numbers in fields.values() for number in numbers):
        raise ValueError("expected finite numbers")
    return fields


NormalizationText = Annotated[
    str, pydantic.BeforeValidator(lambda given: str(Normalization.parse(given)))
]
"""A normalization in any of its forms, which is kept as text."""
