"""The one form that every kind of input is given."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from maskrecords.decoding.pictures import Picture
from maskrecords.records.manifest import ClassEntry
from maskrecords.samples.geometry import Geometry


class Plane(NamedTuple):
    """An image, or one slice of a volume.

    Attributes:
        id: Its id in COCO's files, if it has one that does not follow from its key.
        file_name: The path by which its source knows a file with just this image.
        frame: Takes the picture to the pixels in which its prediction is wanted, if they differ.
    """

    picture: Picture
    id: int | None = None
    file_name: str | None = None
    frame: Geometry | None = None


class Input(NamedTuple):
    """An image or a volume that is not read yet.

    Attributes:
        origin: Its file's path, or its key if it is a record.
        key: The key that a build gives it.
        read: Returns its planes, or raises `SampleError`.
        stem: What the default format calls it in place of its key, if it comes from no data set
            and no source with labels.
    """

    origin: str
    key: str
    read: Callable[[], list[Plane]]
    stem: str | None = None


@dataclasses.dataclass(frozen=True)
class Batch:
    """All that one call predicts on. No two inputs have one key, or one stem.

    Attributes:
        categories: The classes of the source or data set, if it has any that give COCO's ids.
        is_coco: Those ids are a COCO file's own, which the results have to keep, even if one is 0.
        renames: The new name of each of the model's classes, or None to drop it. It is empty
            unless classes were chosen.
    """

    inputs: Sequence[Input]
    categories: Sequence[ClassEntry] = ()
    is_coco: bool = False
    renames: dict[str, str | None] = dataclasses.field(default_factory=dict)
