"""Tells the images that show no object from those whose labels are not known."""

from collections.abc import Iterable, Mapping, Sequence

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.layout import Layout
from maskrecords.text import counted, listed


def mark_negatives(layout: Layout, found: Mapping[str, list[Entry | Rejection]]) -> None:
    """Marks the images that lack labels because their format gives none to an empty image.

    That holds only where other images of the same split, or else folder, have labels. And it does
    not hold while some labels have found no image, if they may be such an image's.
    """
    if not layout.omits_negatives or layout.source.options.unlabelled:
        return
    labelled, bare, strays = set(), {}, 0
    for key, parts in found.items():
        entries = [part for part in parts if isinstance(part, Entry)]
        split = next((entry.split for entry in entries if entry.split), None)
        home = split, None if split else names.folder_of(key)
        if not any(entry.images for entry in entries):
            strays += 1
        elif any(entry.has_labels for entry in entries):
            labelled.add(home)
        elif all(entry.is_labelled is None for entry in entries):
            bare[key] = home
    likely = {key for key, home in bare.items() if home in labelled and not names.is_copy(key)}
    if strays and (layout.pairs_by_name or len(likely) <= strays):
        likely.clear()
    negatives = sorted(key for key in bare if key in likely or key in layout.source.last.negatives)
    for key in negatives:
        found[key].append(Entry(key, is_labelled=True))
    if negatives:
        layout.notes.append(
            f"Took {counted(len(negatives), 'image')} without labels as showing no object: "
            f"{listed(negatives, 3)}. If they are not labelled yet, give --unlabelled keep."
        )


def describe_unlabelled(entries: Sequence[Entry], skipped: Sequence[str]) -> Iterable[str]:
    advice = "If all of them show no object, --unlabelled empty has them learned as such."
    if skipped:
        yield (
            f"Skipped {counted(len(skipped), 'image')} with no mask or label: "
            f"{listed(skipped, 3)}. --unlabelled keep stores them as not labelled. {advice}"
        )
    unknown = [entry.key for entry in entries if not entry.is_labelled]
    if 0 < len(unknown) < len(entries):
        yield (
            f"Kept {counted(len(unknown), 'image')} as not labelled, never to be learned or "
            f"scored: {listed(unknown, 3)}. {advice}"
        )
