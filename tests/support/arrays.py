"""Writes arrays and volumes with the libraries that define their formats."""

import gzip
import io

import nibabel
import numpy as np
import pydicom
import tifffile
from numpy.testing import assert_array_equal

from maskrecords.building.encoder import SampleEncoder
from maskrecords.building.options import BuildOptions
from maskrecords.building.pixel_format import guess_format
from maskrecords.errors import SampleError
from tests.support.surveys import read

AFFINE = np.array([[-0.8, 0, 0, 30], [0, -0.8, 0, 20], [0, 0, 2.5, -10], [0, 0, 0, 1]])


def saved(save, *arrays, **options):
    stream = io.BytesIO()
    save(stream, *arrays, **options)
    return stream.getvalue()


def npy(array):
    return saved(np.save, array)


def tiff(array, no_data=None, **options):
    tags = [] if no_data is None else [(42113, "s", 0, str(no_data))]
    return saved(tifffile.imwrite, array, extratags=tags, **{"photometric": "minisblack"} | options)


def geotiff(bands, no_data=None):
    """Takes `[H, W, C]`, and writes it band after band, as GDAL may."""
    return tiff(np.moveaxis(bands, -1, 0), no_data, planarconfig="separate", metadata=None)


def nifti(slices, affine=AFFINE):
    """Takes `[Z, H, W]` or `[Z, H, W, C]`."""
    voxels = np.moveaxis(slices, (0, 2), (2, 0))
    return gzip.compress(nibabel.Nifti1Image(voxels, affine, dtype=voxels.dtype).to_bytes())


def dicom(pixels, series=None, z=0, kind="MONOCHROME2", bits=12, **fields):
    """With a `series`, it is the slice `z` of a volume that lies as `AFFINE` says."""
    file = pydicom.Dataset()
    file.SOPClassUID, file.Modality = pydicom.uid.CTImageStorage, "CT"
    file.set_pixel_data(pixels, kind, bits)
    if series:
        file.SeriesInstanceUID, file.PixelSpacing = f"1.2.{series}", [0.8, 0.8]
        file.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        file.ImagePositionPatient = [-30, -20, 2.5 * z - 10]
    file.update(fields)
    return saved(file.save_as, enforce_file_format=True)


def scan(seed, shape=(6, 12, 16)):
    """Returns a signed volume, and a mask with a bright block on all slices but the first."""
    rng = np.random.default_rng(seed)
    mask = np.zeros(shape, np.uint8)
    for z in range(1, shape[0]):
        top, left = rng.integers(1, shape[1] // 2), rng.integers(1, shape[2] // 2)
        mask[z, top : top + shape[1] // 3, left : left + shape[2] // 3] = 1
    return (rng.integers(-1000, -800, shape) + 1100 * mask.astype(int)).astype(np.int16), mask


def decode(src, **options):
    """Returns the samples of a source by key, and the reasons of its rejections by path."""
    source_options = {k: v for k, v in options.items() if k not in ("dtype", "depth")}
    reading = read(src, **source_options)
    pixels = guess_format(reading.survey, BuildOptions(**options))
    encoder, samples = SampleEncoder(reading.survey.loader, pixels, "auto", 95), {}
    for entry in reading.entries.values():
        try:
            samples |= {sample.key: sample for sample in encoder.decode(entry)}
        except SampleError as error:
            reading.rejected[error.path] = error.reason
    return samples, reading.rejected


def union_of(sample):
    masks = [instance.to_mask() for instance in sample.instances]
    return np.any([np.zeros(sample.image.shape[:2], bool), *masks], axis=0)


def volume_in(samples, key):
    """Returns the `[Z, H, W, C]` image and the `[Z, H, W]` foreground of a volume's slices."""
    slices = [samples[name] for name in sorted(samples) if name.startswith(f"{key}@z")]
    return np.array([one.image for one in slices]), np.array([union_of(one) for one in slices])


def assert_is_the_scan(samples, key="a"):
    """Checks that a volume is `scan(0)`, with no other channel."""
    (image, mask), (expected_image, expected_mask) = volume_in(samples, key), scan(0)
    assert_array_equal(image, expected_image[..., None], strict=True)
    assert_array_equal(mask, expected_mask)
