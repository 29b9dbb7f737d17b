"""Reads back the scripts that hold a page's data."""

import json
import re

import numpy as np


def arguments_in(path):
    text = path.read_text()
    return json.loads(f"[{text[text.index('(') + 1 : text.rindex(')')]}]")


def columns_in(folder):
    parts = [arguments_in(path)[0] for path in sorted((folder / "data").iterdir())]
    return {name: [value for part in parts for value in part[name]] for name in parts[0]}


def drawing_of(folder, key):
    columns = columns_in(folder)
    return arguments_in(folder / f"samples/{columns['picture'][columns['key'].index(key)]}.js")[1]


def filled(path, shape):
    """Returns the pixels that have an odd number of a path's vertical edges to their left."""
    edges = np.zeros((shape[0], shape[1] + 1), int)
    for left, top, steps in re.findall(r"M(\d+) (\d+)(.*?)z", path):
        x, y = int(left), int(top)
        for across, down in re.findall(r"h(-?\d+)v(-?\d+)", steps):
            x += int(across)
            edges[slice(*sorted([y, y + int(down)])), x] += 1
            y += int(down)
        assert (x, y) == (int(left), int(top))
    return edges.cumsum(axis=1)[:, :-1] % 2 == 1
