"""Reads the pixels and labels that an entry points to."""

import dataclasses
from typing import Any

from maskrecords.decoding.pictures import Picture, pictures_of
from maskrecords.errors import SampleError
from maskrecords.sources.array_files import is_nifti
from maskrecords.sources.entry import (
    DEGENERATE_POLYGONS,
    Entry,
    FileReader,
    FlatLabelsError,
    Frame,
    JoinedImage,
    Labels,
    ShapeError,
)
from maskrecords.sources.masks.label_volumes import holds_labels
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.sources.selection.classes import ClassChoice
from maskrecords.sources.selection.objects import split_objects
from maskrecords.storage.local import File
from maskrecords.text import counted

_MOST_COLOUR_CHANNELS = 4
_LIKE_A_MASK = (
    "it is stored as an image, but its values look like a mask's. If it is one, name the masks "
    "with --masks, or list the pairs in a table with the columns path,mask."
)

EMPTY_MASKS = "empty masks skipped"


@dataclasses.dataclass(frozen=True)
class Loader:
    """Reads the image and the labels of entries. Each worker gets a copy."""

    files: FileReader
    meaning: MaskMeaning
    keeps_crowds: bool = True
    fills_lines: bool = False
    classes: ClassChoice = dataclasses.field(default_factory=ClassChoice)
    splits_objects: bool = False

    def pictures(self, entry: Entry) -> list[Picture]:
        """Decodes a merged entry's image, or each slice of its volume, or raises `SampleError`."""
        image, files, data = entry.images[0], self.files, None
        if isinstance(image, JoinedImage):
            raster = image.read(files)
        else:
            data = files.read(image) if isinstance(image, File) else image.extract(files)
            raster = files.raster(image.path, data)
            if is_nifti(image.path) and holds_labels(raster.values):
                warning = f"{image.path}: {_LIKE_A_MASK}"
                raster = dataclasses.replace(raster, warnings=(*raster.warnings, warning))
        pictures = pictures_of(image.path, raster, data)
        if raster.may_be_channels and self._are_channels(entry, pictures):
            return pictures_of(image.path, raster.as_channels())
        return pictures

    def _are_channels(self, entry: Entry, slices: list[Picture]) -> bool:
        """Lets the labels say what the first axis of an array is, or raises if they cannot."""
        try:
            self.labels(entry, slices[0])
        except FlatLabelsError:
            return True
        if entry.annotations and len(slices) > _MOST_COLOUR_CHANNELS:
            return False
        raise SampleError(
            entry.images[0].path,
            f"expected it to be clear what its {len(slices)} planes are, found that they may be "
            "channels or slices. Give --channel-axis 0 or --slice-axis 0.",
        )

    def labels(self, entry: Entry, picture: Picture, cache: dict[Any, Any] | None = None) -> Labels:
        """Draws a merged entry's annotations, or raises `SampleError`. No instance is empty.

        The slices of a volume share a `cache`, so that each of their files is read once.
        """
        height, width = picture.pixels.shape[:2]
        frame = Frame(
            entry.images[0].path,
            (height, width),
            self.files,
            self.meaning,
            self.fills_lines,
            picture.grid,
            picture.index,
            {} if cache is None else cache,
        )
        labels = Labels()
        for annotation in entry.annotations:
            if frame.slices > 1 and not getattr(annotation, "has_slices", False):
                raise FlatLabelsError.of(frame.path, frame.slices)
            try:
                annotation.draw(frame, labels)
            except ShapeError as error:
                raise SampleError(frame.path, str(error)) from None
            self.files.limits.check_instances(frame.path, len(labels.instances))
        for shape in {instance.shape for instance in labels.instances}:
            frame.check_stated_shape(shape, "its labels")
        drawn = [instance for instance in labels.instances if len(instance.runs)]
        if frame.slices == 1 and (empty := len(labels.instances) - len(drawn)):
            labels.tallies[EMPTY_MASKS] += empty
        # A blank mask file is the usual way to show no object, but a shape should cover something.
        lost = sum(not one.has_mask and not len(one.runs) for one in labels.instances)
        if lost := lost + labels.tallies[DEGENERATE_POLYGONS]:
            shapes = counted(lost, "shape")
            labels.warnings.append(f"{frame.path}: left out {shapes} with no pixel in the image.")
        if not self.keeps_crowds:
            drawn = [dataclasses.replace(i, is_crowd=False) if i.is_crowd else i for i in drawn]
        labels.instances = drawn
        if not all(map(self.meaning.is_class, {instance.label for instance in drawn})):
            self._set_aside(labels)
        if self.classes:
            self.classes.apply(labels, self.meaning)
        if self.splits_objects:
            split_objects(frame, labels)
        return labels

    def _set_aside(self, labels: Labels) -> None:
        """Takes out the instances of classes that are background or ignored."""
        drawn, meaning = labels.instances, self.meaning
        labels.ignore += [one.runs for one in drawn if meaning.is_ignored(one.label)]
        labels.instances = [one for one in drawn if meaning.is_class(one.label)]
        if dropped := sum(meaning.is_background(one.label) for one in drawn):
            labels.tallies["annotations of the background skipped"] += dropped
