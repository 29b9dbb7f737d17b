"""Reads DICOM files, and joins those of a series, with pydicom."""

import contextlib
import io
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from maskrecords import extras
from maskrecords.decoding.axes import Array
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pixel_types import narrowed
from maskrecords.decoding.spacing import UNKNOWN, Spacing, usable
from maskrecords.errors import SampleError
from maskrecords.samples.metadata import cleaned

LABEL_MODALITIES = {"SEG": "a DICOM segmentation", "RTSTRUCT": "a DICOM structure set"}
LABELS_WAY_OUT = (
    "Convert it to NIfTI, as dcmqi, Plastimatch and 3D Slicer do, and name it after the folder of "
    "its series"
)
_LPS_TO_RAS = np.diag([-1, -1, 1, 1])
# Only these are stored. They tell of the scanner, and never of a person, a place or a date.
_TEXTS = {
    "modality": "Modality",
    "manufacturer": "Manufacturer",
    "scanner": "ManufacturerModelName",
    "view_position": "ViewPosition",
}
_NUMBERS = {"slice_thickness": "SliceThickness", "field_strength": "MagneticFieldStrength"}


class Header(NamedTuple):
    """What a scan needs of a file. It `is_slice` if it is one plane of a volume."""

    series: str
    patient: str
    modality: str
    is_image: bool
    is_slice: bool


def is_dicom(data: bytes) -> bool:
    return data[128:132] == b"DICM"


def _open(data: bytes, **options: Any) -> Any:
    return extras.require("pydicom", "Reading DICOM").dcmread(io.BytesIO(data), **options)


def read_header(data: bytes) -> Header:
    file = _open(data, stop_before_pixels=True)
    is_slice = _affine(file) is not None and _frames(file) == 1
    with warnings.catch_warnings(action="ignore"):  # Anonymizers write UIDs that are not valid.
        series = str(file.get("SeriesInstanceUID") or "")
    patient, modality = str(file.get("PatientID") or ""), str(file.get("Modality"))
    return Header(series, patient, modality, "Rows" in file, is_slice and bool(series))


def read_dicom(path: str, data: bytes, limits: Limits) -> Array:
    """Gives values in the modality's units, such as Hounsfield's, where higher shows brighter."""
    file = _open(data)
    if (name := LABEL_MODALITIES.get(file.get("Modality"))) or "Rows" not in file:
        fix = LABELS_WAY_OUT if name else "Remove it"
        raise SampleError(path, f"expected an image, found {name or 'no pixels'}. {fix}.")
    shape = (_frames(file), file.Rows, file.Columns, file.get("SamplesPerPixel", 1))
    limits.check_shape(path, shape[1:3])
    limits.check_decoded_bytes(path, shape, 8 if shape[3] == 1 else 2)
    try:
        values = file.pixel_array.reshape(shape)
    except (RuntimeError, NotImplementedError) as error:
        raise SampleError(
            path,
            f"expected pixels that pydicom can decode, found {' '.join(str(error).split())}. "
            "Install what it asks for, or decompress the file with `gdcmconv --raw`.",
        ) from error
    values = _in_units(file, values[..., 0]) if shape[3] == 1 else values
    affine = _affine(file) if shape[0] == 1 else None
    with warnings.catch_warnings(action="ignore"):  # Many files have values that are not valid.
        spacing, metadata = _spacing(file), _metadata(file)
    return Array(values, "ZYXC"[: values.ndim], affine, spacing=spacing, metadata=metadata)


def _spacing(file: Any) -> Spacing:
    """An enhanced file gives it for all frames in a sequence. A faulty one costs no pixels."""
    with contextlib.suppress(ValueError, TypeError):
        groups = file.get("SharedFunctionalGroupsSequence") or ()
        holder = next((one for g in groups for one in g.get("PixelMeasuresSequence", ())), file)
        down, across = map(usable, holder.get("PixelSpacing"))
        return Spacing(usable(holder.get("SpacingBetweenSlices")), down, across)
    return UNKNOWN


def _metadata(file: Any) -> dict[str, Any]:
    fields = {}
    for name, keyword in (_TEXTS | _NUMBERS).items():
        with contextlib.suppress(ValueError):
            if value := file.get(keyword):
                fields[name] = usable(value) if name in _NUMBERS else str(value)
    return cleaned(fields)


def _frames(file: Any) -> int:
    return int(file.get("NumberOfFrames") or 1)


def _in_units(file: Any, values: np.ndarray) -> np.ndarray:
    from pydicom import pixels

    if file.PhotometricInterpretation == "PALETTE COLOR":
        return pixels.apply_color_lut(values, file)
    if file.PhotometricInterpretation == "MONOCHROME1":
        values = ~values if values.dtype.kind == "i" else (1 << file.BitsStored) - 1 - values
    if file.get("ModalityLUTSequence"):
        return pixels.apply_modality_lut(values, file)
    rescales = [_rescale(file, frame) for frame in range(len(values))]
    if set(rescales) == {(1, 0)}:
        return values
    slopes, intercepts = np.transpose(rescales)[..., None, None]
    return narrowed(values * slopes + intercepts)


def _rescale(file: Any, frame: int) -> tuple[float, float]:
    """An enhanced file gives the slope and intercept for each frame, or for all, in a sequence."""
    own = (file.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    groups = (*own, *(file.get("SharedFunctionalGroupsSequence") or ()))
    found = (one for group in groups for one in group.get("PixelValueTransformationSequence", ()))
    holder = next(found, file)
    return float(holder.get("RescaleSlope") or 1), float(holder.get("RescaleIntercept") or 0)


def _affine(file: Any) -> np.ndarray | None:
    names = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    corner, directions, spacing = (np.ravel(file.get(name) or ()).astype(float) for name in names)
    if (len(corner), len(directions), len(spacing)) != (3, 6, 2):
        return None
    across, down = directions.reshape(2, 3)
    affine = np.eye(4)
    columns = [np.cross(across, down), down * spacing[0], across * spacing[1], corner]
    affine[:3] = np.column_stack(columns)
    return _LPS_TO_RAS @ affine if np.linalg.det(affine) else None


def join_series(files: Iterable[tuple[str, Array]], limits: Limits) -> Array:
    """Stacks slices in the order of their positions, whatever their files are called."""
    slices: list[tuple[str, np.ndarray, np.ndarray]] = []
    for path, array in files:
        values, affine = array.values, array.affine
        assert affine is not None
        slices.append((path, values, affine))
        first, like, plane = slices[0]
        if values.shape != like.shape or not np.allclose(affine[:, :3], plane[:, :3], atol=1e-3):
            raise SampleError(
                path,
                f"expected a slice of the size and direction of {first}, in the same series, found "
                "another. If it is a localizer, move it out of the source.",
            )
        limits.check_decoded_bytes(path, (len(slices), *values.shape[1:]), values.itemsize)
    slices.sort(key=lambda one: one[2][:3, 3] @ plane[:3, 0])
    steps = np.diff([affine[:3, 3] for _, _, affine in slices], axis=0)
    if len(twins := np.flatnonzero(np.abs(steps @ plane[:3, 0]) < 1e-3)):
        raise SampleError(
            slices[twins[0]][0],
            f"expected one slice at each position of a series, found {slices[twins[0] + 1][0]} at "
            "the same. Remove a copy, or give each phase or echo a folder of its own.",
        )
    lengths = np.linalg.norm(steps, axis=1)
    gaps = [
        f"{slices[place][0]}: the next slice is {lengths[place]:g} mm away, and most are "
        f"{np.median(lengths):g}. A file of its series may be missing."
        for place in np.flatnonzero(lengths > 1.5 * np.median(lengths))[:1]
    ]
    affine = slices[0][2].copy()
    affine[:3, 0] = steps.mean(axis=0)
    values = np.concatenate([values for _, values, _ in slices])
    spacing = usable(round(float(np.median(steps @ plane[:3, 0])), 4)), *array.spacing[1:]
    return Array(values, "ZYXC"[: values.ndim], affine, None, (*gaps,), spacing, array.metadata)
