"""Signs that what looks like plain images or class folders has labels in an unknown form."""

import collections
import re

from maskrecords.errors import UsageError
from maskrecords.sources import names, tabular, texts
from maskrecords.sources.layout import Layout
from maskrecords.sources.masks.probing import probe_files
from maskrecords.sources.matching import mask_names, trees
from maskrecords.sources.source import Source, choose_files, shallowest
from maskrecords.storage.local import File
from maskrecords.text import listed

_LABEL_EXTENSIONS = ("json", "xml", "npy", "npz", "mat", "geojson", "roi")
_ROLE_NAMES = ("images", "imgs", "masks", "labels", "annotations")
_PROBED_PICTURES = 24
_MOST_MASK_BYTES = 1 << 20
_MOST_MASK_VALUES = 8


def check_no_labels_are_missed(layout: Layout, in_lists: bool) -> None:
    """Refuses to read as plain images a source that seems to have labels in an unknown form."""
    source = layout.source
    signs = [_role_folders, _label_files, _suffixed_pictures, _mask_like_pictures]
    if in_lists:
        signs.append(_label_lists)
    if found := next(filter(None, (sign(source) for sign in signs)), None):
        raise UsageError(
            f"{source.root}: expected labels in a known layout, found {found} To read the pictures "
            f"without them, give --layout {layout.name}."
        )


def _role_folders(source: Source) -> str | None:
    parts = {part for folder in source.folders for part in folder.split("/")}
    roles = sorted(part for part in parts if "".join(names.words(part)) in _ROLE_NAMES)
    folders = trees.read_folders(source.folders)
    masked = [path for path, folder in folders.items() if folder.tree]
    masks = sum(len(source.folders[path]) for path in masked)
    if has_masks := 5 * masks >= len(source.listing.pictures):
        roles += masked[:1]
    tops = {folder.partition("/")[0] for folder in source.folders}
    if has_masks or (len(tops) > 1 and tops.intersection(roles)):
        return (
            f"the folders {listed(sorted(tops.union(roles) - {''}))}, whose files do not "
            "pair by name. Say which are which with --images and --masks."
        )
    return None


def _label_files(source: Source) -> str | None:
    stems = {names.stem_of(file.path) for file in source.listing.pictures}
    others = source.listing.others
    beside = [
        file.path
        for file in others
        if _may_hold_labels(file)
        and not stems.isdisjoint(mask_names.starts_of(names.stem_of(file.path)))
    ]
    if 2 * len(beside) >= len(stems):
        return f"a file of another form for each image, such as {beside[0]}. Export them as COCO."
    documents = source.documents("csv", "tsv", "json", "jsonl", "xml")
    for file in shallowest(documents, 8):
        if _names_pictures(source, file):
            return (
                f"{file.path}, which names the images in another form. For a table, give "
                "--path-column and --label-column; otherwise export the labels as COCO JSON."
            )
    return None


def _label_lists(source: Source) -> str | None:
    """Looks for a spreadsheet, or for lines that say something of an image, as `7.jpg cat` does."""
    fix = "Save it as a CSV file with the columns path,label."
    if spreadsheets := source.documents("xlsx", "xls", "ods"):
        return f"the spreadsheet {spreadsheets[0].path}. {fix}"
    stems = {names.stem_of(file.path) for file in source.listing.pictures}
    lists = [f for f in source.documents("txt", "csv", "tsv") if names.stem_of(f.path) not in stems]
    for file in shallowest(lists, 8):
        rows = [re.split(r"[,;\s]+", line.strip()) for line in _start_of(source, file).splitlines()]
        column = texts.column(rows[0], tabular.PATH) if rows else None
        cells = (row[column or 0] for row in rows if len(row) > max(column or 0, 1))
        # A bare number is an image's name only under a heading that says so.
        named = {names.stem_of(cell) for cell in cells if column is not None or not cell.isdigit()}
        if len(named & stems) >= min(20, len(stems) / 2):
            return (
                f"{file.path}, which says something of each image. {fix} Or name its columns "
                "with --path-column and --label-column."
            )
    return None


def _may_hold_labels(file: File) -> bool:
    """A text file counts only in a folder of labels, since beside an image it may be a caption."""
    extension = names.extension_of(file.path)
    is_filed = names.says(names.parent_name(file.path), names.MASK_WORDS)
    return extension in _LABEL_EXTENSIONS or (extension == "txt" and is_filed)


def _start_of(source: Source, document: File) -> str:
    if not 0 < document.size <= source.options.max_file_bytes or "submission" in document.path:
        return ""
    return source.reader.read(document)[: 1 << 20].replace(b"\0", b"").decode("utf-8", "ignore")


def _names_pictures(source: Source, document: File) -> bool:
    text = _start_of(source, document)
    found = set(re.split(r"""[,;\t\r\n|"'<>/\\]""", text))
    pictures = source.listing.pictures
    named = sum(
        names.name_of(file.path) in found
        or (names.stem_of(file.path) in found and len(names.stem_of(file.path)) > 3)
        for file in pictures
    )
    return named >= min(20, len(pictures) / 2)


def _suffixed_pictures(source: Source) -> str | None:
    paths = {names.without_extension(file.path) for file in source.listing.pictures}
    suffixes = collections.Counter(
        path[len(start) :]
        for path in paths
        for start, end in [next(mask_names.cuts(path), ("", ""))]
        if start in paths and end[:1].isalpha()
    )
    for suffix, count in suffixes.most_common(1):
        if count > 1 and 3 * count >= len(paths):
            return f"pairs such as x and x{suffix}. For masks, give --masks '**/*{suffix}.*'."
    return None


def _mask_like_pictures(source: Source) -> str | None:
    """Looks for pictures that are a few flat greys on black, and are named after other ones."""
    pictures = source.listing.pictures
    chosen = choose_files(pictures, _PROBED_PICTURES)
    small = [
        f for f in chosen if f.size < _MOST_MASK_BYTES and "jp" not in names.extension_of(f.path)
    ]
    flat = [
        mask.path
        for mask, _ in probe_files(source, small)
        if not mask.is_colour and 0 in mask.values and 1 < len(mask.values) <= _MOST_MASK_VALUES
    ]
    if not len(chosen) / 5 <= len(flat) <= 4 * len(chosen) / 5:
        return None
    stems = collections.Counter(names.stem_of(file.path) for file in pictures)
    paired = [
        path
        for path, stem in zip(flat, map(names.stem_of, flat), strict=True)
        if stems[stem] > 1 or any(start in stems for start, _ in mask_names.cuts(stem))
    ]
    if len(paired) < len(flat):
        return None
    return f"pictures that look like masks, such as {min(paired)}. Name them with --masks."
