"""Finds and loads the compiled loops. The build hook runs this file too, to learn their name."""

import ctypes
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
ADDRESS, NUMBER = ctypes.c_void_p, ctypes.c_int64


def path() -> Path:
    """The name holds a hash of the sources, so a checkout never runs a stale library."""
    sources = b"".join(file.read_bytes() for file in sorted(FOLDER.glob("*.[ch]")))
    return FOLDER / f"loops-{hashlib.sha256(sources).hexdigest()[:12]}.so"


@functools.cache
def _load() -> ctypes.CDLL:
    if not (file := path()).exists():
        raise ImportError(
            f"expected the compiled part of maskrecords at {file}, found none. Install maskrecords "
            "again. In a clone, run `make install` or `pip install --no-deps --editable .`."
        )
    return ctypes.CDLL(str(file))


def declare(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Returns a function of `loops.h`. Other threads may run while it does."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, _load()))
