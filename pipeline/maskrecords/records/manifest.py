"""The manifest, which describes one version of a data set and lists its files by relative path."""

import datetime
import json
from typing import Any, Literal

import pydantic

from maskrecords import storage
from maskrecords.decoding.pixel_types import PixelFormat, unsigned_type
from maskrecords.errors import DataError, UsageError
from maskrecords.records import paths
from maskrecords.records.metadata import FieldType
from maskrecords.records.shard_lists import read_list
from maskrecords.samples.geometry import Shape

FORMAT_VERSION = 2


class _Part(pydantic.BaseModel, frozen=True, use_attribute_docstrings=True):
    pass


class ClassEntry(_Part, frozen=True):
    """A row of an append-only table: an id keeps its name until `--map` or `--keep` changes."""

    id: int
    name: str
    source_id: int | None = None
    """The source's own id for the class."""


class Shard(_Part, frozen=True):
    """A TFRecord file and its receipt. Neither ever changes."""

    name: str
    """`<split>-<the start of its receipt's SHA-256>`."""
    split: str
    path: str
    receipt: str
    samples: int
    size: int
    """The file's size in bytes."""
    sha256: str


class Split(_Part, frozen=True):
    """The counts of one split."""

    samples: int
    instances: int
    unlabelled: int = 0
    """How many of the samples have labels that are not known."""


class SourcePath(_Part, frozen=True):
    """Where a build's source was."""

    absolute: str
    relative: str | None = None
    """The path from the data set's folder, if both are on a local disk."""


class Scanned(_Part, frozen=True):
    """What a build looked at, so that the next can tell that nothing has changed.

    A path is relative to the source if it lies in it.
    """

    root: str
    """The folder that the source's paths start from."""
    folders: tuple[str, ...]
    """The folders that were listed."""
    paths: tuple[str, ...]
    """The other paths that were looked for."""
    digest: str
    """A hash of each file's name, size and time, of the options and of the release."""


class StoredDecision(_Part, frozen=True):
    """The value that a build took for an option, and why."""

    option: str
    value: str | int
    ground: str
    seen: str = ""


class MergedPart(_Part, frozen=True):
    """One of the data sets that were merged."""

    prefix: str
    """What the keys of its samples begin with, such as `cells/`."""
    classes: tuple[str, ...]
    """The classes that it labels. Whether its images show any other is not known."""


class MergeSource(_Part, frozen=True):
    """A data set that a merge was given, and the version of it that was taken."""

    name: str
    path: SourcePath
    version: int


class Merge(_Part, frozen=True):
    """How a merged data set was made, so that it can be made again."""

    sources: tuple[MergeSource, ...]
    field: str
    """The metadata field that has the name of each sample's part."""
    options: dict[str, Any]
    """The merge's own options, which the next one keeps."""


class Statistics(_Part, frozen=True):
    """What the tf.Transform graph found. Class lists are indexed by id."""

    splits: tuple[str, ...]
    """The splits that were analyzed."""
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    """The standard deviation of each channel, or 1 for a constant channel."""
    class_frequencies: tuple[float, ...]
    """Each class's share of the labelled pixels, background first."""
    class_weights: tuple[float, ...]
    label_frequencies: tuple[float, ...]
    """Each whole-image label's share of the labelled samples."""
    label_weights: tuple[float, ...]


class Manifest(_Part, frozen=True):
    """One version of a data set."""

    format: Literal["maskrecords"] = "maskrecords"
    format_version: int = FORMAT_VERSION
    version: int
    """Counts from 1, and grows with every build that changes something."""
    created: datetime.datetime
    layout: str
    options: dict[str, Any]
    """The options that the build was given, or kept from the version before."""
    source: SourcePath | None = None
    """It is missing for a DataFrame, for a merge, and in format 1."""
    merge: Merge | None = None
    decisions: tuple[StoredDecision, ...] = ()
    class_table: tuple[tuple[str, int | None, int | None, str | None], ...] = ()
    """The name, value, colour and folder in each row of the source's class table."""
    files: dict[str, int] = {}
    """How many of the source's files were listed, used, rejected, ignored and unused."""
    scanned: Scanned | None = None
    mask_meaning: dict[str, Any]
    """What the values in mask files were taken to mean."""
    channels: int
    depth: int
    """The bits per pixel value."""
    dtype: str = pydantic.Field(default_factory=unsigned_type)
    """The type of pixel values. Format 1 has only uint8 and uint16, and gives only the depth."""
    no_data: float | None = None
    """The value that marks a missing pixel, as NaN does too."""
    image_formats: tuple[str, ...]
    """The values that `image/format` can take."""
    shapes: tuple[Shape, ...]
    """The commonest (height, width), most frequent first, at most 20."""
    max_instances: int
    """The most instances in one record."""
    classes: tuple[ClassEntry, ...]
    """Object classes. Ids start at 1, since 0 is background."""
    labels: tuple[ClassEntry, ...]
    """Whole-image labels. Ids start at 0."""
    metadata: dict[str, FieldType] = {}
    """The type of each field of the samples' metadata."""
    parts: tuple[MergedPart, ...] = ()
    """Only in a merged data set. No prefix begins with another."""
    split_by: Literal["source", "key", "group"]
    """Whether the source gave the splits, or a hash of each key or group."""
    splits: dict[str, Split]
    folds: int = 0
    """The number of cross-validation folds, which are numbered from 0."""
    shards: tuple[Shard, ...]
    shard_lists: tuple[str, ...] = ()
    """Only in `versions/`: the files that list the shards which come before `shards`."""
    transform: str
    """The folder of the tf.Transform output."""
    transform_files: dict[str, str]
    """The SHA-256 of each file in that folder."""
    analysis: str
    """A hash of everything that the analysis depends on."""
    statistics: Statistics
    rejected: int
    rejections: str
    """The file that lists what was rejected."""
    tallies: dict[str, int]
    """Counts of what was skipped, removed or converted. Each key says what is counted."""
    notes: tuple[str, ...]

    @property
    def pixels(self) -> PixelFormat:
        return PixelFormat(self.channels, self.dtype, self.no_data)

    @property
    def decided(self) -> dict[str, str | int]:
        """The value of each option that was decided, without its ground."""
        return {decision.option: decision.value for decision in self.decisions}

    @property
    def has_labels(self) -> bool:
        """Whether the labels of any sample are known."""
        return any(split.unlabelled < split.samples for split in self.splits.values())

    @property
    def class_names(self) -> list[str]:
        """The names of the classes, indexed by id, so "background" comes first."""
        return ["background", *(entry.name for entry in self.classes)]

    @property
    def label_names(self) -> list[str]:
        """The names of the whole-image labels, indexed by id."""
        return [entry.name for entry in self.labels]


def _read(root: str, name: str) -> Manifest:
    """Returns a manifest that lists all its shards itself."""
    manifest = read_as_stored(root, name)
    listed = (Shard(**one) for path in manifest.shard_lists for one in read_list(root, path))
    return manifest.model_copy(update={"shards": (*listed, *manifest.shards), "shard_lists": ()})


def read_as_stored(root: str, name: str) -> Manifest:
    path = storage.join(root, name)
    data = storage.read_bytes(path)
    try:
        fields = json.loads(data)
        found = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(found, int) and found > FORMAT_VERSION:
            raise DataError(
                f"{path}: expected format version {FORMAT_VERSION} or older, found {found}. "
                "A newer maskrecords wrote this data set; upgrade maskrecords to use it."
            )
        manifest = Manifest.model_validate(fields)
        return _from_format_1(manifest) if found == 1 else manifest
    except ValueError as error:
        raise DataError(
            f"{path}: expected a maskrecords manifest, found another or a damaged file. If this is "
            "a data set, delete the file, and the next build restores it; if not, use another "
            "folder."
        ) from error


def _from_format_1(manifest: Manifest) -> Manifest:
    """Format 1 stored its default order of run lengths as if that had been given."""
    decisions = [StoredDecision(option="layout", value=manifest.layout, ground="last version")]
    options = dict(manifest.options)
    if options.get("rle_order") == "columns":
        options["rle_order"] = None
        if manifest.layout == "rle-csv":
            decisions.append(
                StoredDecision(option="rle_order", value="columns", ground="last version")
            )
    return manifest.model_copy(update={"options": options, "decisions": tuple(decisions)})


def find_lost_manifest(root: str) -> Manifest | None:
    """Returns the newest manifest in `versions/`, for a folder that has lost its current one."""
    if newest := max(_stored_versions(root), default=None):
        return _read(root, paths.version_manifest(newest))
    return None


def _stored_versions(root: str) -> set[int]:
    names = (file.path for file in storage.list_files(storage.join(root, paths.VERSIONS)))
    stems = (name.removesuffix(".json") for name in names)
    return {int(stem) for stem in stems if stem.isdecimal()}


def find_manifest(root: str) -> Manifest | None:
    """Returns the current version's manifest, or None where nothing is published yet."""
    return _read(root, paths.MANIFEST) if storage.stat(storage.join(root, paths.MANIFEST)) else None


def list_versions(root: str, current: Manifest) -> list[int]:
    """Returns the versions that can be read, oldest first.

    A file with a higher number than the current version's was left by a build that never
    published.
    """
    older = {version for version in _stored_versions(root) if version < current.version}
    return sorted({*older, current.version})


def read_manifest(root: str, version: int | None = None) -> Manifest:
    """Returns the manifest of a version, by default the current one."""
    current = find_manifest(root)
    if current is None:
        raise UsageError(
            f"{root}: expected a data set, found no {paths.MANIFEST}. "
            "Give the OUT folder of a finished `maskrecords build SRC OUT`."
        )
    if version is None or version == current.version:
        return current
    versions = list_versions(root, current)
    if version not in versions:
        raise UsageError(
            f"{root}: expected one of the versions {versions}, found {version!r}. "
            "It was pruned, or never published."
        )
    return _read(root, paths.version_manifest(version))
