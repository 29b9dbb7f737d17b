"""What a model should answer, computed on whole maps with NumPy and SciPy."""

import numpy as np
from scipy import ndimage


def split_objects(foreground, cores):
    ids, count = ndimage.label(cores)
    while True:
        around = ndimage.maximum_filter(
            ids, footprint=ndimage.generate_binary_structure(2, 1), mode="constant"
        )
        is_reached = foreground & (ids == 0) & (around > 0)
        if not is_reached.any():
            break
        ids[is_reached] = around[is_reached]
    thin, _ = ndimage.label(foreground & (ids == 0))
    return np.where(thin > 0, thin + count, ids)


def instances(chances, cores):
    """Takes the chances of the classes `[H, W, K]`, and of a core `[H, W]`."""
    classes, best = chances.argmax(-1), chances.max(-1)
    ids = split_objects(classes > 0, (classes > 0) & (cores > 0.5))
    found = {"instance_map": ids, "boxes": [], "classes": [], "scores": []}
    for number, (rows, columns) in enumerate(ndimage.find_objects(ids), 1):
        own = ids == number
        votes = np.bincount(classes[own], best[own])
        found["classes"].append(votes.argmax())
        found["scores"].append(votes.max() / own.sum() * cores[own].max())
        found["boxes"].append([rows.start, columns.start, rows.stop, columns.stop])
    found["boxes"] = np.reshape(found["boxes"], (-1, 4)) / np.tile(ids.shape, 2)
    return found


def stitched(image, size, overlap, formula):
    """Returns logits `[H, W, K]`, each pixel's from the tile whose centre is nearest to it."""
    padded = np.pad(image, [(0, side) for side in size])
    nearest = []
    for length, side in zip(image.shape, size, strict=True):
        last = max(length - side, 0)
        starts = np.array([*range(0, last, side - overlap), last])
        distances = np.abs(np.arange(length)[:, None] + 0.5 - starts - side / 2)
        # The later tile wins a tie.
        nearest.append(starts[::-1][distances[:, ::-1].argmin(1)])
    tiles = {
        (top, left): formula(np.float32(padded[None, top:, left:, None][:, : size[0], : size[1]]))
        for top in set(nearest[0])
        for left in set(nearest[1])
    }
    return np.array(
        [
            [tiles[top, left][0, y - top, x - left] for x, left in enumerate(nearest[1])]
            for y, top in enumerate(nearest[0])
        ]
    )
