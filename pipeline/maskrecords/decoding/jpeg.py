"""Decodes JPEG files with libjpeg-turbo, and listens to what it says about them.

JPEG has no checksum, but damage nearly always makes the decoder lose its place. It then warns and
goes on with grey or shifted blocks. Pillow drops those warnings.
"""

import re
from typing import NamedTuple

import numpy as np
import simplejpeg

_COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_NO_END = "Premature end of JPEG file"
_LOST_PIXELS = re.compile(r"premature end of data segment|bad \w+ code|instead of RST")
# Some cameras pad their pixel data, which looks just as if the decoder had lost its place.
_DOUBTFUL = re.compile(r"Corrupt JPEG data|Inconsistent progression")

_START, END = b"\xff\xd8", b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_SCAN, _FIRST_METADATA, _SEQUENTIAL_FRAMES = 0xDA, 0xE0, {0xC0, 0xC1, 0xC9}


class Decoded(NamedTuple):
    """What the library made of a file.

    Attributes:
        values: `[H, W, C]`, just as Pillow's. None for CMYK, or if anything about the file is odd.
        damage: Why pixels are certainly missing, if they are.
        doubt: Why they may be.
        has_end: The file has its last marker, without which TensorFlow refuses it.
    """

    values: np.ndarray | None
    damage: str = ""
    doubt: str = ""
    has_end: bool = True


def decode(data: bytes, mode: str) -> Decoded:
    """Takes Pillow's `mode` of the file."""
    values, complaint = _attempt(data, mode)
    if not complaint:
        return Decoded(None if mode == "CMYK" else values)
    tidy, is_sequential = _with_tidy_headers(data)
    complaint = _attempt(tidy, mode)[1]
    if _NO_END in complaint:
        # A progressive file that is cut between two scans would seem whole.
        is_whole = is_sequential and not _attempt(tidy + END, mode)[1]
        return Decoded(None, damage="" if is_whole else _NO_END, has_end=False)
    if _LOST_PIXELS.search(complaint):
        return Decoded(None, damage=complaint)
    return Decoded(None, doubt=complaint if _DOUBTFUL.search(complaint) else "")


def _attempt(data: bytes, mode: str) -> tuple[np.ndarray | None, str]:
    try:
        return simplejpeg.decode_jpeg(data, _COLOUR_SPACES[mode], strict=True), ""
    except ValueError as error:
        return None, str(error)


def _with_tidy_headers(data: bytes) -> tuple[bytes, bool]:
    """The library tells only its first complaint, so one about a header would hide any damage.

    This leaves out the metadata and any bytes between segments. It also gives a sequential scan the
    parameters that it must have, which some phones leave at 0, and says whether it is one.
    """
    segments, kinds, position = [_START], set(), len(_START)
    while _SCAN not in kinds and (found := _SEGMENT.search(data, position)):
        position = found.start() + 2 + int.from_bytes(found[2])
        kinds.add(kind := found[1][0])
        if kind < _FIRST_METADATA:
            segments.append(data[found.start() : position])
    if is_sequential := _SCAN in kinds and bool(kinds & _SEQUENTIAL_FRAMES):
        segments[-1] = segments[-1][:-3] + bytes([0, 63, 0])
    return b"".join([*segments, data[position:]]), is_sequential
