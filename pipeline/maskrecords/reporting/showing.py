"""`show`: a contact sheet of what a model receives."""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from maskrecords import storage
from maskrecords.checks.vectors import lengths_of
from maskrecords.errors import UsageError
from maskrecords.records.dataset import ALL, StoredDataset, open_dataset
from maskrecords.reporting import panels
from maskrecords.reporting.contact_sheet import draw_sheet
from maskrecords.sources.names import extension_of
from maskrecords.storage import ownership

_MOST_PANELS = 256
_SIGNATURE = "Software", "maskrecords show"


def show(
    batch: Any,
    *,
    n: int = 16,
    classes: Sequence[str] = (),
    labels: Sequence[str] = (),
    path: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Image.Image:
    """Returns a contact sheet of a batch, with its targets drawn over its images.

    A notebook shows the result inline. Pixels of weight 0 are hatched.

    Args:
        batch: A batch of `input_fn` in any form, or a `tf.data.Dataset` of them, or a data set's
            folder, from which one training batch is drawn.
        n: The greatest number of samples to show.
        classes: Names by id, as in a manifest's `class_names`. A folder has its own.
        labels: The names of whole-image labels by id.
        path: A PNG file to write. An existing file is replaced only if `show` wrote it.
        **options: For a folder, those of `input_fn`, such as `size` and `augment`.
    """
    if not isinstance(n, int) or not 1 <= n <= _MOST_PANELS:
        raise UsageError(f"n: expected 1 to {_MOST_PANELS} samples, found {n!r}.")
    target = None if path is None else _check_path(storage.locate(path))
    if isinstance(batch, str | os.PathLike):
        dataset = open_dataset(batch, options.get("version"))
        classes = classes or dataset.manifest.class_names
        labels = labels or dataset.manifest.label_names
        batch = _training_batches(dataset, n, options)
    elif options:
        raise UsageError(
            f"Expected options such as {next(iter(options))!r} only with a data set's folder, "
            "found a batch. Give them to `input_fn`."
        )
    if hasattr(batch, "element_spec"):
        batch = next(iter(batch), None)

    parts = panels.named_parts(batch)
    shown = panels.make_panels(parts, n)
    sheet = draw_sheet(shown, _heading(parts, shown), classes, labels)
    if target:
        file, text = io.BytesIO(), PngImagePlugin.PngInfo()
        text.add_text(*_SIGNATURE)
        sheet.save(file, "PNG", pnginfo=text)
        storage.write_bytes(target, file.getvalue())
    return sheet


def _check_path(path: str) -> str:
    if extension_of(path) != "png" or os.path.isdir(path):
        raise UsageError(f"{path}: expected the name of a PNG file, such as batch.png.")
    ownership.claim(path, _is_contact_sheet, "name a new file")
    return path


def _is_contact_sheet(path: str) -> bool:
    with storage.open_file(path) as file:
        return "tEXt{}\0{}".format(*_SIGNATURE).encode() in file.read(256)


def _training_batches(dataset: StoredDataset, n: int, options: Mapping[str, Any]) -> Any:
    """Returns `input_fn`'s batches, by default with every target that the data set can give."""
    from maskrecords.feeding.inputs import input_fn

    manifest = dataset.manifest
    has_train = any(shard.split == "train" for shard in manifest.shards)
    split = options.get("split", "train" if has_train else ALL)
    index = dataset.index(split)
    has_known = has_boxes = has_box_only = False
    shapes: set[tuple[int, int]] = set()
    for _, table in index.parts("is_unknown", "areas", "box_only", "height", "width"):
        has_known |= not table["is_unknown"].to_numpy().all()
        has_boxes |= bool(lengths_of(table["areas"]).any())
        has_box_only |= bool(lengths_of(table["box_only"]).any())
        if len(shapes) < 2:
            shapes.update(zip(table["height"].to_numpy(), table["width"].to_numpy(), strict=True))
    has_masks = has_boxes and not has_box_only
    targets = {"instance_map": has_masks, "semantic": has_masks, "boxes": has_boxes}
    targets |= {"weights": True, "key": True, "label": bool(manifest.labels)}
    is_uniform = len(shapes) == 1
    if options.get("size"):
        is_uniform = options.get("resize") != "short-side"
    defaults = {
        "split": split,
        "batch_size": min(n, len(index)) or 1,
        "targets": [name for name, is_there in targets.items() if is_there],
        "batching": "fixed" if is_uniform else "ragged",
        "training": has_known or not manifest.has_labels,
        "device": None,
    }
    return input_fn(dataset.root, **{**defaults, **options})


def _heading(parts: Mapping[str, Any], shown: Sequence[panels.Panel]) -> list[str]:
    """Returns lines that state the real values, since the pictures are scaled for display."""
    low = np.fmin.reduce([np.fmin.reduce(panel.image, None) for panel in shown])
    high = np.fmax.reduce([np.fmax.reduce(panel.image, None) for panel in shown])
    shape = ", ".join(map(str, parts["image"].shape))
    extent = f"from {round(float(low), 3):g} to {round(float(high), 3):g}"
    lines = [f"image: {shown[0].image.dtype} [{shape}], {extent}"]
    drawn = panels.drawn_names(parts)
    words = {"grid": "grid (its cells)", "weights": "weights (hatched where 0)"}
    if names := [words.get(name, name) for name in drawn if name not in ("image", "num_instances")]:
        lines.append(f"Drawn: {', '.join(names)}")
    if others := [str(name) for name in parts if name not in drawn]:
        lines.append(f"Not drawn: {', '.join(others)}")
    return lines
