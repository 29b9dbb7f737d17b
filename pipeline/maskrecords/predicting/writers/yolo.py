"""YOLO as Ultralytics reads it: `data.yaml`, `images/` and `labels/`."""

import os

import yaml

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.exporting.yolo import box_line, polygon_line
from maskrecords.formats.yolo import layout
from maskrecords.predicting.file_names import COPIES
from maskrecords.predicting.writers.writer import ImageCopy, Predicted, Run, Writer
from maskrecords.serving.tasks import Task
from maskrecords.sources.names import extension_of
from maskrecords.sources.options import SourceOptions
from maskrecords.sources.source import open_source

_CONFIG = "data.yaml"
_DOCUMENTS = ("yaml", "yml", "txt", "names", "json")


class Yolo(Writer):
    @staticmethod
    def holds(task: Task) -> bool:
        return task.unit != "image"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        names = run.model.classes[1:]
        self._ids = {name: number for number, name in enumerate(names)}
        task = "segment" if run.task.mask_output else "detect"
        if self._take_numbering(task):
            return
        # Ultralytics reads no file that lacks one of the two splits.
        config: dict[str, object] = {"task": task, "train": "images", "val": "images"}
        if run.model.channels > 4:
            config["channels"] = run.model.channels
        config["names"] = dict(enumerate(names))
        text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
        run.folder.offer(_CONFIG, text.encode())

    def _take_numbering(self, task: str) -> bool:
        """Returns whether the folder has a list of classes, as a build would find it.

        Its label files have only numbers, whose meaning must not change.
        """
        root = self.run.folder.root
        files = storage.list_files(root) if storage.is_remote(root) or os.path.isdir(root) else []
        if not any(extension_of(file.path) in _DOCUMENTS for file in files):
            return False
        found = layout.Yolo(open_source(root, SourceOptions()))
        if (table := found.class_table) is None:
            if example := found.evidence() or (storage.stat(f"{root}/{_CONFIG}") and _CONFIG):
                raise UsageError(
                    f"{root}: expected a list of the classes that its numbers stand for, found "
                    f"none for {example}. Give them as `names` in {_CONFIG}, or give another --out."
                )
            return False
        ids, own = {name: n for n, name in table.numbered().items()}, found.task or task
        if not ids.keys() >= self._ids.keys() or own != task:
            raise UsageError(
                f"{storage.join(root, table.path)}: expected the task {task} and the model's "
                f"classes {list(self._ids)}, found the task {own} and {list(ids)}. Add the classes "
                "at the end of its list, or give another --out."
            )
        self._ids = {name: ids[name] for name in self._ids}
        return True

    def add(self, one: Predicted) -> list[str]:
        found, name = one.objects, f"labels/{one.stem}.txt"
        text = "".join(
            polygon_line(self._ids[instance.label], instance)
            if instance.has_mask
            else box_line(self._ids[instance.label], box, found.shape)
            for instance, box in zip(found.instances, found.boxes.tolist(), strict=True)
        )
        if self.run.options.copies_images:
            return ImageCopy(one, COPIES).write_with(name, text.encode())
        return self.run.folder.offer(name, text.encode())
