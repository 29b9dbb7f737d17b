"""The names of the folders that images lie in, where they may be classes or labels."""

import dataclasses
from collections.abc import Collection, Sequence

from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.entry import Annotation, Entry
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.masks.mask_files import MaskFiles
from maskrecords.sources.remarks import EXAMPLES, Remark
from maskrecords.sources.splits import folder_splits
from maskrecords.text import listed

# No patient, place or video has such a name, so the folders beside it are findings too.
_VERDICTS = names.vocabulary(
    "normal abnormal good bad ok ng healthy benign malignant negative positive defect defective"
)
_READINGS = {
    "labels": "each is the label of its images",
    "classes": "each is the class of its masks",
    "keys": "they are neither, and only part of each key",
}


def distinguishing_names(folders: Collection[str]) -> dict[str, str]:
    """Returns each folder's name at the first level, splits aside, at which the folders differ."""
    splits = folder_splits(folders)
    paths, above = {}, {}
    for folder in folders:
        parts = folder.split("/") if folder else []
        if folder in splits:
            depth = next(d for d in range(len(parts) + 1) if "/".join(parts[:d]) in splits)
            above[folder] = parts[: depth - 1]
            # Archives often unpack as `seg_train/seg_train`.
            parts = [p for p in parts[depth:] if p != parts[depth - 1]]
        paths[folder] = [part for part in parts if part.lower() not in ("images", "imgs")]
    paths = paths if any(paths.values()) else above
    paths = {folder: parts for folder, parts in paths.items() if parts}
    # Beside split folders that hold the classes, another folder is no class.
    paths = {folder: parts for folder, parts in paths.items() if folder in splits} or paths
    while len({p[0] for p in paths.values()}) == 1 and any(p[1:] for p in paths.values()):
        paths = {folder: parts[1:] for folder, parts in paths.items() if parts[1:]}
    return {folder: parts[0] for folder, parts in paths.items()}


def with_folder_names(layout: Layout, entries: list[Entry]) -> list[Entry]:
    """Makes the folders above the samples their labels or classes, if that is what they are."""
    options = layout.source.options
    by_folder = distinguishing_names({names.folder_of(entry.key) for entry in entries})
    if not by_folder or any(entry.label for entry in entries):
        return entries
    named = [(entry, by_folder.get(names.folder_of(entry.key))) for entry in entries]
    is_bare = not any(entry.annotations for entry in entries)
    use = layout.decisions.decide("folder_names", lambda: _look(layout, named))
    found = sorted(set(by_folder.values()))
    if use == "keys":
        if not options.folder_names and _are_words(found):
            text = (
                f"The folders {EXAMPLES} are only part of the keys. If they name the images' "
                "labels or the masks' classes, give --folder-names labels or classes."
            )
            layout.notes.append(Remark(text, found, shown=5, recurs=True))
        return entries
    if use == "labels":
        layout.labels = [SourceClass(name) for name in found]
        return [
            entry._replace(label=name)
            if entry.annotations or is_bare or options.unlabelled == "empty"
            else entry
            for entry, name in named
        ]
    entries = [
        entry._replace(annotations=tuple(_of_class(part, name) for part in entry.annotations))
        for entry, name in named
    ]
    classes = {getattr(part, "label", "") for entry in entries for part in entry.annotations}
    layout.classes = [SourceClass(name) for name in sorted(classes)]
    return entries


def _are_words(found: Collection[str]) -> bool:
    return len(found) > 1 and not any(map(str.isdigit, "".join(found)))


def _look(layout: Layout, named: Sequence[tuple[Entry, str | None]]) -> Evidence[str]:
    found = sorted({name for _, name in named if name})
    seen = f"the samples lie in the folders {listed(found)}"
    if layout.source.last.decisions.get("folder_names"):
        return Evidence(seen, _READINGS)
    # Without masks, these are class folders, unless they are named like patients.
    is_bare = not any(entry.annotations for entry, _ in named)
    if is_bare and (_are_words(found) or found == ["0", "1"]):
        return Evidence(seen, {"labels": _READINGS["labels"]})
    if len(found) < 2 or layout.classes or not any(names.says(name, _VERDICTS) for name in found):
        return Evidence(seen, {"keys": _READINGS["keys"]})
    if bare := set(found) - {name for entry, name in named if entry.annotations}:
        hint = f". Add --unlabelled empty if the images in {min(bare)} show no object"
        return Evidence(seen, {use: case + hint for use, case in _READINGS.items()})
    return Evidence(seen, {"labels": _READINGS["labels"]})


def _of_class(annotation: Annotation, name: str | None) -> Annotation:
    if name and isinstance(annotation, MaskFiles) and annotation.label == DEFAULT_CLASS:
        return dataclasses.replace(annotation, label=name)
    return annotation
