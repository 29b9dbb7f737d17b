"""Reads NIfTI-1 and NIfTI-2 files, plain or gzipped, with nibabel."""

import contextlib
import gzip
import io
import zlib

import numpy as np

from maskrecords import extras
from maskrecords.decoding.axes import Array
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pixel_types import narrowed
from maskrecords.decoding.spacing import usable
from maskrecords.errors import SampleError

_GZIP = b"\x1f\x8b"
# nibabel may save whole numbers with a slope that restores them only nearly.
_SCALING_ERROR = 0.01
# By the code for the unit of length. Programs that give none mean millimetres.
_MILLIMETRES = {1: 1000, 3: 0.001}


def _version(data: bytes) -> int | None:
    if data.startswith(_GZIP):
        with contextlib.suppress(zlib.error):
            data = zlib.decompressobj(31).decompress(data[: 1 << 16], 348)
    return 1 if data[344:348] == b"n+1\0" else 2 if data[4:8] == b"n+2\0" else None


def is_nifti(data: bytes) -> bool:
    return _version(data) is not None


def read_nifti(path: str, data: bytes, limits: Limits, is_mask: bool) -> Array:
    """Applies the file's slope and intercept. A fourth axis holds the channels."""
    nibabel = extras.require("nibabel", "Reading NIfTI")
    stream = gzip.open(io.BytesIO(data)) if data.startswith(_GZIP) else io.BytesIO(data)  # noqa: SIM115
    image = getattr(nibabel, f"Nifti{_version(data)}Image").from_stream(stream)
    is_scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    limits.check_decoded_bytes(path, image.shape, 8 if is_scaled else image.dataobj.dtype.itemsize)
    values = np.asanyarray(image.dataobj)
    stream.read(1)  # Only at its end does gzip check that the file is whole.
    if values.dtype.names:
        values = np.stack([values[name] for name in values.dtype.names], axis=-1)
    if sum(length > 1 for length in values.shape[3:]) > 1:
        raise SampleError(
            path,
            f"expected at most four axes, found the shape {values.shape}. Save each point in time "
            "as a file of its own.",
        )
    values = values.reshape(*(*image.shape, 1, 1)[:3], -1)
    is_placed = image.header["qform_code"] or image.header["sform_code"]
    affine = image.affine if is_placed and np.linalg.det(image.affine) else None
    if is_scaled and is_mask and np.abs(values - np.rint(values)).max() < _SCALING_ERROR:
        values = np.rint(values)
    values = narrowed(values) if is_scaled else values
    unit = _MILLIMETRES.get(int(image.header["xyzt_units"]) & 7, 1)
    spacing = [usable(step, unit) for step in image.header["pixdim"][1:4]]
    if values.shape[3] > 1:
        return Array(values, "XYZC", affine, spacing=spacing)
    return Array(values[..., 0], "XYZ", affine, spacing=spacing)
