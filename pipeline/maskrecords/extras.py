"""The libraries that an install may lack: those of an extra, and those of the full install."""

import importlib
import importlib.util
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from maskrecords.errors import MaskRecordsError

_EXTRAS = {
    "cv2": "opencv",
    "huggingface_hub": "backbones",
    "nibabel": "nifti",
    "pydicom": "dicom",
    "roifile": "imagej",
    "safetensors": "backbones",
}
_FULL_INSTALL = ("tensorflow", "apache_beam", "tensorflow_transform")
# The packages that need less than that. Checking first matters, because the others import their
# libraries midway, or in other processes.
_NEEDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("errors", "samples", "records", "planning", "arrays"), ()),
    **dict.fromkeys(("ops", "feeding"), ("tensorflow",)),
}


class MissingExtraError(MaskRecordsError, ImportError):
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


def check_full_install(purpose: str, libraries: Sequence[str] = _FULL_INSTALL) -> None:
    """Raises an error with the command for the full install if one is missing. Loads nothing."""
    if missing := _missing(libraries):
        raise MissingExtraError(
            f"{purpose} needs the full install of maskrecords, and this environment lacks "
            f"{', '.join(missing)}. The light install only reads data sets. For the full one, use "
            "Python 3.11, and in a clone of the repository run: pip install ."
        )


def import_own(module: str, purpose: str) -> ModuleType:
    """Imports a module of this project, or says that the light install is not enough for it."""
    check_full_install(purpose, _needs(module))
    return importlib.import_module(module)


def can_import_own(module: str) -> bool:
    return not _missing(_needs(module))


def _needs(module: str) -> Sequence[str]:
    return _NEEDS.get(module.split(".")[1], _FULL_INSTALL)


def _missing(libraries: Sequence[str]) -> list[str]:
    return [name for name in libraries if importlib.util.find_spec(name) is None]
