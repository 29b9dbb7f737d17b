"""The libraries that only some formats need, each of which an extra installs."""

import importlib
from typing import Any

from maskrecords.errors import MaskRecordsError

_EXTRAS = {"cv2": "opencv", "nibabel": "nifti", "pydicom": "dicom", "roifile": "imagej"}


class MissingExtraError(MaskRecordsError):
    """A library is not installed. That is no fault of a sample, so it stops the build."""


def require(module: str, purpose: str) -> Any:
    """Imports a library, or raises an error with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the module {module}, which cannot be imported ({error}). "
            f"Install it with: pip install 'maskrecords[{_EXTRAS[module]}]'"
        ) from None
