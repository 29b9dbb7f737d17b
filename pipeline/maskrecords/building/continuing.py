"""What an update takes over from the last version, so that it changes only what has changed."""

import contextlib
import dataclasses
import os
import posixpath
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from maskrecords import storage
from maskrecords.building import option_paths
from maskrecords.building.options import BuildOptions
from maskrecords.building.splits.options import SplitOptions
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.errors import DataError, UsageError
from maskrecords.formats.registry import registered_layouts
from maskrecords.options import flag, if_set
from maskrecords.records.manifest import Manifest, SourcePath, find_lost_manifest, find_manifest
from maskrecords.records.slices import ShardRows
from maskrecords.samples.regions import RegionShapes
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.masks.meaning import MaskMeaning
from maskrecords.versions import losses
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.stored_shards import HeldSample, StoredShard
from maskrecords.versions.workspace import new_run

SPLIT_OPTIONS = (*SplitOptions.model_fields, "group_by", "split_column", "fold_column")
READING_OPTIONS = (
    *("layout", "images", "masks", "path_column", "label_column", "mask_column"),
    *("mask_values", "classes", "first_value", "background", "ignore", "unlabelled", "crowds"),
    *("palette", "pair_by", "folder_names", "yolo_shapes", "rle_order"),
    *("map", "keep", "split_objects"),
    *("class_field", "lines", "annotator", "box_format", "channel_files"),
    *ArrayOptions.model_fields,
)
KEPT_OPTIONS = (
    *SPLIT_OPTIONS,
    *READING_OPTIONS,
    *("allow_unused", "include", "exclude", "metadata", "metadata_column"),
)
SOURCE_PATHS = tuple(
    name
    for name, kind in BuildOptions.path_kinds().items()
    if kind in option_paths.MAY_BE_IN_SOURCE
)
_IF_MISREAD = (
    "The last version is of release 0.1, which may be the cause. It gave Pascal VOC's names to any "
    "masks in VOC's folders; if those names are right, give --classes voc. It also misread some "
    "BMP and PNM files and masks of few bits, and could lose a class of a table with colours. A "
    "build into a new folder reads everything by today's rules."
)


def is_loadable(reference: str) -> bool:
    """Of a class or function that was given as an object, a manifest holds only the name."""
    return ":" in reference or reference.lower().replace("_", "-") in registered_layouts()


def last_options(manifest: Manifest, root: str, src: Any) -> dict[str, Any]:
    """Returns a version's options, with their paths as they lie now that the source is `src`."""
    if manifest.format_version == 1:
        return option_paths.of_flags(manifest.options, BuildOptions)  # It stored them as given.
    if manifest.source and isinstance(src, str | os.PathLike):
        earlier, now = manifest.source.absolute, find_source(manifest.source, root)
        if earlier != now == storage.locate(src):
            return option_paths.after_a_move(manifest.options, BuildOptions, earlier, now)
    return manifest.options


def kept_options(given: BuildOptions, last: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the last version's options for labels and splits, where none is given now."""
    kept = {}
    for name in KEPT_OPTIONS:
        value, stored = getattr(given, name), last.get(name)
        is_given = value is not None and (value != () or name in given.model_fields_set)
        is_usable = stored not in (None, [], "") and (name != "layout" or is_loadable(str(stored)))
        if is_usable and stored is not False and not is_given:
            kept[name] = stored
    if given.resize != "tile":
        kept.pop("split_regions", None)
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
class Start:
    """What a build into the folder `root` starts from.

    Attributes:
        options: Those that were given, and those that are `kept` from the last version.
        manifest: The last version's, if there is one.
        previous: The same, unless `--reset` was given.
        previous_options: Its options, as `last_options` gives them.
        inventory: The shards of that version.
    """

    root: str
    options: BuildOptions
    kept: dict[str, Any]
    manifest: Manifest | None
    previous: Manifest | None
    previous_options: dict[str, Any]
    inventory: Inventory

    @classmethod
    def at(cls, src: Any, root: str | None, given: BuildOptions) -> Self:
        """Reads what the folder holds, if there is one, and writes nothing."""
        storage.configure(given.beam_args)
        manifest = last_manifest(root) if root else None
        inventory = Inventory(root or "", new_run())
        if manifest:
            check_not_merged(inventory.root, manifest)
            inventory.add_published(manifest)
        previous = None if given.reset else manifest
        last = last_options(previous, inventory.root, src) if previous else {}
        kept = kept_options(given, last)
        values = {name: getattr(given, name) for name in given.model_fields_set}
        options = BuildOptions(**values | kept)
        return cls(root or "", options, kept, manifest, previous, last, inventory)

    @property
    def keeps_splits(self) -> bool:
        return not self.options.splits

    @property
    def last(self) -> LastVersion:
        """What the last version settled for all its samples."""
        if not (manifest := self.previous):
            return LastVersion()
        meaning = MaskMeaning.model_validate(manifest.mask_meaning)
        is_later = manifest.format_version > 1
        settled = manifest.decided, meaning, manifest.class_table
        kept = tuple(self.kept) if is_later else ()
        return LastVersion(
            *settled, knows_negatives=is_later, trusts_meaning=is_later, kept_options=kept
        )

    @property
    def remembered(self) -> frozenset[str]:
        """The names of the shards whose samples keep their keys."""
        return frozenset(shard.name for shard in self.inventory.published if self.previous)

    @property
    def stored_shards(self) -> list[StoredShard]:
        published = {shard.name: shard for shard in self.inventory.published}
        return list((published | self.inventory.shards).values())

    def held_samples(self) -> list[HeldSample]:
        return [sample for shard in self.stored_shards for sample in shard.held_samples()]

    def last_with_samples(self) -> LastVersion:
        shards = {shard.name: shard for shard in self.inventory.published if self.previous}
        held = (sample for shard in shards.values() for sample in shard.held_samples())
        return with_samples(self.last, held, lambda one: shards[one.shard].with_filenames([one])[0])

    @contextlib.contextmanager
    def explaining_kept_options(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            if not self.kept:
                raise
            hint = (
                f"The last version's {as_flags(self.kept)} was kept. --reset forgets all of that."
            )
            raise UsageError(f"{error}\n{hint}") from None

    def continues_in(self, names: Iterable[str], source_root: str) -> bool:
        """Whether there is a last version to go on from, which had the same of these options."""
        return bool(self.previous) and self._changes(source_root).keys().isdisjoint(names)

    def namesakes(self, source_root: str) -> dict[str, tuple[str, str]]:
        """Returns the last and the present path of each option that now means one of its namesakes.

        An unchanged command or config file does that when a file comes or goes.
        """
        changes = self._changes(source_root)
        pairs = {name: changes[name] for name in SOURCE_PATHS if all(changes.get(name, [None]))}
        return {
            name: (storage.join(source_root, last), storage.join(source_root, now))
            for name, (last, now) in pairs.items()
            if posixpath.basename(last) == posixpath.basename(now)
        }

    def guessed_paths(self, source_root: str) -> dict[str, str]:
        """Returns what is read for each kept path that release 0.1 stored without its folder."""
        if not self.previous or self.previous.format_version > 1:
            return {}
        stored, options = self.previous.options, self.options.for_manifest(source_root)
        kept = {name: stored[name] for name in SOURCE_PATHS if name in self.kept}
        return {
            name: storage.join(source_root, options[name])
            for name, path in kept.items()
            if storage.locate(path) != path.rstrip("/")
        }

    def _changes(self, source_root: str) -> dict[str, tuple[Any, Any]]:
        stored = option_paths.to_store(self.previous_options, BuildOptions, source_root)
        options = self.options.for_manifest(source_root)
        pairs = {name: (if_set(stored.get(name)), if_set(now)) for name, now in options.items()}
        return {name: (last, now) for name, (last, now) in pairs.items() if last != now}

    def check_labels(
        self, after: Sequence[ShardRows], source_root: str, has_table: bool, has_unchosen: bool
    ) -> None:
        """Raises if these rows lose or change too many labels, and no option says why."""
        reasons = {*READING_OPTIONS, *RegionShapes.model_fields}
        if "classes" in self.namesakes(source_root):
            reasons.remove("classes")
        if not self.continues_in(reasons, source_root):
            return
        before = self.inventory.published
        try:
            losses.check_labels(before, after, self.options.max_removed, has_table, has_unchosen)
        except DataError as error:
            if self.last.trusts_meaning:
                raise
            raise DataError(f"{error}\n{_IF_MISREAD}") from None


def with_samples(
    last: LastVersion,
    held: Iterable[HeldSample],
    completed: Callable[[HeldSample], HeldSample] = lambda sample: sample,
) -> LastVersion:
    """Adds what a version knows of some samples. `completed` finds a filename that is missing."""
    samples = {sample.key: sample for sample in held}
    empty = {key for key, one in samples.items() if not one.has_labels and not one.is_unknown}
    return dataclasses.replace(
        last,
        keys=samples.keys(),
        negatives=empty if last.knows_negatives else (),
        image_of=lambda key: completed(samples[key]).filename,
    )


def last_manifest(root: str) -> Manifest | None:
    return find_manifest(root) or find_lost_manifest(root)


def check_not_merged(root: str, manifest: Manifest | None) -> None:
    """A build would take the place of all that was merged."""
    if manifest and manifest.merge:
        raise UsageError(
            f"{root}: expected a new folder or an earlier build as OUT, found a merge of other "
            "data sets. `maskrecords update` repairs it, or brings it up to date with them. To add "
            "a source to it, build that into a folder of its own, and merge again."
        )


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
