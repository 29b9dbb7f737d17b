"""Reads the pixels and labels that an entry points to."""

import dataclasses

from maskrecords.decoding.pictures import Picture, read_picture
from maskrecords.errors import SampleError
from maskrecords.sources.entry import (
    DEGENERATE_POLYGONS,
    Entry,
    FileReader,
    Frame,
    Labels,
    ShapeError,
)
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.storage.local import File
from maskrecords.text import counted


@dataclasses.dataclass(frozen=True)
class Loader:
    """Reads the image and the labels of entries. Each worker gets a copy."""

    files: FileReader
    meaning: MaskMeaning
    keeps_crowds: bool = True
    fills_lines: bool = False

    def picture(self, entry: Entry) -> Picture:
        """Decodes a merged entry's image, or raises `SampleError`."""
        image = entry.images[0]
        data = self.files.read(image) if isinstance(image, File) else image.extract(self.files)
        return read_picture(image.path, data, self.files.limits)

    def labels(self, entry: Entry, picture: Picture) -> Labels:
        """Draws a merged entry's annotations, or raises `SampleError`. No instance is empty."""
        height, width = picture.pixels.shape[:2]
        path = entry.images[0].path
        frame = Frame(path, (height, width), self.files, self.meaning, self.fills_lines)
        labels = Labels()
        for annotation in entry.annotations:
            try:
                annotation.draw(frame, labels)
            except ShapeError as error:
                raise SampleError(frame.path, str(error)) from None
            self.files.limits.check_instances(frame.path, len(labels.instances))
        for shape in {instance.shape for instance in labels.instances}:
            frame.check_stated_shape(shape, "its labels")
        drawn = [instance for instance in labels.instances if len(instance.runs)]
        if empty := len(labels.instances) - len(drawn):
            labels.tallies["empty masks skipped"] += empty
        # A blank mask file is the usual way to show no object, but a shape should cover something.
        lost = sum(not one.has_mask and not len(one.runs) for one in labels.instances)
        if lost := lost + labels.tallies[DEGENERATE_POLYGONS]:
            shapes = counted(lost, "shape")
            labels.warnings.append(f"{frame.path}: left out {shapes} with no pixel in the image.")
        if not self.keeps_crowds:
            drawn = [dataclasses.replace(instance, is_crowd=False) for instance in drawn]
        labels.instances = drawn
        if not all(map(self.meaning.is_class, {instance.label for instance in drawn})):
            self._set_aside(labels)
        return labels

    def _set_aside(self, labels: Labels) -> None:
        """Takes out the instances of classes that are background or ignored."""
        drawn, meaning = labels.instances, self.meaning
        labels.ignore += [one.runs for one in drawn if meaning.is_ignored(one.label)]
        labels.instances = [one for one in drawn if meaning.is_class(one.label)]
        if dropped := sum(meaning.is_background(one.label) for one in drawn):
            labels.tallies["annotations of the background skipped"] += dropped
