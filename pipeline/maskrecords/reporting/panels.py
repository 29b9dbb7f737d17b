"""Takes a batch apart into what can be drawn of each sample, whatever targets it has."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from maskrecords.errors import UsageError
from maskrecords.samples import runs
from maskrecords.samples.geometry import stretch
from maskrecords.samples.runs import NO_RUNS, Runs

_MAPS = ("instance_map", "semantic", "count", "union", "boundary")
_MASK_SOURCES = ("stack", "sparse", "instance_map", "mini_masks", *_MAPS[1:])
_OTHERS = ("image", "boxes", "classes", "num_instances", "grid", "weights", "label", "key")
_OBJECTNESS = 4


class Mark(NamedTuple):
    """An instance or a class's area: its position in its list, and its class id if known."""

    number: int
    class_id: int | None
    mask: Runs = NO_RUNS
    box: tuple[float, ...] | None = None


@dataclasses.dataclass(frozen=True)
class Panel:
    """One sample of a batch. `unlearned` holds the pixels of weight 0."""

    image: np.ndarray
    marks: list[Mark]
    unlearned: Runs
    label: int | None
    key: str | None


class _Sparse(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]


def shape_of(value: Any) -> tuple[int, ...]:
    """Returns the shape of an array or tensor; for a ragged one, the shape that holds it."""
    shape = value.bounding_shape() if hasattr(value, "bounding_shape") else np.shape(value)
    return tuple(int(side) for side in shape)


def named_parts(batch: Any) -> dict[str, Any]:
    """Returns a dict, a tuple for `model.fit`, or images alone, as a dict with an "image"."""
    inputs, *rest = batch if isinstance(batch, tuple | list) and batch else [batch]
    parts = dict(inputs) if isinstance(inputs, Mapping) else {"image": inputs}
    shape = shape_of(parts["image"]) if hasattr(parts.get("image"), "shape") else None
    if shape is None or len(shape) not in (3, 4, 5) or 0 in shape or len(rest) > 2:
        found = list(parts) if isinstance(inputs, Mapping) else type(inputs).__name__
        raise UsageError(
            'Expected a batch with an "image" of [B, H, W, C], or (image, target), found '
            f"{shape or found}. Give a batch of `input_fn`, its dataset, or a data set's folder."
        )
    if rest:
        targets = rest[0]
        parts |= targets if isinstance(targets, Mapping) else {_name_of(targets, shape): targets}
    for weights in rest[1:]:
        for each in weights.values() if isinstance(weights, Mapping) else [weights]:
            if shape_of(each) == shape[:-1]:
                parts["weights"] = each
    return parts


def _name_of(target: Any, image_shape: tuple[int, ...]) -> str:
    """Recognizes an unnamed target by its shape."""
    frame, shape = image_shape[-3:-1], shape_of(target)[len(image_shape) - 3 :]
    is_float = "float" in str(target.dtype)
    fits = {
        "label": not shape and not is_float,
        "semantic": shape == frame,
        "count": shape == (*frame, 1),
        "stack": shape[1:] == (*frame, 1),
        "sparse": shape[1:] == frame and hasattr(target, "dense_shape"),
        "boxes": shape[1:] == (4,),
        "grid": len(shape) == 4 and shape[3] > _OBJECTNESS and is_float,
    }
    return next((name for name, is_so in fits.items() if is_so), "target")


def drawn_names(parts: Mapping[str, Any]) -> list[str]:
    """Returns the parts that panels show. Of those with masks, the most detailed is used."""
    sources = [n for n in _MASK_SOURCES if n in parts and (n != "mini_masks" or "boxes" in parts)]
    names_classes = ["semantic"] if "semantic" in sources[1:] else []
    return [name for name in parts if name in (*sources[:1], *names_classes, *_OTHERS)]


def make_panels(parts: Mapping[str, Any], most: int) -> list[Panel]:
    """Returns the first samples. The frames of a window follow each other."""
    names = drawn_names(parts)
    places = itertools.islice(np.ndindex(shape_of(parts["image"])[:-3]), most)
    return [_panel({name: _pick(parts[name], place) for name in names}) for place in places]


def _pick(value: Any, place: tuple[int, ...]) -> Any:
    if hasattr(value, "dense_shape"):
        indices, depth = np.asarray(value.indices), len(place)
        is_here = (indices[:, :depth] == place).all(axis=1)
        shape = tuple(np.asarray(value.dense_shape)[depth:].tolist())
        return _Sparse(indices[is_here, depth:], np.asarray(value.values)[is_here], shape)
    for index in place:
        value = value[index]
    return np.asarray(value.to_tensor() if hasattr(value, "to_tensor") else value)


def _panel(sample: dict[str, Any]) -> Panel:
    image = sample["image"]
    frame = image.shape[:2]
    for name in sample.keys() & {*_MAPS, "weights"}:
        if sample[name].size == frame[0] * frame[1]:
            sample[name] = sample[name].reshape(frame)
        elif name == "weights" and not sample[name].shape:
            del sample[name]
        else:
            raise UsageError(
                f"Expected {name!r} to have the image's height and width {frame}, found "
                f"{sample[name].shape}. Resize both alike, or leave it out of the batch."
            )
    classes = dict(enumerate(np.asarray(sample.get("classes", [])).tolist()))
    masks = _masks(sample)
    boxes = {
        number: tuple(box)
        for number, box in enumerate(np.asarray(sample.get("boxes", [])).tolist())
        if box[2] > box[0]
    }
    marks = []
    for number in sorted({*masks, *boxes}):
        mask, class_id = masks.get(number, NO_RUNS), classes.get(number) or None
        if class_id is None and "semantic" in sample and len(mask):
            found = sample["semantic"][mask[:, 0], mask[:, 1]]
            class_id = int(np.quantile(found, 0.5, method="lower"))
        marks.append(Mark(number, class_id, mask, boxes.get(number)))
    if "grid" in sample and not boxes:
        marks += _grid_cells(sample["grid"])
    label, key = (sample[name].item() if name in sample else None for name in ("label", "key"))
    return Panel(
        image=image,
        marks=marks,
        unlearned=runs.from_mask(sample["weights"] == 0) if "weights" in sample else NO_RUNS,
        label=label if label is not None and label >= 0 else None,
        key=key.decode(errors="replace") if isinstance(key, bytes) else key,
    )


def _masks(sample: Mapping[str, Any]) -> dict[int, Runs]:
    """Returns the pixels of each instance or class, by its place in the list."""
    name = next((name for name in _MASK_SOURCES if name in sample), None)
    if name is None:
        return {}
    value, frame = sample[name], sample["image"].shape[:2]
    if name == "stack":
        masks = {number: runs.from_mask(plane[..., 0]) for number, plane in enumerate(value)}
    elif name == "sparse":
        numbers, rows, columns = value.indices[value.values != 0].T
        pixels = runs.by_value(np.column_stack([rows, columns, columns + 1]), numbers)
        masks = {number: runs.union([mask]) for number, mask in pixels.items()}
    elif name == "mini_masks":
        boxes = np.rint(sample["boxes"] * np.tile(frame, 2)).astype(int).tolist()
        masks = {}
        for number, (top, left, bottom, right) in enumerate(boxes):
            if bottom > top and right > left:
                to_box = stretch(value.shape[1:], (bottom - top, right - left))
                [mask] = runs.transform([runs.from_mask(value[number])], to_box)
                masks[number] = mask + np.array([top, left, left], np.int32)
    else:
        found = runs.by_value(*runs.from_values(np.rint(value).astype(np.int64)))
        masks = {number - 1: mask for number, mask in found.items()}
    return {number: mask for number, mask in masks.items() if len(mask)}


def _grid_cells(grid: Any) -> list[Mark]:
    """Returns each cell that holds a box. Drawing the box itself would need the anchors."""
    if isinstance(grid, _Sparse):
        sparse, grid = grid, np.zeros(grid.shape, np.float32)
        grid[tuple(sparse.indices.T)] = sparse.values
    rows, columns = grid.shape[:2]
    marks: list[Mark] = []
    for row, column, anchor in np.argwhere(grid[..., _OBJECTNESS] > 0):
        class_id = int(grid[row, column, anchor, _OBJECTNESS + 1 :].argmax()) + 1
        box = row / rows, column / columns, (row + 1) / rows, (column + 1) / columns
        marks.append(Mark(len(marks), class_id, box=box))
    return marks
