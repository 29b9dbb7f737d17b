"""Applies the augmentations that work on whole images, in their order."""

import dataclasses

import numpy as np

from maskrecords.arrays.augmenting.own_function import apply_function
from maskrecords.arrays.augmenting.values import degrade, jitter_color
from maskrecords.arrays.augmenting.warping import warp
from maskrecords.arrays.frames import CONTENT, Frame, taken_from
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.planning.augment import Augment
from maskrecords.planning.draws import Draws
from maskrecords.samples import no_data


def augment_pixels(
    frame: Frame, augment: Augment, pixels: PixelFormat, draws: Draws, place: int
) -> Frame:
    """The steps see missing pixels as 0, and those are marked again at the end."""
    image, is_known = frame.image, frame.covered_by(CONTENT)
    if (missing := no_data.find(image, pixels.no_data)) is not None:
        image, is_known = np.where(missing[..., None], 0, image), is_known & ~missing
    if augment.warps:
        image, sources = warp(image, is_known, augment, draws)
        frame, is_known = _follow(frame, sources), taken_from(is_known, sources)
    if augment.changes_color:
        image = jitter_color(image, is_known, augment, draws)
    if augment.degrades:
        image = degrade(image, is_known, augment, draws, place)
    if augment.function:
        image, sources = apply_function(augment.function, image, frame.covered_by(CONTENT), draws)
        frame, is_known = _follow(frame, sources), taken_from(is_known, sources)
    if missing is not None:
        marker = np.array(np.nan if pixels.no_data is None else pixels.no_data, image.dtype)
        image = np.where((frame.covered_by(CONTENT) & ~is_known)[..., None], marker, image)
    return dataclasses.replace(frame, image=image)


def _follow(frame: Frame, sources: np.ndarray) -> Frame:
    return frame.moved(frame.image, lambda regions: taken_from(regions, sources))
