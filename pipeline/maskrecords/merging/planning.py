"""All that a merge decides and checks before it writes anything."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from typing import Any

from maskrecords.building import option_paths
from maskrecords.building.continuing import as_flags, source_path
from maskrecords.building.publishing import Tables
from maskrecords.building.selecting.unsplit_masks import find_unsplit
from maskrecords.errors import UsageError
from maskrecords.merging import compatibility
from maskrecords.merging.classes import Classes
from maskrecords.merging.options import KEPT_OPTIONS, MergeOptions
from maskrecords.merging.overlaps import find_overlaps
from maskrecords.merging.parts import Datasets, Part, open_parts
from maskrecords.merging.renaming import RenamedShard, Renaming
from maskrecords.records.manifest import Manifest, Merge, MergeSource
from maskrecords.records.rejections import StoredRejection
from maskrecords.text import listed
from maskrecords.versions.describing import extend_table

_LOG = logging.getLogger(__name__)

_FIELD = "part"
_FORMS = {
    "map": "[PART:]OLD=NEW, where OLD is a class or label of the parts",
    "absent": "[PART:]CLASS, with a class of the parts",
}
_SHOWN_NAMES = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class MergePlan:
    """A merge that has been checked.

    Attributes:
        function: The user's `preprocessing_fn`, a reference to it, or None.
        tables: The classes and labels with their ids.
        fields: Those of the manifest that do not depend on the merge's own shards.
    """

    parts: list[Part]
    shards: list[RenamedShard]
    classes: Classes
    function: Any
    tables: Tables
    fields: dict[str, Any]
    rejections: list[StoredRejection]
    warnings: list[str]
    notes: list[str]


def plan_merge(
    datasets: Datasets, root: str, given: MergeOptions, last: Manifest | None
) -> MergePlan:
    """Reads the parts' manifests and receipts, and raises if they cannot be joined."""
    previous = None if given.reset else last
    parts = open_parts(datasets, given.names, root, previous)
    kept = _kept_options(given, previous)
    options = given.model_copy(update=kept)
    compatibility.check_pixels(parts)
    folds = compatibility.shared_folds(parts)
    function = compatibility.shared_function(parts, options.preprocessing_fn)
    classes = Classes(parts, options.map, options.absent)
    _check_used(classes, parts, kept)
    warnings = [*classes.warnings(), *find_overlaps(parts), *compatibility.differences(parts)]

    tables = _tables(classes, options, previous)
    notes = list(classes.notes((*tables.classes, *tables.labels)))
    # `train` looks for these among the notes of its data set.
    notes += [f"{p.name}: {note}" for p in parts for note in find_unsplit(p.manifest.notes)]
    if (field := _free_field(parts)) != _FIELD:
        notes.append(f"The metadata has a field {_FIELD!r}, so the parts' names are in {field!r}.")
    stored = {"map": list(options.map), "absent": classes.absent}
    fields = compatibility.shared_fields(parts)
    fields["options"] |= stored | _stored_function(function)
    sources = (
        MergeSource(
            name=one.name, path=source_path(one.root, root, None), version=one.manifest.version
        )
        for one in parts
    )
    merge = Merge(
        sources=tuple(sources),
        field=field,
        options=stored | _stored_function(options.preprocessing_fn),
    )
    return MergePlan(
        parts=parts,
        shards=[
            RenamedShard(stored, _renaming(part, classes, field))
            for part in parts
            for stored in part.shards
        ],
        classes=classes,
        function=function,
        tables=tables,
        fields=fields | {"folds": folds, "parts": classes.merged_parts(), "merge": merge},
        rejections=sorted((one for p in parts for one in p.rejections()), key=lambda one: one.key),
        warnings=warnings,
        notes=notes,
    )


def _kept_options(given: MergeOptions, previous: Manifest | None) -> dict[str, Any]:
    stored = previous.merge.options if previous and previous.merge else {}
    names = (name for name in KEPT_OPTIONS if name not in given.model_fields_set)
    if kept := {name: stored[name] for name in names if stored.get(name)}:
        _LOG.info("Keeping the last version's %s. --reset forgets that.", as_flags(kept))
    return kept


def _check_used(classes: Classes, parts: Sequence[Part], kept: dict[str, Any]) -> None:
    """An entry that was kept may name a class or a part that has gone since, which is no fault."""
    for (option, entry), names in classes.unused.items():
        if option not in kept:
            raise UsageError(
                f"--{option}: expected {_FORMS[option]}, found {entry!r}. The parts are "
                f"{listed((part.name for part in parts), _SHOWN_NAMES)}, and the names are "
                f"{listed(map(repr, names), _SHOWN_NAMES) or 'none'}."
            )


def _tables(classes: Classes, options: MergeOptions, previous: Manifest | None) -> Tables:
    """Ids stay as they were unless `--map` has changed, as in a build."""
    former = Tables((), ())
    if previous and set(previous.options["map"]) == set(options.map):
        former = Tables(previous.classes, previous.labels)
    return Tables(
        extend_table(former.classes, classes.classes, (), first_id=1),
        extend_table(former.labels, classes.labels, (), first_id=0),
    )


def _inner_field(part: Part) -> str | None:
    return part.manifest.merge.field if part.manifest.merge else None


def _free_field(parts: Sequence[Part]) -> str:
    """Returns a name for the field of the parts' names that no source has a field of."""
    taken = {name for p in parts for name in p.manifest.metadata if name != _inner_field(p)}
    names = itertools.chain([_FIELD], (f"{_FIELD}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _renaming(part: Part, classes: Classes, field: str) -> Renaming:
    return Renaming(part.name, classes.renames[part.name], field, _inner_field(part))


def _stored_function(function: Any) -> dict[str, str | None]:
    """Of a function that was given as an object, a manifest holds only the name."""
    if callable(function):
        function = getattr(function, "__qualname__", type(function).__name__)
    return option_paths.of_flags({"preprocessing_fn": function}, MergeOptions)
