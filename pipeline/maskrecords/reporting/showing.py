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
from maskrecords.planning.sampling import weights_by_key
from maskrecords.records.choosing.choice import ALL, Classes, NewNames
from maskrecords.records.dataset import StoredDataset, open_dataset
from maskrecords.records.manifest import Manifest
from maskrecords.reporting import panels
from maskrecords.reporting.contact_sheet import draw_sheet
from maskrecords.sources.masks.meaning import BACKGROUND
from maskrecords.sources.names import extension_of
from maskrecords.storage import ownership

_MOST_PANELS = 256
_SIGNATURE = "Software", "maskrecords show"


def show(
    batch: Any,
    *,
    n: int = 16,
    classes: Classes = None,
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
        classes: For a folder, the classes to keep or to rename, as for `input_fn`. For a batch,
            the names by id, as in a manifest's `class_names`, or the dict that `input_fn` got.
        labels: The names of whole-image labels by id.
        path: A PNG file to write. An existing file is replaced only if `show` wrote it.
        **options: For a folder, those of `input_fn`, such as `keys`, `size` and `augment`.
    """
    if not isinstance(n, int) or not 1 <= n <= _MOST_PANELS:
        raise UsageError(f"n: expected 1 to {_MOST_PANELS} samples, found {n!r}.")
    target = None if path is None else _check_path(storage.locate(path))
    if isinstance(batch, str | os.PathLike):
        version, keys, fold = (options.pop(name, None) for name in ("version", "keys", "fold"))
        by_id = _names_by_id(classes, open_dataset(batch, version).manifest)
        chosen = None if by_id is not None else classes
        dataset = open_dataset(batch, version, keys=keys, classes=chosen, fold=fold)
        names = by_id or dataset.manifest.class_names
        labels = labels or dataset.manifest.label_names
        if not isinstance(sampling := options.get("sampling"), str | None):
            options["sampling"] = weights_by_key(sampling, dataset.view.choice)
        batch = _training_batches(dataset, n, options)
    elif options:
        raise UsageError(
            f"Expected options such as {next(iter(options))!r} only with a data set's folder, "
            "found a batch. Give them to `input_fn`."
        )
    elif isinstance(classes, Mapping):
        new_names = list(dict.fromkeys(filter(None, classes.values())))
        names = [BACKGROUND, *(name for name in new_names if name != BACKGROUND)]
        labels = labels or new_names
    else:
        names = [] if classes is None else [*map(str, classes)]
    if hasattr(batch, "element_spec"):
        batch = next(iter(batch), None)

    parts = panels.named_parts(batch)
    shown = panels.make_panels(parts, n)
    sheet = draw_sheet(shown, _heading(parts, shown), names, labels)
    if target:
        file, text = io.BytesIO(), PngImagePlugin.PngInfo()
        text.add_text(*_SIGNATURE)
        sheet.save(file, "PNG", pnginfo=text)
        storage.write_bytes(target, file.getvalue())
    return sheet


def _names_by_id(classes: Classes, manifest: Manifest) -> list[str] | None:
    """Tells a list of names by id from a choice. Only the former has a name for the background."""
    if isinstance(classes, NewNames) or not isinstance(classes, list | tuple):
        return None
    if not classes:
        return []
    has_background = classes[0] == BACKGROUND or len(classes) > len(manifest.classes) > 0
    return list(classes) if has_background and not {*classes} <= {*manifest.label_names} else None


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
        "version": manifest.version,
        **dataset.view.choice.keywords(),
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
