"""Runs a user's own augmentation on NumPy arrays, and checks what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.planning.augment import BLENDED, RESCALED
from maskrecords.planning.draws import Draws
from maskrecords.samples.resizing import as_type

# Libraries warp masks as float32, which has every whole number up to this.
_EXACT = 2**24


def apply_function(
    function: Callable[..., Any], image: np.ndarray, is_content: np.ndarray, draws: Draws
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the new image, of any size, and each pixel's source, counted from 1."""
    # The pixels' numbers lie far apart, so that a blend of them shows even if it was rounded.
    step = max(1, _EXACT // is_content.size)
    highest = step * is_content.size
    numbers = np.arange(step, highest + 1, step, dtype=np.int32).reshape(is_content.shape)
    seed = int(draws.integers("function", 1)[0]) % 2**32
    found = function(image.copy(), (numbers * is_content)[..., None], seed)
    changed, mask = _as_arrays(found, image.shape[2])
    if changed.dtype.kind == "f" and image.dtype.kind != "f" and _is_rescaled(image, changed):
        raise UsageError(RESCALED)
    if mask.min() < 0 or mask.max() > highest or not _holds(mask.dtype, highest):
        raise UsageError(
            f"augment: expected the function to keep the mask's numbers, which go up to "
            f"{highest:,}, and to pad it with 0, found {mask.dtype} from {mask.min()} to "
            f"{mask.max()}. Move it by nearest neighbour, and keep its type."
        )
    sources = mask[..., 0].astype(np.int32, copy=False) // step
    if (sources * step != mask[..., 0]).any():
        raise UsageError(BLENDED)
    return as_type(changed, image.dtype), sources


def _is_rescaled(image: np.ndarray, changed: np.ndarray) -> bool:
    peak = np.abs(changed).max()
    if peak < 8 and image.max() > 16 * max(peak, 1):
        return bool((changed != changed.round()).any())
    return bool(abs(changed.mean()) < 1e-3 and abs(changed.std() - 1) < 1e-3)


def _as_arrays(found: Any, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """OpenCV drops an axis of one channel, so that may be missing."""
    if isinstance(found, dict):
        raise UsageError(
            "augment: expected the function to return (image, mask), found a dict. For "
            'Albumentations, return result["image"], result["mask"].'
        )
    parts = [np.asarray(part) for part in found] if isinstance(found, tuple | list) else []
    parts = [part[..., None] if part.ndim == 2 else part for part in parts]
    shapes = [part.shape for part in parts]
    size = shapes[0][:2] if shapes else ()
    if shapes != [(*size, channels), (*size, 1)] or 0 in size:
        raise UsageError(
            f"augment: expected the function to return (image, mask) in the shapes [H, W, "
            f"{channels}] and [H, W, 1], found {shapes or type(found).__name__}. Put the channels "
            "last again, and move both alike."
        )
    return parts[0], parts[1]


def _holds(dtype: np.dtype, highest: int) -> bool:
    """Whether a type has every whole number up to this."""
    if dtype.kind == "f":
        return highest <= 2 ** (np.finfo(dtype).nmant + 1)
    return dtype.kind in "iu" and highest <= np.iinfo(dtype).max
