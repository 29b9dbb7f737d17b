"""Compares some samples of a source with the stored ones, and says what each needs."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from maskrecords.building.encoder import SampleEncoder
from maskrecords.building.jobs.job import Save, Saved
from maskrecords.building.splits import SplitCounts, SplitRule
from maskrecords.records import metadata
from maskrecords.records.rejections import StoredRejection
from maskrecords.records.stored_samples import Tags
from maskrecords.samples.geometry import ShapeOptions
from maskrecords.sources.entry import Entry
from maskrecords.sources.splits import UNLABELLED
from maskrecords.sources.survey import Survey
from maskrecords.versions.difference import Place, WantedSample, place_of
from maskrecords.versions.losses import Losses
from maskrecords.versions.stored_shards import HeldSample

# A worker holds a whole lot of tasks while it sends them to their shards.
_FILES_IN_A_LOT = 40_000


class Task(NamedTuple):
    """A sample of the source.

    Attributes:
        entry: It is left out if the sample's records can be copied.
        files: How many of its files no other sample needs.
        fingerprint: That of the entry.
    """

    key: str
    place: Place
    tags: Tags
    entry: Entry | None = None
    files: int = 0
    fingerprint: str = ""


@dataclasses.dataclass
class Comparison:
    """What comparing found, as counts.

    Attributes:
        tasks: One for each sample that is not known to fail.
        places: The number of those that have each place.
        source_bytes: By split, the size of the images of those that are stored nowhere.
        held: The number of samples that each shard holds.
        strays: What the scan rejected.
        failures: The samples that failed when they were last decoded, and have not changed.
        failed_files: How many files only those need.
        gone: The keys of the last version's samples that have vanished, if they were asked for.
    """

    tasks: list[Saved[list[Task]]]
    places: collections.Counter[Place]
    source_bytes: collections.Counter[str]
    held: collections.Counter[str]
    splits: SplitCounts
    losses: Losses
    strays: list[StoredRejection]
    failures: list[StoredRejection]
    failed_files: int
    gone: list[str]

    def add(self, other: "Comparison") -> None:
        self.tasks += other.tasks
        self.places.update(other.places)
        self.source_bytes.update(other.source_bytes)
        self.held.update(other.held)
        self.splits.add(other.splits)
        self.losses.add(other.losses)
        self.strays += other.strays
        self.failures += other.failures
        self.failed_files += other.failed_files
        self.gone += other.gone


@dataclasses.dataclass(frozen=True)
class Comparer:
    """A `Visit` for a scan.

    Attributes:
        published: The names of the last version's shards.
        usable: Those of all shards that are believed to be intact.
        keeps_splits: A sample that would be given a split by a hash keeps the one that it has.
        rejections: Those of earlier runs, by key.
    """

    encoder: SampleEncoder
    shapes: ShapeOptions
    rule: SplitRule
    published: frozenset[str] = frozenset()
    usable: frozenset[str] = frozenset()
    keeps_splits: bool = False
    rejections: Mapping[str, StoredRejection] = dataclasses.field(default_factory=dict)
    lists_gone: bool = False

    def __call__(self, survey: Survey, held: Sequence[HeldSample], save: Save) -> Comparison:
        by_key = collections.defaultdict(list)
        for sample in held:
            by_key[sample.key].append(sample)
        before = {sample.key: sample for sample in held if sample.shard in self.published}
        former = {
            entry.key: before[entry.key].split
            for entry in survey.entries
            if entry.key in before and self._stays(entry, before[entry.key])
        }

        tasks, failures, failed_files = [], [], 0
        source_bytes: collections.Counter[str] = collections.Counter()
        fingerprints = self.encoder.fingerprints
        for entry in survey.entries:
            split = former.get(entry.key) or self.rule.split_of(entry)
            fingerprint = fingerprints.of_entry(entry, self.shapes)
            tags = Tags(
                entry.group, not entry.is_labelled, entry.fold, metadata.encode(entry.metadata)
            )
            thinned = self.encoder.thinning.fingerprint(fingerprint, split)
            wanted = WantedSample(thinned, split, tags)
            place = place_of(wanted, by_key.get(entry.key, ()), self.usable, fingerprints)
            task = entry.key, place, tags
            if place.usable:
                tasks.append(Task(*task))
                continue
            files, known = (
                survey.ledger.own_files(survey.found[entry.key]),
                self.rejections.get(entry.key),
            )
            if known and known.fingerprint == fingerprints.of_failure(fingerprint):
                failures.append(known)
                failed_files += files
            else:
                tasks.append(Task(*task, entry, files, fingerprint))
                source_bytes[split] += getattr(entry.images[0], "size", 0)

        has_labels = {entry.key: entry.has_labels for entry in survey.entries}
        lots = 1 + sum(task.files for task in tasks) // _FILES_IN_A_LOT
        return Comparison(
            tasks=[save(tasks[lot::lots]) for lot in range(lots)],
            places=collections.Counter(task.place for task in tasks),
            source_bytes=source_bytes,
            held=collections.Counter(sample.shard for sample in held),
            splits=SplitCounts.of(survey.entries, self.rule, former),
            losses=Losses.of(list(before.values()), has_labels, survey.left_out),
            strays=[StoredRejection(**one._asdict()) for one in survey.rejections],
            failures=failures,
            failed_files=failed_files,
            gone=list(before.keys() - has_labels.keys()) if self.lists_gone else [],
        )

    def _stays(self, entry: Entry, old: HeldSample) -> bool:
        """Whether a hash would move a sample, as when the source's lists of splits are gone."""
        is_the_same = self.keeps_splits and old.group == entry.group and not old.is_unknown
        is_hashed = is_the_same and self.rule.is_hashed(entry)
        return is_hashed and old.split not in (UNLABELLED, self.rule.split_of(entry))
