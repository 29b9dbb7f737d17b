"""YOLO as Ultralytics reads it: `data.yaml`, `images/` and `labels/`."""

import yaml

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.exporting.yolo import box_line, polygon_line
from maskrecords.predicting.file_names import COPIES
from maskrecords.predicting.writers.writer import ImageCopy, Predicted, Run, Writer
from maskrecords.serving.tasks import Task
from maskrecords.sources import texts

_CONFIG = "data.yaml"


class Yolo(Writer):
    @staticmethod
    def holds(task: Task) -> bool:
        return task.unit != "image"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        names = run.model.classes[1:]
        self._ids = {name: number for number, name in enumerate(names)}
        task = "segment" if run.task.mask_output else "detect"
        if storage.stat(path := run.folder.path(_CONFIG)):
            self._check_config(path, task)
            return
        # Ultralytics reads no file that lacks one of the two splits.
        config: dict[str, object] = {"task": task, "train": "images", "val": "images"}
        if run.model.channels > 4:
            config["channels"] = run.model.channels
        config["names"] = dict(enumerate(names))
        text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
        run.folder.offer(_CONFIG, text.encode())

    def _check_config(self, path: str, task: str) -> None:
        """The folder's label files have only numbers, whose meaning must not change."""
        config = texts.parse_yaml(path, storage.read_bytes(path))
        config = config if isinstance(config, dict) else {}
        names = config.get("names") or {}
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        ids = {str(name): str(number) for number, name in numbered}
        has_classes = all(ids.get(name, "").isdecimal() for name in self._ids)
        if not has_classes or config.get("task", task) != task:
            raise UsageError(
                f"{path}: expected the task {task} and the model's classes {list(self._ids)}, "
                f"found the task {config.get('task', task)} and {list(ids)}. Give another --out."
            )
        self._ids = {name: int(ids[name]) for name in self._ids}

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
