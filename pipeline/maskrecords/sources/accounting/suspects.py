"""Tells which unused files could be labels, and which are a data set's ordinary company."""

import collections
import re
from collections.abc import Iterator, Sequence

from maskrecords.sources import names
from maskrecords.sources.accounting import documents, unread_formats
from maskrecords.sources.accounting.images import KnownImages
from maskrecords.sources.accounting.unread_formats import UNKNOWN, UnreadFormat
from maskrecords.sources.masks.label_volumes import kinds_of_volumes, label_volumes
from maskrecords.sources.masks.probing import Probe, probe_files
from maskrecords.sources.masks.table_files import is_table_name
from maskrecords.sources.matching.mask_names import cuts
from maskrecords.sources.source import Source, choose_files
from maskrecords.storage.local import File

_COMPANY = names.vocabulary(
    # Prose, code and settings
    "md rst pdf html htm doc docx rtf tex bib cff url log out ini cfg conf toml lock env tmp "
    "config pbtxt "
    "py pyc ipynb sh bat ps1 m r jl lua js css c cc cpp h hpp cu java go rs ijm groovy "
    # Caches, checksums, models, sound and video
    "cache cache3 db md5 sha1 sha256 dvc onnx ckpt weights safetensors pb tflite keras "
    "mp4 avi mov mkv webm wav mp3 ttf ico "
    # What cameras and map software keep beside an image
    "xmp aae thm tfw jgw pgw wld prj ovr"
)
# A model such as `seg.pt`, or a list of classes, is named for labels without holding any.
_COMPANY_IF_NAMED = ("", "pt", "pth", "names", "labels")
_COMPANY_NAME = re.compile(
    r"(?i)(readme|licen[cs]e|copying|citation|changelog|requirements|makefile|dockerfile"
    r"|checksums?|md5sums?|sha\d+sums?|(.*_)?sample_?submission.*)([.-].*)?|.*\.aux\.xml"
)
_OUTPUT_WORDS = names.vocabulary(
    "pred preds predict predicted prediction predictions inference runs"
)
_DERIVED_WORDS = names.PREVIEW_WORDS | names.vocabulary("result results output outputs")
_ARTWORK_FOLDERS = names.vocabulary("icon icons logo logos assets static docs figures screenshots")
_START_BYTES = 1 << 20
_PROBED_PICTURES = 6
_MOST_VALUES, _MOST_VALUES_IF_NAMED = 8, 256

_LINK = UnreadFormat("a link that leads nowhere", "Mend it, or mount what it points to")
_MASKS = UnreadFormat("pictures that look like masks", "Name them with --masks")


def find_suspects(
    source: Source, files: Sequence[File], images: KnownImages
) -> dict[File, UnreadFormat]:
    """Returns the files that could be labels, each with what it seems to be."""
    pictures = [file for file in files if file in images.pictures]
    others = ((f, _as_labels(source, f, images)) for f in files if f not in images.pictures)
    volumes = kinds_of_volumes(file for file in pictures if not _is_output(file))
    masks = [*_masks_among(source, pictures, images), *label_volumes(source, volumes)]
    return dict.fromkeys(masks, _MASKS) | {file: form for file, form in others if form}


def _is_output(file: File) -> bool:
    return names.says(names.folder_of(file.path), _OUTPUT_WORDS)


def _as_labels(source: Source, file: File, images: KnownImages) -> UnreadFormat | None:
    extension = unread_formats.form_of(file.path)
    if extension in _COMPANY or _COMPANY_NAME.fullmatch(names.name_of(file.path)):
        return None
    if file.size and is_table_name(file.path) and source.options.classes:
        return None
    if file.size == file.stamp == 0:
        return _LINK
    if extension in documents.EXTENSIONS:
        return documents.as_labels(file, _start_of(source, file), images)
    known = unread_formats.by_extension(file.path)
    is_named = extension not in _COMPANY_IF_NAMED and documents.is_named_for_labels(file.path)
    if is_named or images.namesakes(file) or (known and images.are_plain):
        return known or unread_formats.by_content(_start_of(source, file)) or UNKNOWN
    return None


def _start_of(source: Source, file: File) -> str:
    return source.peek(file, _START_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")


def _masks_among(source: Source, pictures: Sequence[File], images: KnownImages) -> Iterator[File]:
    """Pictures whose paths differ only in their images' names are judged by a few of them."""
    kinds = collections.defaultdict(list)
    for file in pictures:
        words = {word for part in file.path.split("/")[-3:] for word in names.words(part)}
        namesakes, folder = images.namesakes(file), names.folder_of(file.path)
        is_preview = words & _DERIVED_WORDS and any(map(images.has_labels.get, namesakes))
        is_named = not words.isdisjoint(names.MASK_WORDS)
        extension = names.extension_of(file.path)
        # Among images, a flat picture is just another one, unless it is named after one.
        is_apart = namesakes or folder not in images.folders
        is_artwork = not namesakes and names.name_of(folder).lower() in _ARTWORK_FOLDERS
        could_be_mask = is_named or (is_apart and not extension.startswith("jp"))
        if could_be_mask and not (is_preview or _is_output(file) or is_artwork):
            ending = next(cuts(names.stem_of(file.path)), ("", ""))[1] if namesakes else ""
            pattern = re.sub(r"\w*\d\w*", "0", f"{folder}/{ending}.{extension}")
            kinds[is_named, bool(namesakes), pattern].append(file)
    for (is_named, has_namesake, _), files in kinds.items():
        probes = probe_files(source, choose_files(files, _PROBED_PICTURES))
        if any(_looks_like_a_mask(probe, is_named, has_namesake) for probe in probes):
            yield from files


def _looks_like_a_mask(probe: Probe, is_named: bool, has_namesake: bool) -> bool:
    """A photo has many values, of which none is common. A plot has soft edges too, but on white."""
    most = _MOST_VALUES_IF_NAMED if is_named else _MOST_VALUES
    is_flat = 1 < len(probe.areas) <= most and 5 * probe.areas.max() >= probe.areas.sum()
    is_on_black = probe.mask.values[probe.areas.argmax()] == 0
    return bool(is_flat or (probe.is_soft and (is_on_black or (is_named and has_namesake))))
