"""Moves each sample's image and its masks by the same geometry."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from maskrecords.feeding.resampling import Resampler
from maskrecords.ops import geometry
from maskrecords.ops.rectangles import Rectangles
from maskrecords.samples.geometry import Shape

_ImageFunction = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Placement:
    """A scaling, a window, flips and a transposition, in that order.

    Tensors are `[B, 2]`, rows first. A step that no sample needs is left out of the graph.

    Attributes:
        stored: The shape of the stored image.
        scaled: The shape that it is scaled to.
        origin: The window's corner in the scaled image.
        size: The window's shape.
        scales: Whether `scaled` can differ from `stored`.
        crops: Whether the window can differ from the scaled image.
        flips: Whether to reverse the rows, and the columns.
        is_transposed: `[B]`, whether to swap rows and columns.
    """

    stored: tf.Tensor
    scaled: tf.Tensor
    origin: tf.Tensor
    size: tf.Tensor
    scales: bool
    crops: bool
    flips: tf.Tensor | None = None
    is_transposed: tf.Tensor | None = None

    @property
    def is_identity(self) -> bool:
        return not (self.scales or self.crops) and self.flips is None

    @property
    def shapes(self) -> tf.Tensor:
        """The shape that each image ends with."""
        if self.is_transposed is None:
            return self.size
        return tf.where(self.is_transposed[:, None], self.size[:, ::-1], self.size)

    def image_mover(self, resample: _ImageFunction) -> _ImageFunction:
        """Returns a function that moves the `[H, W, C]` image of the sample at an index."""
        # Ops inside the loop over images cost far more than ops on the whole batch.
        cuts = geometry.cut_for(self.scaled, self.origin, self.size)

        def move_image(image: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
            if self.scales:
                image = resample(image, tf.gather(self.scaled, index))
            if self.crops:
                image = geometry.cut(image, *(tf.gather(part, index) for part in cuts))
            if self.flips is None:
                return image
            turn = None if self.is_transposed is None else tf.gather(self.is_transposed, index)
            return geometry.orient(image, tf.gather(self.flips, index), turn)

        return move_image

    def compiled_mover(self, resample: _ImageFunction, size: Shape) -> _ImageFunction:
        """Returns a faster `image_mover`, for uint8 images whose windows all have this size."""
        flips = tf.zeros_like(self.size, tf.bool) if self.flips is None else self.flips
        resampler = Resampler(self.stored, self.scaled, self.origin, flips, size)
        move_plainly = self.image_mover(resample)

        def move_quickly(image: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
            window = resampler.window(image, index)
            if self.is_transposed is None:
                return window
            return geometry.transpose(window, tf.gather(self.is_transposed, index))

        return lambda image, index: tf.cond(
            resampler.suits(index),
            lambda: move_quickly(image, index),
            lambda: move_plainly(image, index),
        )

    def move(self, rectangles: Rectangles) -> Rectangles:
        if self.scales:
            rectangles = rectangles.scale(self.stored, self.scaled)
        if self.crops:
            rectangles = rectangles.crop(self.origin, self.size)
        if self.flips is not None:
            rectangles = rectangles.flip(self.flips, self.size)
        if self.is_transposed is not None:
            rectangles = rectangles.transpose(self.is_transposed)
        return rectangles

    def move_runs(self, runs: Rectangles) -> Rectangles:
        """Moves stored runs, and returns rectangles that are again one pixel high and not empty."""
        moved = self.move(runs)
        if self.scales or self.is_transposed is not None:
            return moved.lines()
        return moved.where(moved.areas > 0) if self.crops else moved
