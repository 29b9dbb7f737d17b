"""What the formats share that keep each split's images in a folder, and have no list of samples."""

from collections.abc import Iterator

from maskrecords.exporting.contents import Contents, ExportedSample
from maskrecords.records.choosing.choice import find_split
from maskrecords.sources import names
from maskrecords.sources.listing import is_picture
from maskrecords.sources.splits import UNLABELLED

_ROLES = ("images", "labels", "masks")


def split_folders(contents: Contents) -> dict[str, str]:
    """Returns each split's folder. The eval split's is `val`, under whichever name it is stored."""
    held_out = find_split("val", contents.splits)
    return {split: "val" if split == held_out else split for split in contents.splits}


def placed_items(contents: Contents) -> Iterator[tuple[ExportedSample, str, str]]:
    """Yields each sample with its split's folder, and its path there without an extension.

    A sample whose labels are not known goes to a folder apart, so that nothing learns from it.
    """
    stems = contents.renamed_keys(lambda name: is_picture(name) or name in _ROLES)
    folders = split_folders(contents)
    contents.keeps_unlabelled_apart = True
    for item in contents.items(contents.positions()):
        sample = item.sample
        is_apart = not sample.is_labelled and contents.manifest.has_labels
        folder = UNLABELLED if is_apart else folders[str(sample.split)]
        yield item, folder, stems.get(sample.key, sample.key)
    if stems:
        example = next(iter(stems.items()))
        contents.note(
            len(stems), "key", f"Wrote {{}} under a safe file name, such as {_shown(*example)}."
        )
    contents.note(contents.totals.with_group, "sample", "The groups of {} are left out.")
    if contents.manifest.has_labels:
        contents.note(
            contents.totals.unlabelled,
            "sample",
            f"The {{}} whose labels are not known went to the folder {UNLABELLED}.",
        )


def _shown(key: str, path: str) -> str:
    return f"{key!r} as {names.name_of(path)}"
