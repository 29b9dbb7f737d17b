"""The images that some paths stand for, each with a name that no other has."""

import collections
import functools
import logging
import os
import posixpath
from collections.abc import Sequence

from maskrecords import storage
from maskrecords.decoding.limits import Limits
from maskrecords.errors import UsageError
from maskrecords.predicting.finding.batch import Batch, Input, Plane
from maskrecords.predicting.finding.sources import Found, find_in_source
from maskrecords.predicting.inputs import case_name, channel_files, read_held, read_slices
from maskrecords.predicting.options import PredictOptions
from maskrecords.records.manifest import ClassEntry
from maskrecords.serving.description import Description
from maskrecords.sources.entry import FileReader
from maskrecords.sources.names import extension_of, without_extension
from maskrecords.storage.local import File

_LOG = logging.getLogger(__name__)

_DOCUMENTS = ("json", "yaml", "yml", "csv", "tsv", "xml")


def find_files(
    paths: Sequence[str], out: str, model: Description, options: PredictOptions, notes: list[str]
) -> Batch:
    """Takes image files and folders, or one annotation file."""
    found: dict[str, Found] = {}
    tables: list[list[ClassEntry]] = []
    for path in paths:
        file, images = storage.stat(path), []
        if file and (paths[1:] or extension_of(path) not in _DOCUMENTS):
            folder, name = posixpath.split(path)
            stem = without_extension(name)
            images = [Found(folder, file._replace(path=name), stem, stem)]
        elif file or storage.is_remote(path) or os.path.isdir(path):
            images, table = find_in_source(path, out, model, options, notes)
            tables += [table] if table else []
        if not images:
            raise UsageError(f"{path}: expected an image or a folder of images, found none.")
        found |= {one.path: one for one in images}
    return Batch(_inputs(found, model, options), tables[0] if tables else (), bool(tables))


def _inputs(found: dict[str, Found], model: Description, options: PredictOptions) -> list[Input]:
    channels = channel_files((p for p, one in found.items() if isinstance(one.image, File)), model)
    joined = {path for paths in channels.values() for path in paths[1:]}
    found = {path: one for path, one in found.items() if path not in joined}
    keys = {path: one.key for path, one in found.items()}
    stems = {path: one.stem or one.key for path, one in found.items()}
    for path in channels:
        keys[path] = stems[path] = case_name(stems[path], model)
    distinct_keys, distinct_stems = _distinct(keys), _distinct(stems)

    wanted, given = (stems, distinct_stems) if options.format == "png" else (keys, distinct_keys)
    if changed := [path for path in found if given[path] != wanted[path]]:
        _LOG.warning(
            f"{len(changed)} of {len(found)} images share a stem, so their predictions keep more "
            f"of the path: {changed[0]} is {given[changed[0]]}."
        )
    limits = Limits.taken_from(dict(options))
    return [
        Input(
            path,
            distinct_keys[path],
            functools.partial(_read, one, channels.get(path), limits, model),
            one.stem and distinct_stems[path],
        )
        for path, one in found.items()
    ]


def _read(
    one: Found, channels: list[str] | None, limits: Limits, model: Description
) -> list[Plane]:
    if isinstance(one.image, File):
        pictures = read_slices(channels or [one.path], FileReader("", limits, model.arrays), model)
    else:
        pictures = read_held(one.image, FileReader(one.root, limits, model.arrays), model)
    if pictures[1:]:
        return [Plane(picture) for picture in pictures]
    is_file = isinstance(one.image, File) and not channels
    return [Plane(pictures[0], one.id, one.image.path if is_file else None)]


def _distinct(wanted: dict[str, str]) -> dict[str, str]:
    """Images of one name keep the folders that tell them apart and, if need be, their extension."""
    names = dict(wanted)
    for keeps_extension in (False, True):
        clashing = _clashes(names)
        shared = os.path.commonprefix([image.split("/")[:-1] for image in clashing])  # noqa: RUF071
        for image in clashing:
            name = image[len("/".join(shared)) + 1 :]
            names[image] = name if keeps_extension else without_extension(name)
    if left := _clashes(names):
        raise UsageError(f"Expected images whose names differ, found {left}. Rename one of them.")
    return names


def _clashes(names: dict[str, str]) -> list[str]:
    counts = collections.Counter(names.values())
    return [image for image, name in names.items() if counts[name] > 1]
