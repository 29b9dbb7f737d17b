"""A class map and an object map that describe one image together, as in Pascal VOC."""

import dataclasses

import numpy as np

from maskrecords.samples import runs
from maskrecords.samples.sample import Instance
from maskrecords.sources.entry import Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.masks import palettes
from maskrecords.sources.masks.mask_files import MaskFiles, check_exact, class_areas
from maskrecords.sources.masks.mask_reading import read_masks
from maskrecords.storage.local import File


@stored_as("ObjectMaps", "files label objects")
@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectMaps(MaskFiles):
    """Each object takes the class of most of its pixels. What no object covers is a region."""

    objects: File

    def draw(self, frame: Frame, labels: Labels) -> None:
        if frame.meaning.values != "classes":
            return super().draw(frame, labels)
        *class_maps, object_map = read_masks((*self.files, self.objects), frame, labels)
        check_exact(object_map)
        frame.files.limits.check_instances(object_map.path, len(np.unique(object_map.values)))
        class_map = palettes.checked(class_maps[0], frame.meaning.palette)
        areas = class_areas(class_map, frame.meaning, labels)
        objects = list(runs.by_value(object_map.runs, object_map.values).values())
        found, counts = runs.join(objects)
        owners = np.repeat(np.arange(len(objects)), counts)
        shares = np.zeros((len(objects), 1 + len(areas)))
        for place, area in enumerate(areas.values(), 1):
            shares[:, place] = np.bincount(owners, _overlaps(found, area), len(objects))
        # An object that is mostly outside every class is the void outline, or the background.
        shares[:, 0] = runs.measure(objects)[0] - shares.sum(axis=1)
        classes = [None, *areas]
        kept = [
            Instance(name, area, frame.shape)
            for area, place in zip(objects, shares.argmax(axis=1).tolist(), strict=True)
            if (name := classes[place]) is not None
        ]
        labels.instances += kept
        covered = runs.union([instance.runs for instance in kept])
        for name, area in areas.items():
            if len(rest := runs.without(area, covered, frame.shape)):
                labels.instances.append(Instance(name, rest, frame.shape, is_region=True))
        return None


def _overlaps(found: runs.Runs, area: runs.Runs) -> np.ndarray:
    """Returns how many pixels of each run lie in an area."""
    begins = area[:, 0].astype(np.int64) << 32 | area[:, 1]
    lengths = area[:, 2] - area[:, 1]
    before = np.cumsum(lengths, dtype=np.int64) - lengths
    points = found[:, :1].astype(np.int64) << 32 | found[:, 1:]
    last = np.maximum(np.searchsorted(begins, points, "right") - 1, 0)
    passed = before[last] + np.clip(points - begins[last], 0, lengths[last])
    return passed[:, 1] - passed[:, 0]
