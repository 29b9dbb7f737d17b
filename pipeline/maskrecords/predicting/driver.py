"""`predict`: runs an exported model on image files, and writes label images and JSON."""

import collections
import dataclasses
import logging
import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from maskrecords import console, storage
from maskrecords.decoding.limits import Limits
from maskrecords.decoding.pictures import Picture
from maskrecords.errors import SampleError, UsageError
from maskrecords.predicting import prediction_files
from maskrecords.predicting.inputs import case_name, channel_files, read_slices
from maskrecords.samples.slices import slice_key
from maskrecords.serving.description import read_description
from maskrecords.sources.array_files import without_side_arrays
from maskrecords.sources.entry import FileReader
from maskrecords.sources.listing import sort_files
from maskrecords.sources.names import without_extension
from maskrecords.storage import ownership
from maskrecords.text import counted

if TYPE_CHECKING:
    from maskrecords.serving.exported import ExportedModel

_LOG = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictResult:
    """What `predict` wrote.

    Attributes:
        classes: The class names, indexed by the ids in a label image of `segment`.
        files: For each image's path, the paths of its predictions.
        rejections: The `path` and `reason` of each image that could not be used.
    """

    task: str
    classes: list[str]
    files: dict[str, list[str]]
    rejections: list[dict[str, str]]


def predict(
    model_dir: PathLike, images: PathLike | Iterable[PathLike], out: PathLike, **limits: Any
) -> PredictResult:
    """Writes `<out>/<image stem>.png`, `.json` or both, depending on the model's task.

    A volume gets these for each slice, as `<stem>@z0000.png`. An image that cannot be read
    is listed in the result, and does not stop the others.

    Args:
        model_dir: A folder that `train` wrote.
        images: Files in any format that `build` reads, or folders, whose structure is kept.
        out: The folder to write to. Only earlier predictions are ever replaced in it.
        **limits: `max_pixels` and `max_file_bytes`, as for `build`.

    Raises:
        UsageError: An image is missing, or `out` has someone else's file in a prediction's place.
    """
    checked, description = Limits(**limits), read_description(model_dir)
    folder = storage.locate(out)
    ownership.check_folder(folder, "predictions")
    given = [images] if isinstance(images, str | os.PathLike) else list(images)
    found = _names(map(storage.locate, given), folder)
    channels = channel_files(found, description)
    joined = {path for paths in channels.values() for path in paths}
    stems = {
        image: storage.join(folder, case_name(name, description) if image in channels else name)
        for image, name in found.items()
        if image in channels or image not in joined
    }
    _check_places(stems, prediction_files.suffixes(description))

    from maskrecords.serving.exported import ExportedModel

    model, reader = ExportedModel(model_dir), FileReader("", checked, description.arrays)
    files, rejections = {}, []
    with console.progress("Predicting", len(stems)) as advance:
        for image, stem in stems.items():
            try:
                pictures = read_slices(channels.get(image, [image]), reader, description)
                files[image] = list(_write(model, image, pictures, stem))
            except SampleError as error:
                _LOG.warning("%s", error)
                rejections.append({"path": error.path, "reason": error.reason})
            advance(1)
    return PredictResult(
        task=description.task, classes=list(description.classes), files=files, rejections=rejections
    )


def _write(model: "ExportedModel", image: str, pictures: list[Picture], stem: str) -> Iterator[str]:
    """Yields the paths that it writes for an image, or for each slice of a volume.

    It empties `pictures`, so that no image is in memory twice while the model runs.
    """
    places = [slice_key(stem, each.index) for each in pictures] if pictures[1:] else [stem]
    for place in places:
        encoded = prediction_files.encode(
            image, model.answer(model.pixels_of(image, pictures.pop(0))), model.description
        )
        for suffix, data in encoded.items():
            if place != stem:
                prediction_files.predicted_image(place + suffix)
            storage.write_bytes(place + suffix, data, durable=False)
            yield place + suffix


def _names(paths: Iterable[str], out: str) -> dict[str, str]:
    """Returns each image's name in the output folder, without a suffix. No two are equal."""
    names: dict[str, str] = {}
    for path in paths:
        found = {path: posixpath.basename(path)} if storage.stat(path) else _pictures_in(path, out)
        if not found:
            raise UsageError(f"{path}: expected an image or a folder of images, found none.")
        names |= {image: without_extension(name) for image, name in found.items()}

    clashes = _clashes(names)
    # Images of one name keep the folders that tell them apart and, if need be, their extension.
    for keeps_extension in (False, True):
        clashing = _clashes(names)
        shared = os.path.commonprefix([image.split("/")[:-1] for image in clashing])  # noqa: RUF071
        for image in clashing:
            name = image[len("/".join(shared)) + 1 :]
            names[image] = name if keeps_extension else without_extension(name)
    if left := _clashes(names):
        raise UsageError(f"Expected images whose names differ, found {left}. Rename one of them.")
    if clashes:
        _LOG.warning(
            f"{len(clashes)} of {len(names)} images share a stem, so their predictions keep more "
            f"of the path: {clashes[0]} is {names[clashes[0]]}."
        )
    return names


def _pictures_in(folder: str, out: str) -> dict[str, str]:
    listing = sort_files(storage.list_files(folder), folder, "")
    pictures = without_side_arrays(listing, lambda _: False).pictures
    found = {storage.join(folder, file.path): file.path for file in pictures}
    if out.startswith(f"{folder}/"):
        return {path: name for path, name in found.items() if not path.startswith(f"{out}/")}
    return found


def _clashes(names: dict[str, str]) -> list[str]:
    counts = collections.Counter(names.values())
    return [image for image, name in names.items() if counts[name] > 1]


def _check_places(stems: dict[str, str], suffixes: Iterable[str]) -> None:
    replaced = [
        (stem + suffix, earlier)
        for image, stem in stems.items()
        for suffix in suffixes
        if (earlier := prediction_files.predicted_image(stem + suffix)) not in (None, image)
    ]
    if replaced:
        path, earlier = replaced[0]
        _LOG.warning(
            f"Replacing {counted(len(replaced), 'prediction')} for other images of the same stem, "
            f"such as {path}, for {earlier}."
        )
