"""A source's files, listed once."""

import dataclasses
import posixpath

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.layouts.options import SourceOptions
from maskrecords.storage import File

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")


def is_image(file: File) -> bool:
    return file.path.lower().endswith(IMAGE_EXTENSIONS)


@dataclasses.dataclass(frozen=True)
class Source:
    """The folder that a layout reads.

    Attributes:
        root: The folder.
        files: Everything below it but litter, sorted by path.
        options: What the user said about it.
    """

    root: str
    files: list[File]
    options: SourceOptions


def open_source(src: object, options: SourceOptions) -> Source:
    root = storage.locate(src)  # type: ignore[arg-type]
    files = [f for f in storage.list_files(root) if not posixpath.basename(f.path).startswith(".")]
    if not files:
        raise UsageError(f"{root}: expected a folder of images, found no file.")
    return Source(root, files, options)
