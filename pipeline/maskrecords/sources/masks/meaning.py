"""What the values in a data set's mask files mean."""

import re
import shlex
from typing import Any

import numpy as np
import pydantic

from maskrecords.decoding.label_images import LabelImage
from maskrecords.decoding.rasters import levels_up_to
from maskrecords.sources.hashing import digest, serialize
from maskrecords.sources.options import MaskValues

IGNORE = "__ignore__"
"""The class name, in every layout, of areas that are not labelled."""
BACKGROUND = "background"

GREY = 0x010101
"""A grey level times this is its colour, as 0xRRGGBB."""
TOLERANCE = 8
"""How far apart each channel of two colours may be, for them to count as one."""
_NEW_FIELDS = ("has_soft_edges", "drops_palettes", "palette")


def is_background_name(name: str) -> bool:
    """ITK-SNAP calls the background `Clear Label`."""
    return name.strip("_").lower() in (BACKGROUND, "bg", "clear label")


def parse_colour(text: str) -> int | None:
    """Returns 0xRRGGBB for `#ff8000`, `255,128,0` or `(255 128 0)`, and None for other text."""
    if match := re.fullmatch(r"#([0-9a-fA-F]{6})", text.strip()):
        return int(match[1], 16)
    parts = re.split(r"[\s,;'\"]+", text.strip().removeprefix("rgb").strip("()[]'\" "))
    if len(parts) == 3 and all(part.isdecimal() and int(part) < 256 for part in parts):
        return int.from_bytes(bytes(map(int, parts)))
    return None


def describe(value: int, is_colour: bool) -> str:
    return f"#{value:06x}" if is_colour else str(value)


def colours_of(mask: LabelImage, values: np.ndarray) -> np.ndarray:
    """Returns the colour, 0xRRGGBB, that each of a mask's values shows as; -1 for none."""
    values = values.astype(np.int64)
    if mask.is_colour:
        return values
    colours: np.ndarray = np.arange(256) * GREY
    if mask.palette is not None:
        colours = mask.palette.astype(np.int64) @ [1 << 16, 1 << 8, 1]
    elif mask.white:
        colours = colours[levels_up_to(mask.white)]
    is_shown = (values >= 0) & (values < len(colours))
    return np.where(is_shown, colours.take(values, mode="clip"), -1)


def as_argument(mask: LabelImage, value: int) -> str:
    """Returns a mask's value as `--background` and `--ignore` take it, quoted for a shell."""
    if mask.palette is None and not mask.is_colour:
        return str(value)
    # Each file has a palette of its own, so only the colour means the same in all.
    return shlex.quote(describe(int(colours_of(mask, np.array([value]))[0]), is_colour=True))


class Choice(pydantic.BaseModel, frozen=True):
    """The values, colours and classes that are background, or that are ignored."""

    values: tuple[int, ...] = ()
    colours: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    def all_colours(self) -> list[int]:
        """In a colour mask, a value stands for that grey."""
        return [*self.colours, *(value * GREY for value in self.values if 0 <= value < 256)]

    def covers(self, mask: LabelImage, values: np.ndarray) -> np.ndarray:
        if mask.is_colour:
            return np.isin(values, self.all_colours())
        covered = np.isin(values, self.values)
        if self.colours:
            covered |= np.isin(colours_of(mask, values), self.colours)
        return covered


class MaskMeaning(pydantic.BaseModel, frozen=True):
    """What mask values mean. It is decided once for a data set, and stored in its manifest.

    Attributes:
        values: What a value stands for.
        foreground: Where `values` was inferred to be binary, the one value that may be found.
        names: The class of each value, or of each colour, as 0xRRGGBB.
        by_colour: Classes are told by colour, not by value.
        default_class: The class of instances that nothing else names.
        background: What is no object.
        ignore: What is not labelled.
        has_soft_edges: Each binary mask that has over two values is cut at half.
        drops_palettes: A mask with a palette is read as the colours that it shows.
        palette: The colour that each of these indices must show, in a mask that has a palette.
        basis: A hash of the options and the class table that this was decided from. It is empty
            if every mask that was looked at was blank.
    """

    values: MaskValues = "binary"
    foreground: int | None = None
    names: dict[int, str] = {}
    by_colour: bool = False
    default_class: str | None = None
    background: Choice = Choice(values=(0,))
    ignore: Choice = Choice()
    has_soft_edges: bool = False
    drops_palettes: bool = False
    palette: dict[int, int] = {}
    basis: str = ""

    @property
    def is_named_by_value(self) -> bool:
        return self.values == "classes" and not self.names and not self.by_colour

    def is_background(self, name: str) -> bool:
        if self.is_ignored(name):
            return False
        return name in self.background.names or is_background_name(name)

    def is_ignored(self, name: str) -> bool:
        return name == IGNORE or name in self.ignore.names

    def is_class(self, name: str) -> bool:
        return not self.is_background(name) and not self.is_ignored(name)

    def find_background(self, mask: LabelImage, values: np.ndarray) -> np.ndarray:
        """Returns which of a mask's values are background. 255 is also the white of one bit."""
        return self.background.covers(mask, values) | self.only_shows(self.background, mask, values)

    def only_shows(self, choice: Choice, mask: LabelImage, values: np.ndarray) -> np.ndarray:
        """Returns which values show the grey of a chosen one that their file is too small to hold.

        Those that a class table names are left out. So is a file whose 0 is white, in which 255
        could mean either end.
        """
        highest = (mask.white or 255) if mask.palette is None else len(mask.palette) - 1
        greys = [value * GREY for value in choice.values if highest < value < 256]
        if not greys or mask.is_negative:
            return np.zeros(len(values), bool)
        named = [] if self.by_colour else list(self.names)
        return np.isin(colours_of(mask, values), greys) & ~np.isin(values, named)

    def for_manifest(self) -> dict[str, Any]:
        """Leaves out the fields that format 1 lacks unless they are set, so that it stays equal."""
        unset = {name for name in _NEW_FIELDS if not getattr(self, name)}
        return self.model_dump(mode="json", exclude=unset)

    def hashes(self, mark: str = "") -> list[str]:
        """Returns a hash of this meaning with its first class, then its first two, and so on.

        If a stored hash is in the list, the class table has since only grown at its end.
        Where classes are told by the nearest colour, a new one can take pixels from an old one, and
        the list holds only the hash of the whole. A `mark` changes every hash.
        """
        rules = self.model_dump_json(exclude={"names", "basis", *_NEW_FIELDS}) + mark
        rules += "without palettes" if self.drops_palettes else ""
        rules += "soft edges" if self.has_soft_edges else ""
        first, *others = [*map(serialize, sorted(self.names.items()))] or [""]
        if self.by_colour:
            return [digest("".join([rules, first, *others]), 12)]
        hashes = [digest(rules + first, 12)]
        for entry in others:
            hashes.append(digest(hashes[-1] + entry, 12))
        return hashes

    def with_zero_as_background(self) -> "MaskMeaning":
        """Makes 0 the background, unless 0 has another meaning or another background is named."""
        is_taken = 0 in self.names or 0 in self.ignore.all_colours()
        has_other = self.background.values or self.background.colours
        if is_taken or has_other or any(map(self.is_background, self.names.values())):
            return self
        zero = self.background.model_copy(update={"values": (0,)})
        return self.model_copy(update={"background": zero})
