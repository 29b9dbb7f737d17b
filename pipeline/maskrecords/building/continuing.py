"""What an update takes over from the last version, so that it changes only what has changed."""

import dataclasses
import functools
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.building.options import BuildOptions
from maskrecords.building.splits import SplitRule
from maskrecords.errors import DataError
from maskrecords.formats.registry import registered_layouts
from maskrecords.options import flag
from maskrecords.records import examples, keys
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.index import Row
from maskrecords.records.manifest import Manifest, SourcePath
from maskrecords.records.paths import UNLABELLED
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.sources.entry import Entry
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.versions.inventory import Inventory

SPLIT_OPTIONS = ("splits", "group_by", "split_column")
READING_OPTIONS = (
    *("layout", "images", "masks", "path_column", "label_column", "mask_column"),
    *("mask_values", "classes", "first_value", "background", "ignore", "unlabelled", "crowds"),
    *("palette", "pair_by", "folder_names", "yolo_shapes", "rle_order"),
)
KEPT_OPTIONS = (*SPLIT_OPTIONS, *READING_OPTIONS, "allow_unused")


def is_loadable(reference: str) -> bool:
    """Of a class or function that was given as an object, a manifest holds only the name."""
    return ":" in reference or reference.lower().replace("_", "-") in registered_layouts()


def kept_options(given: BuildOptions, previous: Manifest) -> dict[str, Any]:
    """Returns the last version's options for labels and splits, where none is given now."""
    kept = {}
    for name in KEPT_OPTIONS:
        value, stored = getattr(given, name), previous.options.get(name)
        is_given = value is not None and (value != () or name in given.model_fields_set)
        is_usable = stored not in (None, []) and (name != "layout" or is_loadable(str(stored)))
        if is_usable and not is_given:
            kept[name] = stored
    return kept


def as_flags(options: Mapping[str, Any]) -> str:
    words = []
    for name, value in options.items():
        if isinstance(value, dict):
            value = ",".join(f"{split}={share:g}" for split, share in value.items())
        if name == "size":
            value = "x".join(map(str, value))
        for part in value if isinstance(value, list) else [value]:
            words += [flag(name)] if part is True else [flag(name), str(part)]
    return shlex.join(words)


@dataclasses.dataclass(frozen=True)
class Previous:
    """The last version of a data set, with the shards that `inventory` found intact."""

    manifest: Manifest
    inventory: Inventory

    @functools.cached_property
    def _rows(self) -> dict[str, Row]:
        """The first record of each sample."""
        shards = {shard.sha256: shard for shard in self.manifest.shards}
        return {
            sample.key: Row(
                first.summary, sample, shards[receipt.sha256], first.offset, first.length
            )
            for receipt in self.inventory.published
            for sample in receipt.samples
            for first in sample.records[:1]
        }

    def for_scan(self) -> LastVersion:
        manifest, dataset = self.manifest, StoredDataset(self.inventory.root, self.manifest)

        def image_of(key: str) -> str | None:
            try:
                return examples.Parsed(dataset.record(self._rows[key]))[keys.FILENAME].decode()
            except DataError:
                return None

        # Format 1 took every image without labels for one without objects.
        samples = (row.source for row in self._rows.values() if manifest.format_version > 1)
        return LastVersion(
            decisions=manifest.decided,
            meaning=MaskMeaning.model_validate(manifest.mask_meaning),
            class_rows=manifest.class_table,
            keys=self._rows.keys(),
            negatives={s.key for s in samples if not s.has_labels and not s.is_unknown},
            image_of=image_of,
        )

    def differs_in(self, names: Iterable[str], options: Mapping[str, Any]) -> bool:
        """Whether some of these options, in a manifest's form, are not the last version's."""
        stored = self.manifest.options
        return any(_value(stored.get(name)) != _value(options[name]) for name in names)

    def may_relabel(self, options: Mapping[str, Any]) -> bool:
        return self.differs_in((*READING_OPTIONS, *ShapeOptions.model_fields), options)

    def former_splits(self, rule: SplitRule, entries: Sequence[Entry]) -> dict[str, str]:
        """Returns the splits that a hash would change, as when the source's lists are gone."""
        rows = ((entry, self._rows.get(entry.key)) for entry in entries if rule.is_hashed(entry))
        return {
            entry.key: row.shard.split
            for entry, row in rows
            if row and row.shard.split not in (UNLABELLED, rule.split_of(entry))
            if row.source.group == entry.group and row.is_labelled
        }


def _value(option: Any) -> Any:
    return None if option == [] else option


def source_path(src: Any, root: str, previous: Manifest | None) -> SourcePath | None:
    """Returns how a manifest names its source."""
    if not isinstance(src, str | os.PathLike):
        return None
    location = storage.locate(src)
    if previous and previous.source and find_source(previous.source, root) == location:
        return previous.source
    is_local = not storage.is_remote(location) and not storage.is_remote(root)
    return SourcePath(
        absolute=location, relative=os.path.relpath(location, root) if is_local else None
    )


def find_source(source: SourcePath, root: str) -> str:
    """A source that was moved or copied together with its data set is found beside it."""
    if source.relative and not storage.is_remote(root):
        beside = storage.locate(os.path.join(root, source.relative))
        if os.path.exists(beside):
            return beside
    return source.absolute
