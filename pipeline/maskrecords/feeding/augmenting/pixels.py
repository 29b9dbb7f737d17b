"""Applies the augmentations that work on whole images, in their order."""

import dataclasses

import tensorflow as tf

from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.feeding.augmenting.colors import jitter_color
from maskrecords.feeding.augmenting.degrading import degrade
from maskrecords.feeding.augmenting.draws import Draws
from maskrecords.feeding.augmenting.own_function import apply_function
from maskrecords.feeding.augmenting.warping import warp
from maskrecords.feeding.compiling import call
from maskrecords.feeding.loaded import LoadedBatch
from maskrecords.ops import no_data, overlaps
from maskrecords.ops.geometry import taken_from
from maskrecords.planning.epochs import EpochPlan


def augment_pixels(
    loaded: LoadedBatch, plan: EpochPlan, pixels: PixelFormat, draws: Draws
) -> LoadedBatch:
    """The steps see missing pixels as 0, and those are marked again at the end."""
    augment, use_xla, shapes = plan.options.augment, plan.suits_xla, loaded.shapes
    images, is_known = loaded.images, loaded.is_content
    if pixels.may_lack_data:
        missing = no_data.find(images, pixels.no_data)
        images, is_known = no_data.blanked(images, missing), is_known & ~missing[..., 0]
    if augment.warps:
        images, sources = warp(images, is_known, shapes, augment, draws, use_xla)
        loaded, is_known = _follow(loaded, is_known, sources, use_xla)
    if augment.changes_color:
        images = jitter_color(images, is_known, augment, draws, use_xla)
    if augment.degrades:
        images = degrade(images, is_known, shapes, augment, draws, use_xla)
    if augment.function:
        own_shapes = None if plan.options.batching == "fixed" else shapes
        images, sources = apply_function(
            augment.function, images, loaded.is_content, own_shapes, draws
        )
        loaded, is_known = _follow(loaded, is_known, sources, use_xla)
    if pixels.may_lack_data:
        is_missing = (loaded.is_content & ~is_known)[..., None]
        images = tf.where(is_missing, no_data.marker(pixels.no_data, images.dtype), images)
    return dataclasses.replace(loaded, images=images)


def _follow(
    loaded: LoadedBatch, is_known: tf.Tensor, sources: tf.Tensor, use_xla: bool
) -> tuple[LoadedBatch, tf.Tensor]:
    def move(maps: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(call(taken_from, maps, sources, use_xla=use_xla), sources.shape)

    shape = tf.unstack(tf.shape(sources, tf.int64))
    masks, ignored = (overlaps.follow(one, shape, move) for one in (loaded.masks, loaded.ignored))
    is_content = move(loaded.is_content)
    moved = dataclasses.replace(loaded, is_content=is_content, masks=masks, ignored=ignored)
    return moved, move(is_known)
