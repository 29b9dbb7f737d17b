"""Applies one geometry to a sample's image and masks."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from PIL import Image

from maskrecords.native.resampling import resize
from maskrecords.samples import no_data, runs
from maskrecords.samples.geometry import Geometry, Shape, ShapeOptions, nearest
from maskrecords.samples.sample import Sample


def scale_image(image: np.ndarray, shape: Shape, no_data_value: float | None = None) -> np.ndarray:
    """Resamples `[H, W, C]` bilinearly with antialiasing, each channel on its own.

    Missing pixels blend into no others. They are scaled as a mask is.
    """
    if image.shape[:2] == shape:
        return image
    if (missing := no_data.find(image, no_data_value)) is None:
        if image.dtype == np.uint8:
            return resize(image, shape)
        return as_type(_resample_planes(image.astype(np.float32, copy=False), shape), image.dtype)
    known = np.where(missing[..., None], 0, image).astype(np.float32)
    weights = _resample((~missing).astype(np.float32), shape)[..., None]
    scaled = as_type(_resample_planes(known, shape) / np.maximum(weights, 1e-30), image.dtype)
    taken = nearest((image.shape[0], image.shape[1]), shape)
    return np.where(missing[taken][..., None], image[taken], scaled)


def _resample(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BILINEAR))


def _resample_planes(image: np.ndarray, shape: Shape) -> np.ndarray:
    return np.dstack([_resample(plane, shape) for plane in np.moveaxis(image, 2, 0)])


def as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns computed values as pixels: for a type of whole numbers, rounded and within range."""
    if values.dtype != dtype and dtype.kind != "f":
        exact = np.float32 if dtype.itemsize <= 2 and values.dtype == np.float32 else np.float64
        values = np.rint(values, dtype=exact).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def transform_image(
    image: np.ndarray, geometry: Geometry, no_data_value: float | None = None
) -> np.ndarray:
    """Returns the `geometry.size` window of the scaled image."""
    (top, left), (height, width) = geometry.origin, geometry.size
    scaled = scale_image(image, geometry.scaled, no_data_value)
    content = scaled[top : top + height, left : left + width]
    if content.shape[:2] == geometry.size:
        return content
    padded = np.zeros((height, width, image.shape[2]), image.dtype)
    padded[: content.shape[0], : content.shape[1]] = content
    return padded


def transform_sample(sample: Sample, geometry: Geometry) -> Sample:
    """Returns the sample under a geometry, without the instances that are left with no pixel."""
    if geometry.is_identity:
        return sample
    ignore, *masks = runs.transform([sample.ignore, *(i.runs for i in sample.instances)], geometry)
    instances = tuple(
        instance.moved(mask, geometry.size)
        for instance, mask in zip(sample.instances, masks, strict=True)
        if len(mask)
    )
    image = transform_image(sample.image, geometry, sample.no_data)
    return dataclasses.replace(
        sample, image=image, geometry=geometry, instances=instances, ignore=ignore
    )


def normalize_shape(sample: Sample, options: ShapeOptions) -> Iterator[Sample]:
    """Yields a sample resized as the options ask, or each of its tiles."""
    geometries = options.geometries(sample.geometry.size)
    if options.resize != "tile":
        yield transform_sample(sample, geometries[0])
        return
    _, boxes = runs.measure([instance.runs for instance in sample.instances])
    for tile in geometries:
        reaches = (boxes[:, 2:] > tile.origin) & (boxes[:, :2] < np.add(tile.origin, tile.size))
        nearby = tuple(sample.instances[index] for index in np.flatnonzero(reaches.all(axis=1)))
        key = tile.tile_key(sample.key)
        yield transform_sample(dataclasses.replace(sample, key=key, instances=nearby), tile)
