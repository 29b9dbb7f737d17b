"""Sorts a folder's files into pictures, other files and litter."""

import collections
import re
from typing import NamedTuple

from maskrecords import storage
from maskrecords.errors import UsageError
from maskrecords.sources import names
from maskrecords.storage.local import File

ARRAY_EXTENSIONS = names.vocabulary("npy npz nii nii.gz")
# Those from heic on cannot be decoded. They count as pictures so that they are reported.
PICTURE_EXTENSIONS = ARRAY_EXTENSIONS | names.vocabulary(
    "png jpg jpeg jpe jfif tif tiff bmp gif webp ppm pgm pbm pnm dcm dicom "
    "heic heif avif jxl jp2 exr svs"
)
_OTHER_EXTENSIONS = names.vocabulary(
    "txt json jsonl xml csv tsv yaml yml names md rst pdf html py ipynb sh log cache db ini zip "
    "gz tar mat pkl xlsx"
)
MARKER = ".maskrecords"
_LITTER_FOLDER = re.compile(r"(?:^|/)(?:\.[^/]*|__MACOSX|@eaDir|\$RECYCLE\.BIN)(?:/|$)")
_LITTER_NAMES = ("thumbs.db", "desktop.ini")
OVERLAY, PROBABILITIES = ".overlay.jpg", ".probabilities.tif"
"""The endings of the pictures that go with a prediction, which are neither images nor masks."""
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|.{128}DICM",
    re.DOTALL,
)
_MOST_SNIFFED = 64


class Listing(NamedTuple):
    """The files below a folder, each list sorted by path. `litter` is ignored by a rule."""

    pictures: list[File]
    others: list[File]
    litter: list[File]


def is_picture(path: str) -> bool:
    """Whether a path is a picture's by its extension, and its name is not hidden."""
    return names.extension_of(path) in PICTURE_EXTENSIONS and not names.name_of(path).startswith(
        "."
    )


def sort_files(files: list[File], root: str, base: str) -> Listing:
    """Sorts the files of the folder `base`, and gives them paths that start from `root`."""
    pictures, others, litter, outputs = [], [], [], []
    current, is_litter = "", False
    for file in files:
        folder, _, name = file.path.rpartition("/")
        if folder != current:
            current, is_litter = folder, bool(_LITTER_FOLDER.search(folder))
        if is_litter or name.startswith(".") or name.lower() in _LITTER_NAMES or not name:
            litter.append(file)
            if name == MARKER:
                outputs.append(f"{folder}/")
        elif name.endswith((OVERLAY, PROBABILITIES)):
            litter.append(file)
        elif names.extension_of(name) in PICTURE_EXTENSIONS:
            pictures.append(file)
        else:
            others.append(file)

    if "/" in outputs:
        raise UsageError(
            f"{storage.join(root, base)}: expected a source, found a data set that maskrecords "
            "built. The command is `maskrecords build SRC OUT`, with two different folders."
        )
    if outputs or base:
        parts = (_rebased(part, base, tuple(outputs)) for part in (pictures, others, litter))
        pictures, others, litter = parts
    if disguised := _disguised_pictures(others, root):
        pictures = sorted([*pictures, *disguised])
        others = [file for file in others if file not in disguised]
    return Listing(pictures, others, litter)


def _rebased(files: list[File], base: str, outputs: tuple[str, ...]) -> list[File]:
    """Puts `base` before each path. A data set that lies in the source is no part of it."""
    kept = (file for file in files if not file.path.startswith(outputs))
    return [File(names.below(base, path), size, stamp) for path, size, stamp in kept]


def _disguised_pictures(files: list[File], root: str) -> set[File]:
    """Finds pictures with no extension or an odd one. The first files of each extension decide."""
    by_extension = collections.defaultdict(list)
    for file in files:
        extension = names.extension_of(file.path)
        if extension not in _OTHER_EXTENSIONS and not file.path.endswith("DICOMDIR"):
            by_extension[extension if extension.isalpha() else ""].append(file)
    pictures: set[File] = set()
    for alike in by_extension.values():
        found = [file for file in alike[:_MOST_SNIFFED] if _starts_like_a_picture(root, file)]
        pictures.update(found, alike[_MOST_SNIFFED:] if 2 * len(found) > _MOST_SNIFFED else ())
    return pictures


def _starts_like_a_picture(root: str, file: File) -> bool:
    return bool(_SIGNATURE.match(start_of(storage.join(root, file.path), 132)))


def start_of(location: str, size: int) -> bytes:
    """Returns a file's first bytes, or none if it cannot be read, which its reader reports."""
    try:
        with storage.open_file(location) as stream:
            return stream.read(size)
    except OSError:
        return b""


def by_folder(files: list[File]) -> dict[str, list[File]]:
    folders = collections.defaultdict(list)
    for file in files:
        folders[file.path.rpartition("/")[0]].append(file)
    return dict(folders)
