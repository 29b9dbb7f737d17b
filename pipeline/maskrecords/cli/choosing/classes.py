"""Gives `--keep` and `--map` the meaning for a stored data set that they have for a source."""

from collections.abc import Collection, Sequence

from maskrecords.errors import UsageError
from maskrecords.records.choosing.choice import NewNames
from maskrecords.records.manifest import Manifest
from maskrecords.sources.masks.meaning import IGNORE, is_background_name
from maskrecords.sources.selection.classes import ClassChoice, hint_at
from maskrecords.sources.selection.options import SelectionOptions


def new_names(manifest: Manifest, keep: Sequence[str], maps: Sequence[str]) -> NewNames | None:
    """Returns None if the flags change nothing."""
    options = SelectionOptions(keep=keep, map=maps)
    renames, stored = options.renames(), [*manifest.class_names[1:], *manifest.label_names]
    _check_known("--map", renames, stored)
    _check_known("--keep", options.keep, {*map(ClassChoice(renames).renamed, stored)} - {""})
    if IGNORE in renames.values():
        raise UsageError(
            f"--map: expected a new name for a class, found {IGNORE}. Only a build can mark pixels "
            "as not labelled, so give this --map to `maskrecords build`."
        )
    to_classes = {old: "" if is_background_name(new) else new for old, new in renames.items()}
    classes = _chosen(manifest.class_names[1:], to_classes, options.keep)
    labels = _chosen(manifest.label_names, renames, options.keep)
    unkept = set(options.keep) - {*(classes or {}).values(), *(labels or {}).values()}
    if unkept or {} in (classes, labels):
        raise UsageError(
            "--map: expected a class to be left, found that all which are to be kept are dropped "
            "or made background. Drop fewer."
        )
    drops_samples = labels is not None and len(labels) < len(manifest.labels)
    return NewNames(classes, labels, drops_samples) if classes or labels else None


def _chosen(
    stored: Sequence[str], renames: dict[str, str], keep: Sequence[str]
) -> dict[str, str] | None:
    """Returns the new name of each that stays, in the order of the new ids."""
    renamed = {*map(ClassChoice(renames).renamed, stored)}
    choice = ClassChoice(renames, tuple(name for name in keep if name in renamed))
    if not choice.kept and renames.keys().isdisjoint(stored):
        return None
    left = [(old, new) for old in stored if (new := choice.name_of(old))]
    return dict(sorted(left, key=lambda pair: choice.kept.index(pair[1])) if choice.kept else left)


def _check_known(flag: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(
                f"{flag}: expected a class or label of the data set, found {name!r}. "
                + hint_at(name, known)
            )
