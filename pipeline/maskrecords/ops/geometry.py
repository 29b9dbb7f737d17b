"""`samples.geometry` as graph ops, for images whose shapes are unknown until run time.

An image is `[H, W, C]` or `[B, H, W, C]`, and keeps its dtype. A size is `256` or `(480, 640)`,
or a tensor that holds either.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import tensorflow as tf

from maskrecords.errors import UsageError
from maskrecords.samples.geometry import Shape, ShapeOptions, parse_size

Mode = Literal["fit", "stretch", "crop", "short-side"]
Method = Literal["bilinear", "nearest"]
SizeLike = int | str | Sequence[int]

plain_python = tf.autograph.experimental.do_not_convert
"""Marks a function that never branches on a tensor, so AutoGraph need not rewrite it."""


class GeometryTensors(NamedTuple):
    """A scaling, then a window that crops or pads. Each field is int64 `[..., 2]`, rows first."""

    scaled: tf.Tensor
    origin: tf.Tensor
    size: tf.Tensor


def geometry_of(shape: tf.Tensor, size: Shape, mode: Mode) -> GeometryTensors:
    """Returns how a mode brings images of shapes `[..., 2]` to a size, exactly as `build` does."""
    shape = tf.cast(shape, tf.int64)
    corner = tf.zeros_like(shape)
    frame = corner + size
    if mode == "stretch":
        return GeometryTensors(frame, corner, frame)
    # Each side's length if the other side filled the frame is `stretched / other`.
    stretched, other = shape * size[::-1], tf.reverse(shape, [-1])
    if mode == "fit":
        rounded = (2 * stretched + other) // (2 * other)
        return GeometryTensors(tf.clip_by_value(rounded, 1, frame), corner, frame)
    cover = tf.maximum(stretched // other, frame)
    if mode == "short-side":
        return GeometryTensors(cover, corner, cover)
    return GeometryTensors(cover, _half(cover - frame), frame)


def _half(lengths: tf.Tensor) -> tf.Tensor:
    """Halves whole numbers, rounding to even as torchvision's centre crop does."""
    return (lengths + lengths // 2 % 2) // 2


def shape_of(image: tf.Tensor) -> tf.Tensor:
    """Returns int64 (height, width)."""
    return tf.shape(image, tf.int64)[-3:-1]


def scale(image: tf.Tensor, shape: tf.Tensor, method: Method = "bilinear") -> tf.Tensor:
    """Resamples to `shape`: with antialiasing, or by the rule for masks."""
    shape, source = tf.cast(shape, tf.int64), shape_of(image)
    if method == "nearest":
        for axis in (0, 1):
            taken = (2 * tf.range(shape[axis]) + 1) * source[axis] // (2 * shape[axis])
            image = tf.gather(image, taken, axis=image.shape.rank - 3 + axis)
        return image

    def resample() -> tf.Tensor:
        values = tf.image.resize(image, tf.cast(shape, tf.int32), antialias=True)
        return as_type(values, image.dtype)

    return tf.cond(tf.reduce_all(shape == source), lambda: image, resample)


def as_type(values: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns computed values as pixels: for a type of whole numbers, rounded and within range."""
    if dtype.is_floating:
        return tf.cast(values, dtype)
    return tf.saturate_cast(tf.round(values) if values.dtype.is_floating else values, dtype)


def window(image: tf.Tensor, origin: Any, size: Any) -> tf.Tensor:
    """Returns the `size` pixels from `origin` on, with zeros wherever those are outside."""
    origin, size = tf.cast(origin, tf.int64), tf.cast(size, tf.int64)
    return cut(image, *cut_for(shape_of(image), origin, size, image.shape.rank))


def cut_for(
    shape: tf.Tensor, origin: tf.Tensor, size: tf.Tensor, rank: int = 3
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the arguments of `cut` that give a window, for any number `[..., 2]` at once."""
    first = tf.maximum(origin, 0)
    kept = tf.minimum(origin + size, shape) - first
    around = [[0, 0]] * (first.shape.rank - 1) + [[rank - 3, 1]]
    margins = [tf.pad(side, around) for side in (first - origin, origin + size - first - kept)]
    return tf.pad(first, around), tf.pad(kept, around, constant_values=-1), tf.stack(margins, -1)


def cut(image: tf.Tensor, begin: tf.Tensor, lengths: tf.Tensor, margins: tf.Tensor) -> tf.Tensor:
    return _with_size(tf.pad(tf.slice(image, begin, lengths), margins), image, (None, None))


def orient(image: tf.Tensor, flips: tf.Tensor, is_transposed: tf.Tensor | None) -> tf.Tensor:
    """Reverses the rows and the columns of `[H, W, C]` as bool `flips` says, then transposes."""
    # Only the middle of three axes is reversed quickly, so each case is reshaped to that one.
    shape = tf.shape(image)
    (height, width, _), (upside_down, mirrored) = tf.unstack(shape), tf.unstack(flips)
    outer = tf.where(upside_down, 1, height)
    middle = tf.where(upside_down, height, 1) * tf.where(mirrored, width, 1)
    flipped = tf.reshape(tf.reverse(tf.reshape(image, [outer, middle, -1]), [1]), shape)
    flipped = tf.ensure_shape(flipped, image.shape)
    return flipped if is_transposed is None else transpose(flipped, is_transposed)


def transpose(image: tf.Tensor, is_transposed: tf.Tensor) -> tf.Tensor:
    """Swaps the rows and the columns of `[H, W, C]` if bool `is_transposed` says so."""
    turned = tf.transpose(image, tf.where(is_transposed, [1, 0, 2], [0, 1, 2]))
    return _with_size(turned, image, (None, None))


def taken_from(maps: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """Moves the pixels of `[B, H, W]`.

    For each pixel, `sources` holds 1 + the flat index, within its map, of the pixel that it takes,
    or 0 if it is to be 0.
    """
    numbered = tf.pad(tf.reshape(maps, [tf.shape(maps)[0], -1]), [[0, 0], [1, 0]])
    return tf.gather(numbered, sources, batch_dims=1)


@plain_python
def resize(
    image: tf.Tensor, size: SizeLike, mode: Mode = "fit", *, method: Method = "bilinear"
) -> tf.Tensor:
    """Resizes as `build --size SIZE --resize MODE` does.

    Args:
        image: `[H, W, C]` or `[B, H, W, C]`. Whole numbers are rounded, and the dtype is kept.
        size: One side, or (height, width).
        mode: "fit" scales and pads, "stretch" scales each side, "crop" scales and takes the
            centre, and "short-side" only scales.
        method: "bilinear" is antialiased. "nearest" never blends values, so it suits masks.
    """
    image, (frame, known) = _as_image(image), _as_size(size)
    for name, found, kind in (("mode", mode, Mode), ("method", method, Method)):
        if found not in get_args(kind):
            raise UsageError(f"{name}: expected one of {get_args(kind)}, found {found!r}.")
    if mode == "short-side" and known[0] != known[1]:
        raise UsageError(f"size: expected one number for the short side, found {size!r}.")
    geometry = geometry_of(shape_of(image), frame, mode)
    result = window(scale(image, geometry.scaled, method), geometry.origin, geometry.size)
    return _with_size(result, image, resized_shape(image.shape[-3:-1], known, mode))


def resized_shape(shape: Sequence[Any], size: Sequence[Any], mode: Mode) -> Sequence[int | None]:
    """Returns what is known before run time of the (height, width) that `resize` gives."""
    height, width = shape
    if mode != "short-side":
        return size
    if not (height and width and size[0]):
        return None, None
    return ShapeOptions(size=size, resize=mode).geometries((height, width))[0].size


def resize_short_side(image: tf.Tensor, size: int, *, method: Method = "bilinear") -> tf.Tensor:
    """Scales the short side to `size`, as torchvision's `Resize(size)`: 480x640 to 256x341."""
    return resize(image, size, "short-side", method=method)


def fit(image: tf.Tensor, size: SizeLike, *, method: Method = "bilinear") -> tf.Tensor:
    """Scales to fit inside `size`, then pads with zeros below and to the right."""
    return resize(image, size, "fit", method=method)


@plain_python
def center_crop(image: tf.Tensor, size: SizeLike) -> tf.Tensor:
    """Returns the central `size` pixels, as torchvision's `CenterCrop`, which pads with zeros."""
    image, (frame, known) = _as_image(image), _as_size(size)
    spare = shape_of(image) - frame
    origin = tf.where(spare < 0, -(-spare // 2), _half(spare))
    return _with_size(window(image, origin, frame), image, known)


@plain_python
def center_square(image: tf.Tensor) -> tf.Tensor:
    """Returns the largest central square, unscaled."""
    image = _as_image(image)
    shape = shape_of(image)
    side = tf.reduce_min(shape)
    square = window(image, _half(shape - side), tf.stack([side, side]))
    return _with_size(square, image, square_shape(image.shape[-3:-1]))


def square_shape(shape: Sequence[Any]) -> Sequence[int | None]:
    """Returns what is known before run time of the (height, width) that `center_square` gives."""
    return [min(shape) if all(shape) else None] * 2


@plain_python
def pad(image: tf.Tensor, size: SizeLike) -> tf.Tensor:
    """Pads with zeros below and to the right, up to `size`. A larger image is an error."""
    image, (frame, known) = _as_image(image), _as_size(size)
    shape = shape_of(image)
    message = ["pad: the image is larger than the size. Use fit. They are", shape, frame]
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(shape <= frame), message)]):
        return _with_size(window(image, (0, 0), frame), image, known)


def _as_image(image: Any) -> tf.Tensor:
    if isinstance(image, tf.RaggedTensor):
        if image.shape.rank != 3:
            raise UsageError("Expected images of one shape, found a ragged batch. Unbatch it.")
        image = image.to_tensor()
    image = tf.convert_to_tensor(image)
    if image.shape.rank is None:
        # `tf.io.decode_image` gives no rank. Like `tf.image`, we take that for a single image.
        return tf.ensure_shape(image, [None, None, None])
    if image.shape.rank not in (3, 4):
        raise UsageError(
            f"Expected an image [H, W, C] or a batch [B, H, W, C], found shape {image.shape}. "
            "Give a mask its channel axis with mask[..., None]."
        )
    return image


def _as_size(size: Any) -> tuple[Any, Sequence[Any]]:
    """Returns (height, width), and what is known of it before run time."""
    known = tf.get_static_value(size)
    if known is None and tf.is_tensor(size):
        return tf.broadcast_to(tf.cast(size, tf.int64), [2]), (None, None)
    try:
        frame = parse_size(known.tolist() if hasattr(known, "tolist") else known)
    except UsageError as error:
        raise UsageError(f"size: {error}, found {size!r}.") from None
    return frame, frame


def _with_size(result: tf.Tensor, image: tf.Tensor, size: Sequence[int | None]) -> tf.Tensor:
    """Gives a result the static shape of `image`, with another height and width."""
    return tf.ensure_shape(result, [*image.shape[:-3], *size, image.shape[-1]])
