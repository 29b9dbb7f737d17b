"""Label Studio's JSON or CSV export, alone or with the mask files of its brush."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterator

from maskrecords.errors import Rejection, UsageError
from maskrecords.formats.label_studio import regions
from maskrecords.formats.label_studio.brushes import BrushCode, BrushFile
from maskrecords.formats.label_studio.tasks import Submission, Task, read_tasks
from maskrecords.sources import names
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.drawings.drawing import Drawing, DrawnShape
from maskrecords.sources.drawings.project_files import Described, Project, ProjectFiles
from maskrecords.sources.entry import Entry
from maskrecords.storage.local import File
from maskrecords.text import listed

_SIGNATURE = re.compile(
    rb'^\W*\[\s*\{.*?"(annotation_id|completed_by|from_name|total_annotations)"\s*:'
    rb'|^\W*\[\s*\{.*?"original_width"\s*:'
    rb"|(?m:^)(?=[^\n{]*\bannotation_id\b)[^\n{]*\b(annotator|lead_time)\b",
    re.DOTALL,
)
_MASK_NAME = re.compile(r"task-(\d+)-annotation-(\d+)-by-[^-]*-[^-]+-(.+)-(\d+)\.(?:png|npy)")
_LATEST = "latest"


class LabelStudio(ProjectFiles):
    name = "label-studio"
    looks_for = "Label Studio's JSON or CSV file"
    tool, form = "Label Studio", "Label Studio's tasks"
    refines = ("table", "parallel")
    extensions = ("json", "csv")

    @classmethod
    def has_signature(cls, start: bytes) -> bool:
        return bool(_SIGNATURE.search(start))

    @classmethod
    def parse(cls, path: str, data: bytes) -> Project:
        images = [Described(t.image, t, metadata=t.metadata) for t in read_tasks(path, data)]
        return Project(images, says_empty=True)

    @functools.cached_property
    def _masks(self) -> dict[tuple[str, str], list[tuple[str, File]]]:
        """The exported masks with their classes, by the ids of their task and their annotation."""
        named = ((_MASK_NAME.fullmatch(names.name_of(f.path)), f) for f in self.source.files)
        found = collections.defaultdict(list)
        for _, match, file in sorted((int(m[4]), m.groups(), f) for m, f in named if m):
            label = "" if match[2] == "no_label" else match[2]
            found[match[0], match[1]].append((label, file))
        return dict(found)

    def images(self) -> list[File]:
        return [f for f in super().images() if not _MASK_NAME.fullmatch(names.name_of(f.path))]

    @property
    def _tasks(self) -> list[Task]:
        return [one.record for project in self.projects.values() for one in project.images]

    def scan(self) -> list[Entry | Rejection]:
        if self._masks:
            self.naming = None
        people = {
            name for task in self._tasks for one in task.submissions for name in one.annotator
        }
        if (given := self.source.options.annotator) not in (None, _LATEST, *people):
            raise UsageError(
                f"--annotator: expected {listed([*sorted(people), _LATEST], 12)}, found {given!r}."
            )
        known = {(task.id, one.id) for task in self._tasks for one in task.submissions}
        masks = (file for ids in known for _, file in self._masks.get(ids, ()))
        self.leave(masks, "The labels of this task are read from another file.")
        return [*super().scan(), *self._without_task(self._masks.keys() - known)]

    def _without_task(self, unknown: set[tuple[str, str]]) -> Iterator[Rejection]:
        for task, annotation in sorted(unknown):
            reason = (
                f"expected the annotation {annotation} of the task {task} in "
                f"{listed(self.projects)}, found none. Export the project as JSON again."
            )
            for _, file in self._masks[task, annotation]:
                if not self.source.may_leave(file.path):
                    yield Rejection(f"task-{task}", file.path, reason)

    def _choose(self, task: Task) -> Submission | None:
        found = task.submissions
        if not self.source.options.annotator:
            found = [one for one in found if one.is_ground_truth] or found
            if len(found) < 2:
                return found[0] if found else None
        readings = {one.annotator[0]: "only that person's count" for one in found if one.annotator}
        readings[_LATEST] = "the last one of each task counts"
        seen = f"the task of {task.image} has {len(found)} annotations"
        person = self.decisions.decide("annotator", lambda: Evidence(seen, readings))
        found = [one for one in found if person in (_LATEST, *one.annotator)]
        return max(reversed(found), key=lambda one: one.time, default=None)

    def drawing_of(self, record: Task) -> Drawing | None:
        if not (chosen := self._choose(record)):
            return None
        drawing = regions.drawing_of(chosen.results)
        shapes = drawing.shapes
        if not any(isinstance(shape.figure, BrushCode) for shape in shapes):
            masks = self._masks.get((record.id, chosen.id), ())
            shapes += tuple(DrawnShape(label, BrushFile(file)) for label, file in masks)
        return dataclasses.replace(drawing, shapes=shapes, unread=drawing.unread | record.unread)
