"""Samples as dense arrays, and every target of `input_fn` computed plainly from those."""

import dataclasses
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

import maskrecords
from maskrecords.layouts import Entry, Layout
from maskrecords.samples import runs
from tests.support.sources import nearest, random_mask, save_image

CLASSES = ("ant", "bee", "cat")
LABELS = ("day", "night")
ANCHORS = ((0.1, 0.13), (0.52, 0.21), (0.6, 0.83))


@dataclasses.dataclass
class Dense:
    """`objects` holds (class, kind, bool [H, W]); a kind is object, crowd, region or box."""

    image: np.ndarray
    objects: list
    ignored: np.ndarray
    content: np.ndarray
    label: str | None = None

    def moved(self, move_mask, move_image=None):
        """Applies one geometry to everything, and drops the instances left with no pixel."""
        objects = [(name, kind, move_mask(mask)) for name, kind, mask in self.objects]
        return Dense(
            (move_image or move_mask)(self.image),
            [each for each in objects if each[2].any()],
            move_mask(self.ignored),
            move_mask(self.content),
            self.label,
        )

    def placed(self, scaled, origin, size):
        return self.moved(
            lambda mask: cut(nearest(mask, scaled), origin, size),
            lambda image: cut(bilinear(image, scaled), origin, size),
        )

    def resized(self, size, mode):
        return self.placed(*geometry(self.image.shape[:2], size, mode))

    def renamed(self, names):
        objects = [(names[name], *rest) for name, *rest in self.objects if name in names]
        return dataclasses.replace(self, objects=objects)

    def padded(self, size):
        return self.moved(lambda array: cut(array, (0, 0), size))


def follow_the_image(found, source):
    """Moves a sample as its image moved, whose first two channels say where each pixel was."""
    rows, columns = found["image"][..., 0], found["image"][..., 1]
    return source.moved(
        lambda array: np.pad(array, [(1, 0), (1, 0), (0, 0)][: array.ndim])[rows, columns]
    )


def bilinear(image, shape):
    planes = [
        Image.fromarray(plane).resize(shape[::-1], Image.Resampling.BILINEAR)
        for plane in np.moveaxis(image, 2, 0)
    ]
    return np.dstack(planes)


def cut(array, origin, size):
    part = array[origin[0] : origin[0] + size[0], origin[1] : origin[1] + size[1]]
    result = np.zeros((*size, *array.shape[2:]), array.dtype)
    result[: part.shape[0], : part.shape[1]] = part
    return result


def geometry(shape, size, mode):
    """Returns the scaled shape, and the window's origin and size."""
    ratios = [Fraction(wanted, found) for wanted, found in zip(size, shape, strict=True)]
    if mode == "stretch":
        return size, (0, 0), size
    if mode == "fit":
        return tuple(max(1, int(n * min(ratios) + Fraction(1, 2))) for n in shape), (0, 0), size
    scaled = tuple(int(side * max(ratios)) for side in shape)
    if mode == "short-side":
        return scaled, (0, 0), scaled
    return scaled, tuple(round((a - b) / 2) for a, b in zip(scaled, size, strict=True)), size


def random_dense(rng, shape, instances, kinds=("object",), label=None):
    """The image's first two channels are each pixel's row and column plus 1; the third is noise."""
    image = np.dstack([*np.indices(shape) + 1, rng.integers(1, 256, shape)]).astype(np.uint8)
    objects = [
        (str(rng.choice(CLASSES)), str(rng.choice(kinds)), random_mask(rng, shape))
        for _ in range(instances)
    ]
    is_partial = "crowd" in kinds and rng.random() < 0.5
    ignored = random_mask(rng, shape) if is_partial else np.zeros(shape, bool)
    return Dense(image, objects, ignored, np.ones(shape, bool), label)


@dataclasses.dataclass(frozen=True)
class _Drawn:
    path: str

    def draw(self, frame, labels):
        with np.load(self.path) as saved:
            for (name, kind), mask in zip(saved["objects"].tolist(), saved["masks"], strict=True):
                flags = kind == "crowd", kind == "region", kind != "box"
                instance = maskrecords.Instance(name, runs.from_mask(mask), frame.shape, *flags)
                labels.instances.append(instance)
            labels.ignore.append(runs.from_mask(saved["ignored"]))


class DenseLayout(Layout):
    def scan(self):
        for file in self.source.files:
            if file.path.endswith(".png"):
                key = file.path.removesuffix(".png")
                path = f"{self.source.root}-labels/{key}.npz"
                with np.load(path) as saved:
                    yield Entry(key, (file,), (_Drawn(path),), str(saved["label"]) or None)


def build_dense(folder, samples, **options):
    """Builds `{key: Dense}`, by default into the one split train, and returns the data set."""
    for key, sample in samples.items():
        save_image(folder / "src" / f"{key}.png", sample.image)
        path = Path(folder, "src-labels", f"{key}.npz")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(
            path,
            objects=[each[:2] for each in sample.objects],
            masks=[each[2] for each in sample.objects],
            ignored=sample.ignored,
            label=sample.label or "",
        )
    options = {"splits": {"train": 1}, "layout": DenseLayout, "workers": 0, **options}
    maskrecords.build(folder / "src", folder / "out", **options)
    return folder / "out"


def pixel_box(mask):
    rows, columns = np.nonzero(mask)
    return int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1


def grid_of(boxes, classes, cells, anchors=ANCHORS, num_classes=3):
    """`boxes` are exact fractions."""
    grid = np.zeros((*cells, len(anchors), 5 + num_classes), np.float32)
    for (top, left, bottom, right), class_id in zip(boxes, classes, strict=True):
        y, x = (top + bottom) / 2 * cells[0], (left + right) / 2 * cells[1]
        height, width = bottom - top, right - left
        shared = [min(height, h) * min(width, w) for h, w in anchors]
        united = [height * width + h * w for h, w in anchors]
        best = np.argmax([s / (u - s) for s, u in zip(shared, united, strict=True)])
        sides = math.log(height / anchors[best][0]), math.log(width / anchors[best][1])
        grid[int(y), int(x), best] = [y % 1, x % 1, *sides, 1, *np.eye(num_classes)[class_id - 1]]
    return grid


def targets_of(sample, length, *, with_boxes, cells=(4, 5), class_weights=None, classes=CLASSES):
    shape = sample.content.shape
    ids = [classes.index(name) + 1 for name, _, _ in sample.objects]
    kinds = [kind for _, kind, _ in sample.objects]
    masks = [mask for _, _, mask in sample.objects]
    everything = list(range(len(masks)))
    objects = [index for index in everything if kinds[index] in ("object", "box")]
    listed = objects if with_boxes else everything
    numbering = listed + [index for index in everything if index not in listed]

    count, semantic, numbers = np.zeros((3, *shape), np.int32)
    weights = (sample.content & ~sample.ignored).astype(np.float32)
    for index, mask in enumerate(masks):
        count += mask
        semantic[mask], numbers[mask] = ids[index], numbering.index(index) + 1
        weights[mask] *= kinds[index] != "crowd"
    if class_weights:
        weights *= np.float32(class_weights)[semantic]

    boundary = np.zeros(shape, np.uint8)
    around = np.pad(np.where(sample.content, numbers, -1), 1, constant_values=-1)
    for down, across in ((0, 1), (2, 1), (1, 0), (1, 2)):
        neighbour = around[down : down + shape[0], across : across + shape[1]]
        boundary[(numbers > 0) & (neighbour >= 0) & (neighbour != numbers)] = 1

    boxes = [list(map(Fraction, pixel_box(mask), shape * 2)) for mask in masks]
    cuts = [mask[t:b, le:r] for mask in masks for t, le, b, r in [pixel_box(mask)]]

    def padded(values, inner, dtype):
        result = np.zeros((length, *inner), dtype)
        for slot, index in enumerate(listed[:length]):
            result[slot] = values[index]
        return result

    return {
        "union": (count > 0).astype(np.uint8)[..., None],
        "count": count[..., None],
        "semantic": semantic,
        "instance_map": numbers,
        "boundary": boundary,
        "weights": weights,
        "stack": padded(masks, shape, np.uint8)[..., None],
        "sparse": padded(masks, shape, np.uint8),
        "mini_masks": padded([nearest(each, (28, 28)) for each in cuts], (28, 28), np.uint8),
        "boxes": padded(boxes, (4,), np.float32),
        "classes": padded(ids, (), np.int32),
        "is_crowd": padded([kind == "crowd" for kind in kinds], (), np.uint8),
        "num_instances": np.int32(min(len(listed), length)),
        "grid": grid_of(
            [boxes[i] for i in objects], [ids[i] for i in objects], cells, num_classes=len(classes)
        ),
        "label": np.int32(LABELS.index(sample.label) if sample.label else -1),
    }
