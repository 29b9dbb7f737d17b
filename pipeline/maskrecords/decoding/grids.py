"""Lays a mask over its image by where their files place them in space."""

from typing import NamedTuple

import numpy as np

from maskrecords.errors import SampleError


class Grid(NamedTuple):
    """The voxels of an image or a mask.

    Attributes:
        shape: Its slices, rows and columns.
        affine: `[4, 4]`, from indices along those to RAS millimetres, if its file says.
        format: The format of its file.
    """

    shape: tuple[int, ...]
    affine: np.ndarray | None = None
    format: str = ""

    @property
    def is_placed(self) -> bool:
        """Programs that have only an array write steps of 1 from the origin, which say nothing."""
        if self.affine is None:
            return False
        steps, origin = np.abs(self.affine[:3, :3]), np.abs(self.affine[:3, 3])
        return not (np.isin(steps, (0, 1)).all() and origin.max() <= 0.5)


def aligned(path: str, values: np.ndarray, own: Grid, image: Grid) -> tuple[np.ndarray, str | None]:
    """Returns a mask's `[Z, H, W, C]` values in the order of the image's, and any warning.

    Converters reverse axes: dcm2niix stores the rows of a DICOM series from the bottom up.
    """
    _check_comparable(path, own, image)
    if own.affine is None or image.affine is None:
        return values, None
    cosines = _directions(image.affine).T @ _directions(own.affine)
    order = np.abs(cosines).argmax(axis=1).tolist()
    shape = tuple(own.shape[axis] for axis in order)
    flips = [n for n, axis in enumerate(order) if cosines[n, axis] < 0 and shape[n] > 1]
    if sorted(order) == [0, 1, 2] and shape == image.shape:
        corners = np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shape)[:, None] - 1)
        same = corners.copy()
        same[flips] = np.array(shape)[flips, None] - 1 - corners[flips]
        apart = _places(image.affine, corners) - _places(own.affine[:, [*order, 3]], same)
        if np.abs(apart).max() < np.linalg.norm(image.affine[:3, :3], axis=0).min() / 2:
            return np.flip(values.transpose(*order, 3), tuple(flips)), None
    if not (own.is_placed or image.is_placed):
        return values, None
    if (order != [0, 1, 2] or flips) and own.is_placed and image.is_placed:
        raise SampleError(
            path,
            "expected a mask on its image's grid, found one whose axes point another way and whose "
            "voxels lie elsewhere. If its voxels do match as they are stored, save it with the "
            "image's affine. Otherwise resample it to the image.",
        )
    warning = f"{path}: its origin or spacing is not its image's. It was read voxel for voxel."
    return values, warning


def _check_comparable(path: str, own: Grid, image: Grid) -> None:
    """Raises where two formats may order the voxels differently, and nothing shows if they do."""
    formats, sides = {own.format, image.format}, [side for side in image.shape if side > 1]
    if formats == {"dicom", "nifti"} and image.shape[0] > 1:
        if not (own.is_placed and image.is_placed):
            raise SampleError(
                path,
                "expected both this mask and its image to say where they lie, since DICOM and "
                "NIfTI may order voxels differently, found that one does not. Convert the image to "
                "NIfTI with the tool that the mask was drawn in.",
            )
    elif formats == {"numpy", "nifti"} and sides == sides[::-1]:
        raise SampleError(
            path,
            "expected to know the order of its axes, found that both nibabel's and ITK's fit its "
            "image. Save the mask and the image in one format.",
        )


def _directions(affine: np.ndarray) -> np.ndarray:
    return affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)


def _places(affine: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return affine[:3, :3] @ indices + affine[:3, 3:]
