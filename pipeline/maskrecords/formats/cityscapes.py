"""Cityscapes: `leftImg8bit/<split>/<city>/` with `gtFine/<split>/<city>/*_instanceIds.png`."""

import dataclasses
import functools
import re
from collections.abc import Iterator

from maskrecords.samples import runs
from maskrecords.samples.sample import Instance
from maskrecords.sources import names
from maskrecords.sources.entry import Entry, Frame, Labels
from maskrecords.sources.hashing import stored_as
from maskrecords.sources.layout import Convention, Layout
from maskrecords.sources.masks.class_tables import ClassRow, ClassTable
from maskrecords.sources.masks.mask_files import check_exact, with_zeros
from maskrecords.sources.masks.mask_reading import read_masks
from maskrecords.sources.parts.naming import Naming
from maskrecords.sources.splits import folder_splits
from maskrecords.storage.local import File

_IMAGE = re.compile(r"(.+)_leftImg8bit\.\w+")
_MASK = re.compile(r"(.+)_(gtFine|gtCoarse)_(instanceIds|labelIds)\.png")
_ANY_FORM = re.compile(r"(.+)_gt(Fine|Coarse)_")
_FIRST_OBJECT_CLASS = 24
_IDS_PER_CLASS = 1000

# The 19 classes that the benchmark scores. It ignores the pixels of the others.
_CLASSES = {
    7: "road",
    8: "sidewalk",
    11: "building",
    12: "wall",
    13: "fence",
    17: "pole",
    19: "traffic light",
    20: "traffic sign",
    21: "vegetation",
    22: "terrain",
    23: "sky",
    24: "person",
    25: "rider",
    26: "car",
    27: "truck",
    28: "bus",
    31: "train",
    32: "motorcycle",
    33: "bicycle",
}
_TABLE = ClassTable("Cityscapes", [ClassRow(name, value) for value, name in _CLASSES.items()])


@stored_as("InstanceIds", "file tells_objects=has_objects")
@dataclasses.dataclass(frozen=True)
class InstanceIds:
    """A mask whose values are a class, or a class times 1000 plus an object's number."""

    file: File
    has_objects: bool

    def draw(self, frame: Frame, labels: Labels) -> None:
        mask = next(read_masks([self.file], frame, labels))
        check_exact(mask)
        meaning = frame.meaning
        for value, area in runs.by_value(*with_zeros(mask)).items():
            is_object = value >= _IDS_PER_CLASS
            number = value // _IDS_PER_CLASS if is_object else value
            name = meaning.names.get(number)
            if number in meaning.background.values:
                continue
            if name is None or number in meaning.ignore.values or name.lower() == "unlabeled":
                labels.ignore.append(area)
            elif is_object:
                labels.instances.append(Instance(name, area, frame.shape))
            elif not meaning.is_background(name):
                is_thing = number >= _FIRST_OBJECT_CLASS and _CLASSES.get(number) == name
                is_crowd = is_thing and self.has_objects
                labels.instances.append(Instance(name, area, frame.shape, is_crowd, not is_crowd))


@dataclasses.dataclass(frozen=True)
class _ByFrame(Naming):
    def given_by(self, picture: str) -> str | None:
        name = names.name_of(picture)
        match = _IMAGE.fullmatch(name) or _ANY_FORM.match(name)
        return match[1] if match else None

    def names_of(self, path: str) -> Iterator[str]:
        yield self.given_by(path) or path


class Cityscapes(Layout):
    name = "cityscapes"
    looks_for = "*_leftImg8bit.png with *_gtFine_instanceIds.png"
    refines = ("parallel",)
    chosen_by = ("masks",)
    unlabelled = "skip"
    naming = _ByFrame()
    convention = Convention(table=_TABLE, is_numbered=True)

    @functools.cached_property
    def _masks(self) -> dict[str, File]:
        """The best mask of each frame: fine before coarse, and with objects before without."""
        found = [
            (match[2] == "gtFine", match[3] == "instanceIds", match[1], file)
            for file in self.source.select("masks")[1]
            if file.path.endswith("Ids.png")
            and (match := _MASK.fullmatch(names.name_of(file.path)))
        ]
        return {frame: file for *_, frame, file in sorted(found)}

    def evidence(self) -> str | None:
        return next((file.path for file in self._masks.values()), None)

    def scan(self) -> Iterator[Entry]:
        masks, paths = dict(self._masks), self.source.image_paths
        splits = folder_splits({names.folder_of(path) for path in paths.values()})
        for file, path in paths.items():
            if match := _IMAGE.fullmatch(names.name_of(path)):
                mask = self._masks.get(match[1])
                masks.pop(match[1], None)
                yield Entry(
                    names.without_extension(path).split("leftImg8bit/")[-1],
                    (file,),
                    (InstanceIds(mask, "instanceIds" in mask.path),) if mask else (),
                    split=splits.get(names.folder_of(path)),
                )
        other_forms = (
            file
            for file in self.source.files
            if (match := _ANY_FORM.match(names.name_of(file.path))) and match[1] in self._masks
        )
        self.leave(other_forms, "The same labels are read from another file.")
        for mask in masks.values():
            yield Entry(mask.path, origin=mask.path)
