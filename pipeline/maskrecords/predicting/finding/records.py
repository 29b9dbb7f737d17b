"""The records of a stored data set, as images to predict on."""

import functools
from collections.abc import Collection, Sequence

from maskrecords.decoding.pictures import Picture
from maskrecords.errors import UsageError
from maskrecords.exporting.ids import find_tiles
from maskrecords.options import flag
from maskrecords.predicting.finding.batch import Batch, Input, Plane
from maskrecords.predicting.options import PredictOptions
from maskrecords.records import codec, examples
from maskrecords.records.choosing.choice import Splits
from maskrecords.records.choosing.renaming import predicted_name
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Rows
from maskrecords.records.manifest import read_manifest
from maskrecords.samples.geometry import Geometry, stretch
from maskrecords.samples.slices import volume_of
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS
from maskrecords.text import listed
from maskrecords.versions.output_folder import is_dataset


def find_dataset(paths: Sequence[str], choices: Collection[str]) -> str | None:
    """Returns the data set, if one was given. `choices` names the options that need one."""
    root = next(filter(is_dataset, paths), None)
    if root and paths[1:]:
        raise UsageError(
            f"{root}: expected a data set alone, found it among other inputs. Give it by itself."
        )
    if choices and not root:
        raise UsageError(
            f"{flag(min(choices))}: expected a data set to apply to, found {listed(paths, 1)}. "
            "Give the OUT of `maskrecords build` in place of the images."
        )
    return root


def find_records(
    dataset: StoredDataset,
    split: Splits,
    model: Description,
    options: PredictOptions,
    notes: list[str],
) -> Batch:
    """Takes every chosen record, whether or not its labels are known."""
    index, manifest = dataset.index(split), dataset.manifest
    if not len(index):
        counts = {name: one.samples for name, one in manifest.splits.items()}
        raise UsageError(
            f"{dataset.root}: expected some of the chosen samples in that split, found the splits "
            f"{counts}. Name another split, or choose other samples."
        )
    coordinates = _coordinates(dataset, options, notes)
    if options.format == "labelme" and not options.copies_images:
        notes.append(
            "Each imagePath starts from the data set's source, so LabelMe and a build will not "
            "find the images from here. For that, leave out --no-copy-images."
        )
    order = index.key_order()
    rows, keys = Rows.at(index, order), index.table("key")["key"].take(order).to_pylist()
    inputs = [
        Input(key, key, functools.partial(_read, dataset, rows, place, is_tile, coordinates))
        for place, (key, is_tile) in enumerate(zip(keys, find_tiles(index)[order], strict=True))
    ]
    is_coco = manifest.layout == "coco" and coordinates == "original"
    return Batch(inputs, manifest.classes, is_coco, _renames(dataset, model))


def _coordinates(dataset: StoredDataset, options: PredictOptions, notes: list[str]) -> str | None:
    """Returns "original", "stored", or None for the stored image without its padding."""
    built = dataset.manifest.options
    resize = built.get("resize") if built.get("size") else None
    is_cut = resize in ("crop", "tile")
    if not resize or not (is_cut or options.copies_images) or options.coordinates == "stored":
        return options.coordinates or "original"
    held = f"{resize}s of the images" if is_cut else "resized images"
    advice = "For whole images at their own sizes, give `predict` the source in its place."
    if options.coordinates:
        raise UsageError(
            f"{dataset.root}: expected the source's pixels for --coordinates original, found "
            f"{held}. {advice}"
        )
    notes.append(f"{dataset.root} holds {held}, and the predictions are for those. {advice}")
    return None if options.copies_images else "stored"


def _read(
    dataset: StoredDataset, rows: Rows, place: int, is_tile: bool, coordinates: str | None
) -> list[Plane]:
    row = rows[place]
    record = dataset.record(row)
    sample, stored = row.decode(record), codec.stored_image(examples.Parsed(record))
    geometry = sample.geometry
    height, width = content = geometry.content
    frame = Geometry.identity(content)
    if coordinates == "original" and geometry.scaled == content:
        frame = stretch(content, geometry.original)
    elif coordinates:
        frame = Geometry(content, content, (0, 0), geometry.size)
    data = stored.data if content == geometry.size and stored.format != "raw" else None
    kind = dataset.manifest.pixels.kind
    picture = Picture(sample.image[:height, :width], kind, stored.format, stored.orientation, data)
    is_whole = frame.size == geometry.original and not is_tile and not volume_of(sample.key)
    return [
        Plane(
            picture,
            None if is_tile else sample.source_id,
            sample.filename if is_whole else None,
            None if frame.is_identity else frame,
        )
    ]


def _renames(dataset: StoredDataset, model: Description) -> dict[str, str | None]:
    """A model's classes are renamed and dropped as the stored ones are. Any other one stays."""
    is_label = TASKS[model.task].unit == "image"
    chosen = dataset.view.labels if is_label else dataset.view.classes
    if chosen is None:
        return {}
    manifest = read_manifest(dataset.root, dataset.manifest.version)
    stored = manifest.label_names if is_label else manifest.class_names[1:]
    renames: dict[str, str | None] = {}
    for name in model.classes if is_label else model.classes[1:]:
        # An image needs some label, so one that is dropped keeps its name.
        renames[name] = predicted_name(name, stored, chosen) or (name if is_label else None)
    places = {name: place for place, name in enumerate(dict.fromkeys(chosen.values()))}
    return dict(sorted(renames.items(), key=lambda pair: places.get(pair[1] or "", len(places))))
