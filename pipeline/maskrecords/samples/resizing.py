"""Applies one geometry to a sample's image and masks."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from PIL import Image

from maskrecords.samples import runs
from maskrecords.samples.geometry import Geometry, Shape, ShapeOptions
from maskrecords.samples.sample import Sample


def scale_image(image: np.ndarray, shape: Shape) -> np.ndarray:
    """Resamples `[H, W, C]` bilinearly with antialiasing, each channel on its own."""
    if image.shape[:2] == shape:
        return image

    def resample(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BILINEAR))

    if image.dtype == np.uint8 and image.shape[2] == 3:
        return resample(image)
    planes = np.moveaxis(image, 2, 0)
    if image.dtype == np.uint8:
        return np.dstack([resample(plane) for plane in planes])
    scaled = np.dstack([resample(plane.astype(np.float32)) for plane in planes])
    return np.rint(scaled).astype(image.dtype)


def transform_image(image: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Returns the `geometry.size` window of the scaled image."""
    (top, left), (height, width) = geometry.origin, geometry.size
    content = scale_image(image, geometry.scaled)[top : top + height, left : left + width]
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
    image = transform_image(sample.image, geometry)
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
