"""A folder with a label image for each sample, or with the files that `predict` wrote."""

import collections
import functools
import statistics
from collections.abc import Iterable, Sequence

from maskrecords import console, storage
from maskrecords.decoding.label_images import LabelImage, read_label_images
from maskrecords.decoding.limits import Limits
from maskrecords.errors import DataError, SampleError, UsageError
from maskrecords.evaluation.predictors.naming import Namer
from maskrecords.evaluation.predictors.numbering import Numbering, UnknownValuesError, name_values
from maskrecords.evaluation.predictors.predictor import Predictor, Scope, as_stored
from maskrecords.predicting import read_back
from maskrecords.samples import runs
from maskrecords.samples.sample import Instance, Sample
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.prediction import Prediction
from maskrecords.serving.tasks import TASKS, TaskName
from maskrecords.sources import names
from maskrecords.sources.listing import sort_files
from maskrecords.sources.masks.mask_files import with_zeros
from maskrecords.text import counted, listed

# An object fills much of its box. A level of a probability map is strewn over the image.
_LEAST_FILL = 0.4


def prediction_files(folder: str) -> list[str]:
    """Returns the pictures and JSON files in a folder, but not what is only there to be seen."""
    try:
        listing = sort_files(storage.list_files(folder), folder, "")
    except FileNotFoundError:
        return []
    documents = (file for file in listing.others if names.extension_of(file.path) == "json")
    paths = (file.path for file in (*listing.pictures, *documents))
    return sorted(storage.join(folder, path) for path in paths if not read_back.is_extra(path))


class PredictionFolder(Predictor):
    """Other tools' label images are read twice, since their values are judged all together."""

    def __init__(self, folder: str, paths: Sequence[str], scope: Scope) -> None:
        super().__init__(folder, scope)
        namer = Namer(scope)
        self._wholes, self._files = namer.wholes, self._match(paths, namer)
        self._read = functools.lru_cache(maxsize=1)(self._read_anew)
        self._numbering: Numbering | None = None
        self._check_complete()
        tasks = {key: read_back.task_of(files) for key, files in self._files.items()}
        self._is_ours = all(tasks.values())
        if self._is_ours:
            self._take_own_task({task for task in tasks.values() if task})
        else:
            self._decide_values()

    def _match(self, paths: Sequence[str], namer: Namer) -> dict[str, list[str]]:
        """Returns the files of each record or whole image in scope."""
        by_stem = collections.defaultdict(list)
        for path in paths:
            by_stem[names.without_extension(names.relative_to(self.name, path))].append(path)
        keys, wanted = namer.keys_of(self.name, by_stem), {*namer.wholes, *namer.wholes.values()}
        files: dict[str, list[str]] = {}
        for stem, key in keys.items():
            if key not in wanted:
                continue
            found = [*files.get(key, []), *by_stem[stem]]
            if key in files or _pictures(found)[1:]:
                raise DataError(
                    f"{self.name}: expected one prediction for the sample {key!r}, found "
                    f"{listed(names.relative_to(self.name, path) for path in found)}. Give a "
                    "folder that holds one label image for each sample, and nothing else."
                )
            files[key] = found
        if not files:
            others = f"{len(keys):,} of them belong to samples that are not scored. " * bool(keys)
            raise DataError(
                f"{self.name}: expected files named after the samples, as "
                f"{min(namer.wholes.values())}.png, found {listed(by_stem, 3)}. {others}"
                + ("Name their split with --split." if keys else "Rename them.")
            )
        if strays := [stem for stem in by_stem if stem not in keys]:
            self.scope.notes.warn(
                f"{self.name}: no sample is named by {counted(len(strays), 'file')}, such as "
                f"{by_stem[strays[0]][0]}."
            )
        return files

    def _check_complete(self) -> None:
        missing, files = self.scope.options.missing, self._files
        lacking = [key for key, whole in self._wholes.items() if not {key, whole} & files.keys()]
        if not lacking:
            return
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

    def _take_own_task(self, tasks: set[TaskName]) -> None:
        own, *others = sorted(tasks)
        if others:
            raise DataError(
                f"{self.name}: expected the predictions of one model, found some for {own} and "
                f"some for {others[0]}. Predict into a new folder."
            )
        self._set_task(own)

    def _decide_values(self) -> None:
        """Sets the task, and a numbering unless the values number objects."""
        scope, task = self.scope, self.scope.options.task
        if task == "classify":
            raise UsageError(
                f"{self.name}: expected the JSON files of `predict` for --task classify, found "
                "label images. Leave out --task."
            )
        has_one_class = len(scope.dataset.manifest.classes) == 1
        self.task = task or "segment"
        if self.task == "segment":
            found, kinds, fills = self._survey()
            if len(kinds) > 1 and found - {0}:
                raise DataError(
                    f"{self.name}: expected label images of one kind, found colours in "
                    f"{kinds[True]} and values in {kinds[False]}. Save them all alike."
                )
            try:
                is_colour = True in kinds
                self._numbering = name_values(
                    self.name, found, scope, is_map=True, is_colour=is_colour
                )
            except UnknownValuesError as error:
                may_be_objects = has_one_class and TASKS["instances"].is_labelled(scope.totals)
                if task or not may_be_objects:
                    raise
                if statistics.median(fills) < _LEAST_FILL:
                    advice = "\n  --task instances: each value is one object"
                    advice += "\nIf they are probabilities, cut them at a threshold first."
                    raise UsageError(f"{error}{advice}") from None
                self.task = "instances"
        self.has_numbers = self._numbering is not None
        if self.has_numbers:
            return
        if not has_one_class:
            raise UsageError(
                f"{self.name}: expected a class for each object, found label images, whose values "
                "can only number them. Give a COCO results file, or make the data set's classes "
                "one with --keep or --map."
            )
        scope.notes.add(
            f"{self.name}: each value is taken as one object. Objects have no scores to be ranked "
            "by, so `f1` says more than AP."
        )

    def _survey(self) -> tuple[set[int], dict[bool, str], list[float]]:
        """Returns all values, a file with and without colours, and how objects fill their boxes."""
        found, kinds, fills = set[int](), dict[bool, str](), []
        with console.progress("Reading predictions", len(self._files)) as advance:
            for paths in self._files.values():
                mask = _read_label_image(paths)
                found.update(runs.by_value(*with_zeros(mask)))
                if len(mask.runs):
                    kinds.setdefault(mask.is_colour, mask.path)
                    areas, boxes = runs.measure([*runs.by_value(mask.runs, mask.values).values()])
                    fills.append(float((areas / (boxes[:, 2:] - boxes[:, :2]).prod(1)).mean()))
                advance(1)
        return found, kinds, fills

    def _predict(self, sample: Sample) -> Prediction:
        key = sample.key if sample.key in self._files else self._wholes[sample.key]
        if key not in self._files:
            return Prediction(sample.geometry.content)
        path = self._files[key][-1]
        return as_stored(path, self._read(key), sample, is_of_whole=key != sample.key)

    def _read_anew(self, key: str) -> Prediction:
        if self._is_ours:
            return read_back.read(self._files[key])
        mask = _read_label_image(self._files[key])
        if self._numbering is None:
            name, areas = (
                self.scope.dataset.manifest.class_names[1],
                runs.by_value(mask.runs, mask.values),
            )
            objects = [Instance(name, area, mask.shape) for area in areas.values()]
            return Prediction.of_masks(mask.shape, objects)
        parts = collections.defaultdict(list)
        for value, area in runs.by_value(*with_zeros(mask)).items():
            parts[self._numbering[value]].append(area)
        parts.pop(BACKGROUND, None)
        return Prediction.of_regions(mask.shape, {n: runs.union(each) for n, each in parts.items()})


def _pictures(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if names.extension_of(path) != "json"]


def _read_label_image(paths: Sequence[str]) -> LabelImage:
    if not (pictures := _pictures(paths)):
        raise SampleError(
            paths[0],
            "expected a label image, or JSON as `predict` writes it by default, found other JSON. "
            "Give the predictions as PNG, or as one COCO results file.",
        )
    (mask,) = read_label_images([(pictures[0], storage.read_bytes(pictures[0]))], Limits())
    if mask.is_lossy:
        raise SampleError(
            mask.path,
            "expected a label image with exact values, found a lossy file such as a JPEG. Save "
            "the predictions as PNG, in a folder without the photos.",
        )
    return mask
