"""The data sets that a merge is given, and the names that keep their keys apart."""

import dataclasses
import os
import posixpath
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from maskrecords import storage
from maskrecords.building.continuing import find_source
from maskrecords.errors import DamagedFileError, UsageError
from maskrecords.records.manifest import Manifest, read_manifest
from maskrecords.records.rejections import StoredRejection, read_lines
from maskrecords.text import counted, fold
from maskrecords.versions.stored_shards import StoredShard

PathLike = str | os.PathLike[str]
Datasets = Sequence[PathLike] | Mapping[str, PathLike]


class Origin(NamedTuple):
    """A data set that was built from a source, within a part that may itself be a merge.

    Attributes:
        name: Its name in the merge, such as `cells`, or `lab/cells` if its part is `lab`.
        prefix: What its keys begin with in its part.
    """

    name: str
    prefix: str


@dataclasses.dataclass(frozen=True)
class Part:
    """The current version of one of the data sets to merge."""

    name: str
    root: str
    manifest: Manifest

    @property
    def prefix(self) -> str:
        return f"{self.name}/"

    @property
    def shards(self) -> list[StoredShard]:
        return [StoredShard.published(self.root, shard) for shard in self.manifest.shards]

    @property
    def origins(self) -> list[Origin]:
        prefixes = [inner.prefix for inner in self.manifest.parts] or [""]
        return [Origin(f"{self.prefix}{prefix}"[:-1], prefix) for prefix in prefixes]

    def rejections(self) -> list[StoredRejection]:
        """Returns what its build left out, with the keys and paths that it has in the merge."""
        path = storage.join(self.root, self.manifest.rejections)
        try:
            rejections = read_lines(path)
        except (FileNotFoundError, ValueError):
            raise DamagedFileError(path, "expected a list of rejections, found none") from None
        return [
            StoredRejection(
                key=self.prefix + one.key, path=storage.join(self.name, one.path), reason=one.reason
            )
            for one in rejections
        ]

    def how_to_rebuild(self, flags: str) -> str:
        """Returns the advice to make this data set again with some flags of `build`."""
        update = f"maskrecords update {shlex.quote(self.root)}"
        if self.manifest.merge:
            return f"build the parts of {self.root} again with {flags}, and run `{update}`"
        # `update` would keep the stored one of the two options, and refuse to have both.
        has_type = self.manifest.options.get("depth") or self.manifest.options.get("dtype")
        if not self.manifest.source or (has_type and "--dtype" in flags):
            return f"build {self.root} again with {flags}"
        return f"run `{update} {flags}`"


def open_parts(
    datasets: Datasets, names: Sequence[str], out: str, previous: Manifest | None
) -> list[Part]:
    """Opens the data sets. One that has no name keeps that of `previous`, or takes its folder's."""
    if isinstance(datasets, str | os.PathLike) or not datasets:
        raise UsageError(f"Expected a list of data sets to merge, found {datasets!r}.")
    if isinstance(datasets, Mapping):
        if names:
            raise UsageError("Expected a dict of data sets or names=, found both. Leave one out.")
        names, datasets = list(datasets), list(datasets.values())
    roots = [storage.locate(dataset) for dataset in datasets]
    _check_distinct(roots, out)
    manifests = [read_manifest(root) for root in roots]
    if not names:
        sources = previous.merge.sources if previous and previous.merge else ()
        former = {find_source(source.path, out): source.name for source in sources}
        names = [former.get(root, posixpath.basename(root)) for root in roots]
    _check_names(names, roots)
    return list(map(Part, names, roots, manifests))


def _check_distinct(roots: Sequence[str], out: str) -> None:
    *places, target = (
        one if storage.is_remote(one) else os.path.realpath(one) for one in (*roots, out)
    )
    for number, (root, place) in enumerate(zip(roots, places, strict=True)):
        if place == target:
            raise UsageError(
                f"{root}: expected OUT to be another folder than the data sets to merge, found it "
                "among them. To add a part to a merge, list its other parts too, or name a new OUT."
            )
        if place in places[:number]:
            raise UsageError(f"{root}: expected each data set once, found it twice. Leave one out.")


def _check_names(names: Sequence[str], roots: Sequence[str]) -> None:
    if len(names) != len(roots):
        raise UsageError(
            f"--names: expected {counted(len(roots), 'name')}, one for each data set, found "
            f"{len(names)}."
        )
    advice = "Name each data set, in their order, with --names NAME,NAME,..."
    taken: dict[str, str] = {}
    for name, root in zip(names, roots, strict=True):
        is_text = isinstance(name, str) and name.isprintable()
        if not is_text or "/" in name or not name.strip(". "):
            raise UsageError(
                f"{root}: expected a name that is printable text without a slash, found "
                f"{name!r}. {advice}"
            )
        if (other := taken.setdefault(fold(name), root)) != root:
            raise UsageError(
                f"Expected a different name for each data set, to keep their keys apart, found "
                f"{name!r} for both {other} and {root}. {advice}"
            )
