"""Colours for the objects of one picture, of which no two classes or neighbours share one."""

import colorsys
import functools
import itertools
from collections.abc import Iterable, Mapping

import numpy as np
from PIL import ImageColor
from scipy import spatial

from maskrecords.reporting.drawing import COLOURS

_NEIGHBOURS = 8
# Multiples of these two spread evenly over a square, and never repeat.
_STEPS = 0.7548776662, 0.5698402910


@functools.cache
def _shade(hue: int, variant: int) -> str:
    """Returns one of `COLOURS`, or for a variant above 0 another shade of it."""
    if not variant:
        return COLOURS[hue]
    angle, _, saturation = colorsys.rgb_to_hls(*np.divide(ImageColor.getrgb(COLOURS[hue]), 255))
    turn, lightness = ((variant * step) % 1 for step in _STEPS)
    rgb = colorsys.hls_to_rgb(angle + (turn - 0.5) / 14, 0.48 + 0.32 * lightness, saturation)
    return "#{:02x}{:02x}{:02x}".format(*(round(255 * part) for part in rgb))


def of_classes(names: Iterable[str], places: Mapping[str, int]) -> dict[str, str]:
    """Takes a picture's classes, and each class's place among all by how common it is.

    The commonest have the same colour in every picture. The others take one that is free here.
    """
    count, taken = len(COLOURS), dict[int, str]()
    for name in sorted(set(names), key=lambda name: (places.get(name, len(places)), name)):
        own = places.get(name, len(places))
        choices = itertools.chain(((own + n) % count for n in range(count)), [len(taken)])
        taken[next(number for number in choices if number not in taken)] = name
    return {name: _shade(number % count, number // count) for number, name in taken.items()}


def of_objects(centres: np.ndarray) -> list[str]:
    """Takes `[N, 2]` places. Each gets a shade of its own, in a hue that its neighbours lack."""
    if len(centres) <= len(COLOURS):
        return list(COLOURS[: len(centres)])
    nearest = spatial.KDTree(centres).query(centres, _NEIGHBOURS + 1)[1].tolist()
    hues: list[int] = []
    uses, colours = [0] * len(COLOURS), []
    for neighbours in nearest:
        near = {hues[other] for other in neighbours if other < len(hues)}
        hue = min((hue for hue in range(len(COLOURS)) if hue not in near), key=uses.__getitem__)
        hues.append(hue)
        colours.append(_shade(hue, uses[hue]))
        uses[hue] += 1
    return colours
