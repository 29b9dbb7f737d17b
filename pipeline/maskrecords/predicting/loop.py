"""Runs a model on each plane of each input, and hands its answers to the writers."""

import dataclasses
import logging
import os
from collections.abc import Iterator, Sequence

from maskrecords import console
from maskrecords.errors import SampleError, UsageError
from maskrecords.predicting.answers import Answer, Renaming, in_frame, moved
from maskrecords.predicting.finding.batch import Input, Plane
from maskrecords.predicting.writers.writer import Predicted, Run, Writer
from maskrecords.samples.slices import slice_key
from maskrecords.serving.exported import ExportedModel

_LOG = logging.getLogger(__name__)


class Loop:
    def __init__(
        self,
        model_dir: str | os.PathLike[str],
        run: Run,
        renaming: Renaming,
        writers: Sequence[Writer],
    ) -> None:
        self._model_dir, self._model = model_dir, ExportedModel(model_dir)
        self._run, self._renaming, self._writers = run, renaming, writers
        self._doubts = 0

    def predict_all(self) -> tuple[dict[str, list[str]], list[dict[str, str]]]:
        """Returns the files of each input, and the rejections."""
        run, files, rejections = self._run, {}, []
        with console.progress("Predicting", len(run.batch.inputs), ticks=True) as advance:
            for one in run.batch.inputs:
                try:
                    files[one.origin] = list(dict.fromkeys(self._write(one, advance)))
                except SampleError as error:
                    _LOG.warning("%s", error)
                    rejections.append({"path": error.path, "reason": error.reason})
                advance(1)
        if self._doubts:
            where = ", but for results.json" if run.options.format == "coco" else ""
            where = " of overlays and tables" if run.options.format == "png" else where
            run.notes.append(
                f"Objects with a score below {run.options.min_confidence:g} are left out{where}: "
                f"{self._doubts:,} in all. --min-confidence sets that bound."
            )
        return files, rejections

    def _write(self, one: Input, advance: console.Advance) -> Iterator[str]:
        run, planes = self._run, one.read()
        count = len(planes)
        for number in range(count):
            key, stem = one.key, run.stems[one.key]
            if count > 1:
                advance(0, f"slice {number + 1:,} of {count:,}")
                key, stem = slice_key(key, number), slice_key(stem, number)
            image_id, file_name, frame = planes[0].id, planes[0].file_name, planes[0].frame
            picture = planes[0].picture if run.options.needs_pixels else None
            if picture and frame:
                pixels = moved(picture.pixels, frame)
                picture = dataclasses.replace(picture, pixels=pixels, data=None)
            answer = self._renaming.apply(in_frame(self._answer(one, planes), frame))
            found = Predicted(run, one.origin, key, stem, image_id, file_name, picture, answer)
            for writer in self._writers:
                yield from writer.add(found)
            if "scores" in answer and any(writer.leaves_out_doubts for writer in self._writers):
                self._doubts += int((answer["scores"] < run.options.min_confidence).sum())

    def _answer(self, one: Input, planes: list[Plane]) -> Answer:
        """Takes the first plane out, so that no image is in memory twice while the model runs."""
        model, options = self._model, self._run.options
        pixels = model.pixels_of(one.origin, planes.pop(0).picture)
        answer = model.answer(pixels)
        if options.probabilities or (options.csv and self._run.task.unit == "pixel"):
            if (chances := model.probabilities(pixels)) is not None:
                answer["chances"] = chances
            elif options.probabilities:
                raise UsageError(
                    f"{self._model_dir}: expected a model that gives probabilities, found an older "
                    "one. Repeat its `train` command with --resume to export it again."
                )
        return answer
