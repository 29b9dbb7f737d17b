"""Decodes JPEG files with libjpeg-turbo, and listens to what it says about them.

JPEG has no checksum, but damage nearly always makes the decoder lose its place. It then warns and
goes on with grey or shifted blocks. Pillow drops those warnings.
"""

import re
from typing import NamedTuple

import numpy as np
import simplejpeg

_COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_LOST_PIXELS = re.compile(r"premature end of data segment|bad \w+ code|instead of RST")
# Some cameras pad their pixel data, which looks just as if the decoder had lost its place.
_LEFT_OVER = re.compile(r"extraneous bytes before marker 0xd[0-79]")


class Decoded(NamedTuple):
    """`values` is None for a file that is in CMYK or that the library has anything to say about."""

    values: np.ndarray | None
    complaint: str = ""

    @property
    def is_damaged(self) -> bool:
        return bool(_LOST_PIXELS.search(self.complaint))

    @property
    def may_be_damaged(self) -> bool:
        return bool(_LEFT_OVER.search(self.complaint))


def decode(data: bytes, mode: str) -> Decoded:
    """Takes Pillow's `mode` of the file. The values are `[H, W, C]`, and the same as Pillow's."""
    try:
        values = simplejpeg.decode_jpeg(data, _COLOUR_SPACES[mode], strict=True)
    except ValueError as error:
        return Decoded(None, str(error))
    return Decoded(None if mode == "CMYK" else values)
