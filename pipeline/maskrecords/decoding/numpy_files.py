"""Reads `.npy` and `.npz` files, and the masks in Cellpose's pickles, without running any code."""

import io
import math
import pickle
import zipfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from maskrecords.decoding.axes import Array
from maskrecords.decoding.limits import Limits
from maskrecords.errors import SampleError
from maskrecords.text import listed

NPY, NPZ = b"\x93NUMPY", b"PK\x03\x04"
_IMAGE_NAMES = ("image", "images", "img", "imgs", "data", "volume", "vol", "x")
_MASK_NAMES = ("mask", "masks", "label", "labels", "seg", "segmentation", "gt", "gts", "y")


def read_npy(path: str, data: bytes, limits: Limits, is_mask: bool) -> Array:
    return _read_array(path, io.BytesIO(data), limits, is_mask)


def read_npz(path: str, data: bytes, limits: Limits, is_mask: bool) -> Array:
    """Reads the array whose name says that it is the image or the mask, or else the only one."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        found = _array_names(archive)
        wanted, other = (_MASK_NAMES, _IMAGE_NAMES) if is_mask else (_IMAGE_NAMES, _MASK_NAMES)
        chosen = _among(found, wanted)
        if len(found) == 1 and (not _among(found, other) or found == ["data"]):
            chosen = found
        if len(chosen) != 1:
            raise SampleError(
                path,
                f"expected one array called {wanted[0]!r}, or {listed(wanted[2:], 3)}, found "
                f"{listed(found) or 'no array'}. Save one image or volume in each file, under "
                "that name or alone.",
            )
        with archive.open(f"{chosen[0]}.npy") as stream:
            return _read_array(path, stream, limits, is_mask)


def holds_image_and_mask(data: bytes) -> bool:
    try:
        found = _array_names(zipfile.ZipFile(io.BytesIO(data)))
    except zipfile.BadZipFile:
        return False
    return bool(_among(found, _IMAGE_NAMES) and _among(found, _MASK_NAMES))


def _array_names(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _among(found: Iterable[str], names: Iterable[str]) -> list[str]:
    return [name for name in found if name.lower() in names]


def _read_array(path: str, stream: IO[bytes], limits: Limits, is_mask: bool) -> Array:
    formats = np.lib.format
    is_first = formats.read_magic(stream) == (1, 0)
    read_header = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        values = _pickled_masks(path, stream.read(limits.max_file_bytes) if is_mask else b"")
    else:
        limits.check_decoded_bytes(path, shape, dtype.itemsize)
        values = _from_bytes(
            stream.read(math.prod(shape) * dtype.itemsize), dtype, shape, is_fortran
        )
    return Array(values, "Q" * values.ndim)


def _from_bytes(
    data: bytes, dtype: np.dtype, shape: tuple[int, ...], is_fortran: bool
) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")


class _Inert:
    """Stands in for every class and function that a pickle names, and only keeps its arguments."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("_Named", (_Inert,), {})


def _pickled_masks(path: str, data: bytes) -> np.ndarray:
    """An array's state is a version, its shape, its dtype, its order and its bytes or objects."""
    try:
        (content,) = _InertUnpickler(io.BytesIO(data)).load().state[-1]
        _, shape, kind, is_fortran, values = content["masks"].state
        dtype = np.dtype(kind.state[1] + kind.arguments[0])
        return _from_bytes(values, dtype, shape, is_fortran)
    except Exception as error:
        raise SampleError(
            path,
            "expected an array of numbers, found pickled Python objects, of which only the "
            "`masks` of Cellpose are read. Save the array itself with `numpy.save`.",
        ) from error
