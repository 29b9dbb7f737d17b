"""Brings an exported model's outputs to the pixels and the classes in which they are wanted."""

from collections.abc import Mapping

import numpy as np

from maskrecords.samples.geometry import Geometry, nearest
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS

Answer = dict[str, np.ndarray]
"""A model's outputs. `chances` holds its `[H, W, K]` probabilities, if they were asked for."""

_MAPS = ("class_map", "instance_map", "chances")


def moved(values: np.ndarray, frame: Geometry | None) -> np.ndarray:
    """Scales `[H, W, ...]` by the rule for masks, and pads it with zeros."""
    if frame is None:
        return values
    padding = [(0, size - scaled) for size, scaled in zip(frame.size, frame.scaled, strict=True)]
    scaled = values[nearest(frame.original, frame.scaled)]
    return np.pad(scaled, padding + [(0, 0)] * (values.ndim - 2))


def in_frame(answer: Answer, frame: Geometry | None) -> Answer:
    if frame is None:
        return answer
    changed = {name: moved(answer[name], frame) for name in _MAPS if name in answer}
    if "chances" in changed:
        height, width = frame.scaled
        changed["chances"][height:, :, 0] = changed["chances"][:, width:, 0] = 1
    if "boxes" in answer:
        changed["boxes"] = answer["boxes"] * np.tile(np.divide(frame.scaled, frame.size), 2)
    return answer | changed | {"size": np.array(frame.size)}


class Renaming:
    """Merges and drops a model's classes. `names` holds the new ones, by id."""

    def __init__(self, model: Description, renames: Mapping[str, str | None]) -> None:
        classes, kept = model.classes, dict.fromkeys(filter(None, renames.values()))
        background = () if TASKS[model.task].unit == "image" else classes[:1]
        self.names = (*background, *kept) if renames else classes
        ids = {name: number for number, name in enumerate(self.names)}
        self._ids = np.array([ids.get(renames.get(name, name) or "", 0) for name in classes], "i4")
        self._is_needed = bool(renames)

    def apply(self, answer: Answer) -> Answer:
        if not self._is_needed:
            return answer
        changed, ids = dict(answer), self._ids
        for name in answer.keys() & {"chances", "probabilities"}:
            changed[name] = answer[name] @ np.eye(len(self.names), dtype=np.float32)[ids]
        for name in answer.keys() & {"class_map", "label"}:
            changed[name] = ids[answer[name]]
        if "classes" in answer:
            stays = ids[answer["classes"]] > 0
            changed["classes"] = ids[answer["classes"]][stays]
            changed |= {name: answer[name][stays] for name in ("boxes", "scores")}
            if "instance_map" in answer:
                numbers = np.append(0, stays.cumsum() * stays).astype(np.int32)
                changed["instance_map"] = numbers[answer["instance_map"]]
        return changed
