"""Runs a user's own augmentation, and checks what it returns."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.ops.geometry import as_type
from maskrecords.planning.augment import BLENDED, RESCALED

_TRIAL_SIDE = 64


def apply_function(
    function: Callable[..., Any],
    images: tf.Tensor,
    is_content: tf.Tensor,
    shapes: tf.Tensor | None,
    draws: Draws,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs a user's `Augment.function` on each of `[B, H, W, C]` images.

    `is_content` is false on padding, and `shapes` holds each image's own shape if they differ.
    Returns the images, and where their pixels came from, as `taken_from` takes it.
    """
    canvas = tf.shape(images, tf.int64)[1:3]
    numbers = tf.reshape(tf.range(tf.cast(tf.reduce_prod(canvas), tf.int32)) + 1, canvas)
    masks = tf.where(is_content, numbers, 0)[..., None]
    seeds = draws.integers("function", 2)

    def change(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        given = images[index], masks[index]
        if shapes is not None:
            given = tuple(part[: shapes[index, 0], : shapes[index, 1]] for part in given)
        arguments = *given, seeds[index]
        found = tf.function(function).get_concrete_function(*arguments)(*arguments)
        _check_result(given, found)
        image, mask = found
        faults = _faults(given[0], image, mask)
        checks = [tf.debugging.Assert(~is_so, [text]) for text, is_so in faults]
        with tf.control_dependencies(checks):
            image = as_type(tf.identity(image), images.dtype)
        margins = tf.pad((canvas - tf.shape(given[0], tf.int64)[:2])[:, None], [[0, 1], [1, 0]])
        mask = tf.cast(mask, tf.int32)
        return tf.pad(image, margins), tf.pad(mask, margins)

    changed, moved = tf.map_fn(
        change, tf.range(tf.shape(images)[0]), fn_output_signature=(images.dtype, tf.int32)
    )
    moved = tf.ensure_shape(moved, [*images.shape[:3], 1])
    return tf.ensure_shape(changed, images.shape), moved[..., 0]


def try_function(
    function: Callable[..., Any], shape: tuple[int, int] | None, channels: int, dtype: tf.DType
) -> None:
    """Raises `UsageError` now for floats that would otherwise fail inside the first batch."""
    height, width = shape or (_TRIAL_SIDE, _TRIAL_SIDE)
    numbers = tf.reshape(tf.range(1, height * width + 1), [height, width, 1])
    image = tf.cast(tf.tile(numbers * 37 % int(min(dtype.max, 65535)), [1, 1, channels]), dtype)
    found = tf.function(function)(image, numbers, tf.constant([1, 2], tf.int64))
    _check_result((image, numbers), found)
    for text, is_so in _faults(image, *found):
        if is_so:
            raise UsageError(text)


def _faults(given: tf.Tensor, image: tf.Tensor, mask: tf.Tensor) -> list[tuple[str, tf.Tensor]]:
    """Returns each way in which rounding would ruin floats, and whether it applies."""
    faults = []
    if image.dtype.is_floating and not given.dtype.is_floating:
        peak = tf.cast(tf.reduce_max(tf.abs(image)), tf.float32)
        was_bright = tf.cast(tf.reduce_max(given), tf.float32) > 16 * tf.maximum(peak, 1)
        has_fractions = tf.reduce_any(image != tf.round(image))
        faults.append((RESCALED, was_bright & (peak < 8) & has_fractions))
    if mask.dtype.is_floating:
        faults.append((BLENDED, tf.reduce_any(mask != tf.round(mask))))
    return faults


def _check_result(given: tuple[tf.Tensor, ...], found: Any) -> None:
    is_pair = isinstance(found, tuple | list) and len(found) == 2 and all(map(tf.is_tensor, found))
    if not is_pair or not all(
        after.shape.is_compatible_with(before.shape)
        for before, after in zip(given, found, strict=True)
    ):
        raise UsageError(
            "augment: expected the function to return (image, mask) in the shapes that it was "
            f"given, {given[0].shape} and {given[1].shape}, found {found}. To change the size, "
            "use size= or Augment(crop=)."
        )
