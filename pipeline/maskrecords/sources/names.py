"""What the names of files and folders say about them."""

import collections
import functools
import itertools
import operator
import re
from collections.abc import Iterable, Iterator


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


MASK_WORDS = vocabulary(
    "mask masks msk label labels lbl labeled labelled gt gts truth truths groundtruth "
    "groundtruths annotation annotations annot annots anno annos ann anns seg segs segm segmap "
    "segmaps segmentation segmentations semantic instance instances trimap trimaps manual matte "
    "mattes target targets"
)
IMAGE_WORDS = vocabulary(
    "image images img imgs im photo photos picture pictures pics jpegimages input inputs raw "
    "original originals frames"
)
PREVIEW_WORDS = vocabulary(
    "vis viz visual visuals visualization visualizations visualisation visualisations visualized "
    "visualised preview previews overlay overlays thumbnail thumbnails thumbs"
)
COLOUR_WORDS = vocabulary("color colors colour colours colored coloured colorized rgb")
FILLER_WORDS = vocabulary("png jpg jpeg tif tiff bmp dir data folder files ground")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(
        ("val", "valid", "validate", "validation", "valset", "eval", "evaluation"), "eval"
    ),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}

_WORD = re.compile(
    r"(?:train|val|test)(?=annot|mask|label|im)|GTs|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+"
)
_ROLE_FOLDER_WORDS = (
    IMAGE_WORDS
    | FILLER_WORDS
    | vocabulary("label labels annotations ann anns json jsons xml xmls txt labelme yolo")
)


@functools.lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Splits `PedMasks_2017` into ped, masks and 2017."""
    return tuple(word.lower() for word in _WORD.findall(name))


@functools.lru_cache(maxsize=4096)
def says(name: str, any_of: frozenset[str]) -> bool:
    return not any_of.isdisjoint(words(name))


def is_copy(path: str) -> bool:
    """Whether a path or key ends as a file manager's copies do: `a - Copy` or `a copy 2.png`."""
    return "opy" in path and bool(re.search(r" [Cc]opy( \(?\d+\)?)?(\.\w+)?$", path))


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> Iterator[str]:
    """Yields the folder of a path, then the one above that, and last the top one."""
    while path:
        yield (path := folder_of(path))


def children_of(folders: Iterable[str]) -> dict[str, set[str]]:
    """Returns the subfolders of every folder above the given ones. The top one has no name."""
    children: dict[str, set[str]] = collections.defaultdict(set)
    for path in folders:
        while path and path not in children[parent := folder_of(path)]:
            children[parent].add(path)
            path = parent
    return children


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def parent_name(path: str) -> str:
    """Returns the name of the folder that holds a path."""
    return name_of(folder_of(path))


def extension_of(path: str) -> str:
    """Returns the extension in lower case, without its dot."""
    _, dot, extension = path.rpartition(".")
    if not dot or "/" in extension:
        return ""
    extension = extension.lower()
    return "nii.gz" if extension == "gz" and path[-7:].lower() == ".nii.gz" else extension


def without_extension(path: str) -> str:
    rest, _, extension = path.rpartition(".")
    if path[-7:].lower() == ".nii.gz":
        return path[:-7]
    return rest if rest and "/" not in extension and not extension.isdigit() else path


def stem_of(path: str) -> str:
    return without_extension(name_of(path))


def relative_to(folder: str, path: str) -> str:
    """Returns the rest of a path that lies in a folder."""
    return path[len(folder) :].lstrip("/")


def below(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


@functools.lru_cache(maxsize=4096)
def without_roles(folder: str) -> str:
    """Drops the parts of a folder's path that only say what it holds, such as `images`."""

    def is_role(part: str) -> bool:
        found = set(words(part))
        return found <= _ROLE_FOLDER_WORDS and not found <= FILLER_WORDS

    return "/".join(part for part in folder.split("/") if not is_role(part))


def key_of(path: str) -> str:
    """Returns the key of an image or label file in a tree of its own kind."""
    return below(without_roles(folder_of(path)), stem_of(path))


def shared_start(one: Iterable[object], other: Iterable[object]) -> int:
    """Returns how many of their first parts two paths share."""
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, one, other)))
