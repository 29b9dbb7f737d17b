"""A folder with a label image for each sample, or with the files that `predict` wrote."""

import collections
import functools
from collections.abc import Sequence

from maskrecords import storage
from maskrecords.errors import DataError, SampleError, UsageError
from maskrecords.evaluation.predictors.label_images import LabelImages
from maskrecords.evaluation.predictors.naming import Namer, whole_images
from maskrecords.evaluation.predictors.predictor import Predictor, Scope
from maskrecords.predicting import read_back
from maskrecords.samples.sample import Sample
from maskrecords.samples.slices import slice_key, volume_of
from maskrecords.scoring.prediction import Prediction
from maskrecords.sources import names
from maskrecords.sources.globs import Globs
from maskrecords.sources.listing import sort_files
from maskrecords.text import counted, listed

_NO_LABELS = ("json", "jpg", "jpeg")


def prediction_files(folder: str, globs: Sequence[str]) -> list[str]:
    """Returns the pictures and JSON files in a folder that any of the globs match."""
    try:
        listing = sort_files(storage.list_files(folder), folder, "")
    except FileNotFoundError:
        return []
    documents = (file for file in listing.others if names.extension_of(file.path) == "json")
    paths = [file.path for file in (*listing.pictures, *documents)]
    chosen = list(filter(Globs(globs, folder).matching, paths)) if globs else paths
    if paths and not chosen:
        raise UsageError(
            f"--files: expected it to match a file in {folder}, such as {paths[0]}, found none. "
            "Give a pattern such as '*_pred.png', in quotes."
        )
    return sorted(storage.join(folder, path) for path in chosen)


class PredictionFolder(Predictor):
    def __init__(self, folder: str, paths: Sequence[str], scope: Scope) -> None:
        super().__init__(folder, scope)
        namer = Namer(folder, scope)
        self._wholes, self._files = namer.wholes, self._match(paths, namer)
        self._read = functools.lru_cache(maxsize=1)(self._read_anew)
        self._check_complete()
        self._label_images: LabelImages | None = None
        tasks = {read_back.task_of(files) for files in self._files.values()}
        if None in tasks:
            self._open_label_images()
            return
        own, *others = sorted(filter(None, tasks))
        if others:
            raise DataError(
                f"{folder}: expected the predictions of one model, found some for {own} and some "
                f"for {others[0]}. Predict into a new folder."
            )
        self._set_task(own)

    def _match(self, paths: Sequence[str], namer: Namer) -> dict[str, list[str]]:
        """Returns the files of each record, whole image or volume in scope."""
        by_stem = collections.defaultdict(list)
        for path in paths:
            by_stem[names.without_extension(names.relative_to(self.name, path))].append(path)
        keys, files = namer.keys_of(by_stem), dict[str, list[str]]()
        for stem, key in keys.items():
            if key not in namer.wanted:
                continue
            found = [*files.get(key, []), *by_stem[stem]]
            if key in files or _label_files(found)[1:]:
                raise DataError(
                    f"{self.name}: expected one prediction for the sample {key!r}, found "
                    f"{listed(names.relative_to(self.name, path) for path in found)}. Choose one "
                    "kind with --files, or give a folder that holds only that."
                )
            files[key] = found
        if not files:
            example = min(namer.wholes.values())
            fix = f"{len(keys):,} belong to samples that are not scored, so give another --split."
            raise DataError(
                f"{self.name}: expected a label image that is named after each sample, such as "
                f"{volume_of(example) or example!r}, found {listed(by_stem, 3)}. "
                + (fix if keys else "Rename them, or give objects as a COCO results file.")
            )
        if others := [stem for stem in by_stem if stem not in keys]:
            self.scope.notes.warn(
                f"{self.name}: the predictions are files such as {min(files.values())[0]}. Left "
                f"out: {counted(len(others), 'other file')}, such as {by_stem[others[0]][0]}. "
                "--files chooses which are read."
            )
        return files

    def _owner(self, key: str) -> str | None:
        """Returns the key under which a record's files are."""
        owners = key, self._wholes[key], volume_of(key)
        return next((owner for owner in owners if owner in self._files), None)

    def _check_complete(self) -> None:
        if not (lacking := [key for key in self._wholes if self._owner(key) is None]):
            return
        missing = self.scope.options.missing
        some = f"{len(lacking):,} of {counted(len(self._wholes), 'sample')}"
        if missing == "error":
            raise DataError(
                f"{self.name}: expected a prediction for every sample, found none for {some}: "
                f"{listed(sorted(lacking), 3)}. Add them, or give --missing empty if nothing was "
                "found in those, or --missing skip to leave them out."
            )
        fate = "are left out" if missing == "skip" else "count as showing nothing"
        self.scope.notes.warn(f"{self.name} has no prediction for {some}, which {fate}.")
        self.lacking = frozenset(lacking if missing == "skip" else ())

    def _open_label_images(self) -> None:
        for key, paths in self._files.items():
            pictures = [path for path in paths if names.extension_of(path) != "json"]
            if not pictures:
                raise SampleError(
                    paths[0],
                    "expected a label image, or JSON as `predict` writes it by default, found "
                    "other JSON. Give the predictions as PNG, or as one COCO results file.",
                )
            self._files[key] = _label_files(pictures) or pictures[:1]
        volumes = {self._files[k][0] for k in self._files.keys() & map(volume_of, self._wholes)}
        if volumes:
            self.scope.notes.add(f"{self.name}: each volume is taken to lie on its image's grid.")
        pictures = [paths[0] for paths in self._files.values()]
        self._label_images = found = LabelImages(self.name, pictures, volumes, self.scope)
        self.task, self.has_numbers = found.task, found.numbering is not None

    def _predict(self, sample: Sample) -> Prediction:
        if (owner := self._owner(sample.key)) is None:
            return Prediction(sample.geometry.content)
        whole, path = self._wholes[sample.key], self._files[owner][-1]
        found = self._read(owner)
        if (prediction := found.get(whole if owner == volume_of(whole) else owner)) is None:
            raise SampleError(
                path,
                f"expected a volume with the slice {whole!r}, found {counted(len(found), 'slice')}."
                " Save the prediction on the image's grid.",
            )
        is_of_whole = sample.key not in (owner, whole)
        return self._as_stored(path, prediction, sample, is_of_whole=is_of_whole)

    def _read_anew(self, owner: str) -> dict[str, Prediction]:
        if self._label_images is None:
            return {owner: read_back.read(self._files[owner])}
        slices = self._label_images.read(path := self._files[owner][0])
        if path not in self._label_images.volumes:
            return {owner: slices[0]}
        if (last := slice_key(owner, len(slices) - 1)) not in self._stored_slices:
            self.scope.notes.warn(f"{path} has more slices than the data set, which lacks {last}.")
        return {slice_key(owner, index): one for index, one in enumerate(slices)}

    @functools.cached_property
    def _stored_slices(self) -> set[str]:
        return set(whole_images(self.scope.stored.index()).values())


def _label_files(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if names.extension_of(path) not in _NO_LABELS]
