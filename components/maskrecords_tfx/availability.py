"""Loads TFX, or explains how to install it."""

import contextlib
import importlib.util
import logging
import platform
from collections.abc import Iterator

from maskrecords import MaskRecordsError
from maskrecords.integration import running

_PACKAGES = ("tfx", "kfp", "ml_metadata", "tensorflow_data_validation")


def _advice(found: str) -> MaskRecordsError:
    libc = " ".join(platform.libc_ver()).strip() or "no glibc"
    return MaskRecordsError(
        f"Expected TFX, found {found}. TFX needs Python 3.11 on x86-64 Linux with glibc 2.39 or "
        f"newer; this is Python {platform.python_version()} on {platform.machine()} with {libc}.\n"
        "In a clone of maskrecords, run `make .venv-tfx`, then use .venv-tfx/bin/maskrecords-tfx. "
        "On an older glibc, put micromamba on PATH first; it fetches a newer glibc for .venv-tfx "
        "alone. See docs/tfx.md."
    )


def check_installed(package: str = "tfx") -> None:
    """Raises at once if a package is missing. An import would first spend seconds on TensorFlow."""
    if importlib.util.find_spec(package) is None:
        raise _advice(f"no module named {package!r}")


@contextlib.contextmanager
def needing_tfx() -> Iterator[None]:
    """Wraps imports, and turns a missing or unloadable TFX into advice."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").partition(".")[0] in _PACKAGES or "GLIBC" in str(error):
            raise _advice(f"that it does not load ({error})") from error
        raise


@contextlib.contextmanager
def loading_tfx() -> Iterator[None]:
    """Wraps a command's imports of TFX, and hides its logs unless they are asked for."""
    check_installed()
    is_verbose = running.is_verbose()
    with needing_tfx(), running.loading_tensorflow():
        yield
    # TFX logs warnings at every step. Transform resets the level, so the logger is disabled.
    logging.getLogger("absl").disabled = not is_verbose
    logging.getLogger("absl").setLevel(logging.INFO)
    logging.getLogger("apache_beam").setLevel(logging.INFO if is_verbose else logging.ERROR)
