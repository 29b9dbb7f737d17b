"""The annotation that is made of mask files."""

import dataclasses

from maskrecords.errors import SampleError
from maskrecords.layouts.entry import Frame, Labels
from maskrecords.samples.label_images import read_label_images
from maskrecords.samples.sample import DEFAULT_CLASS, Instance
from maskrecords.storage import File


@dataclasses.dataclass(frozen=True)
class MaskFiles:
    """Mask files of one sample, whose instances take one class unless their values name it."""

    files: tuple[File, ...]
    label: str = DEFAULT_CLASS

    def draw(self, frame: Frame, labels: Labels) -> None:
        contents = ((file.path, frame.files.read(file)) for file in self.files)
        for mask in read_label_images(contents, frame.files.limits):
            if mask.shape != frame.shape:
                raise SampleError(
                    mask.path,
                    f"expected (height, width) {frame.shape} to match {frame.path}, found "
                    f"{mask.shape}. Export the mask again at the image's size.",
                )
            labels.instances.append(Instance(self.label, mask.runs, mask.shape))
