"""Helps TensorFlow to find NVIDIA's libraries where pip has put them. This loads no TensorFlow."""

import contextlib
import ctypes
import functools
import importlib.util
import os
from pathlib import Path

_DRIVER = "libcuda.so.1"


def has_driver() -> bool:
    """Whether NVIDIA's driver is installed, and its GPUs are not hidden on purpose."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _is_driver_installed()


@functools.cache
def _is_driver_installed() -> bool:
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:
        return False
    return True


def load_solver() -> None:
    """Loads cuSOLVER, which must happen before TensorFlow first looks for devices.

    TensorFlow 2.21 uses no GPU unless it can open all of NVIDIA's libraries, but it does not search
    the folder of this one. It does find a library that is already loaded.
    """
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        for library in Path(folder).glob("cusolver/lib/libcusolver.so.*") if has_driver() else ():
            # If it does not load, TensorFlow finds no GPU, and `why_no_gpu` is shown.
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(library))


def why_no_gpu() -> str:
    """Returns the likely cause and its fix, for a TensorFlow that has found no GPU."""
    if has_driver():
        return (
            "NVIDIA's driver is installed, but TensorFlow cannot use it. In a clone of "
            "maskrecords, run: pip install '.[gpu]'. In your own program, import maskrecords.ops "
            "before TensorFlow does any work. With a command, --verbose shows TensorFlow's reason."
        )
    if _is_driver_installed():
        visible = os.environ["CUDA_VISIBLE_DEVICES"]
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which hides them all. Unset it."
    return (
        f"NVIDIA's driver ({_DRIVER}) is not installed here. Install it, or start the container "
        "with access to a GPU."
    )
