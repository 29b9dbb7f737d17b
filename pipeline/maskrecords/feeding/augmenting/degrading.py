"""Gamma, blur and noise. Each works within an image's own range of values, so on any type."""

import functools
import math

import tensorflow as tf

from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.compiling import call
from maskrecords.ops import geometry
from maskrecords.planning.augment import Augment


def degrade(
    images: tf.Tensor,
    is_known: tf.Tensor,
    shapes: tf.Tensor,
    augment: Augment,
    draws: Draws,
    use_xla: bool,
) -> tf.Tensor:
    """Changes the known pixels of `[B, H, W, C]` images. The others take no part."""

    def draw(name: str, low: float, high: float) -> tf.Tensor:
        return tf.cast(draws.uniform(name, low, high), tf.float32)[..., None, None]

    powers = kernels = noise = None
    if augment.gamma:
        powers = tf.exp(draw("gamma", -math.log1p(augment.gamma), math.log1p(augment.gamma)))
    if augment.blur:
        steps = tf.range(-augment.blur_radius, augment.blur_radius + 1, dtype=tf.float32)
        kernels = tf.exp(-0.5 * (steps / tf.maximum(draw("blur", 0, augment.blur), 1e-3)) ** 2)
    if augment.noise:
        noise = draw("noise", 0, augment.noise) * _normal(images, shapes, draws)
    changed = call(_degrade, images, is_known, powers, kernels, noise, use_xla=use_xla)
    return tf.ensure_shape(changed, images.shape)


def _normal(images: tf.Tensor, shapes: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Draws in each image's own shape, since the batch's depends on the other images."""
    places = tf.cast(tf.range(tf.size(draws.leaders)) - draws.leaders, tf.int64)
    seeds, channels = draws.integers("grain", 2) + places[:, None], images.shape[-1]

    def one(index: tf.Tensor) -> tf.Tensor:
        values = tf.random.stateless_normal([*tf.unstack(shapes[index]), channels], seeds[index])
        return geometry.window(values, (0, 0), geometry.shape_of(images))

    return tf.map_fn(one, tf.range(tf.size(places)), fn_output_signature=tf.float32)


def _degrade(
    images: tf.Tensor,
    is_known: tf.Tensor,
    powers: tf.Tensor | None,
    kernels: tf.Tensor | None,
    noise: tf.Tensor | None,
) -> tf.Tensor:
    values, is_known, axes = tf.cast(images, tf.float32), is_known[..., None], [1, 2, 3]
    low = tf.reduce_min(tf.where(is_known, values, tf.float32.max), axes, keepdims=True)
    span = tf.reduce_max(tf.where(is_known, values - low, 0), axes, keepdims=True)
    if powers is not None:
        shares = tf.math.divide_no_nan(tf.where(is_known, values - low, 0), span)
        values = low + span * shares**powers
    if kernels is not None:
        planes = tf.concat([tf.where(is_known, values, 0), tf.cast(is_known, tf.float32)], -1)
        sums = functools.reduce(lambda x, axis: _convolve(x, kernels, axis), (1, 2), planes)
        values = tf.math.divide_no_nan(sums[..., :-1], sums[..., -1:])
    if noise is not None:
        values += span * noise
    return tf.where(is_known, geometry.as_type(values, images.dtype), images)


def _convolve(planes: tf.Tensor, kernels: tf.Tensor, axis: int) -> tf.Tensor:
    """Convolves each of `[B, H, W, C]` along one axis with its own of `[B, 1, 1, taps]`."""
    taps, is_axis = kernels.shape[-1], [int(other == axis) for other in range(4)]
    padded = tf.pad(planes, [[taps // 2 * flag] * 2 for flag in is_axis])
    return sum(
        tf.slice(padded, [tap * flag for flag in is_axis], tf.shape(planes))
        * kernels[..., tap : tap + 1]
        for tap in range(taps)
    )
