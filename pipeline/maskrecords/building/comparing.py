"""Compares some samples of a source with the stored ones, and says what each needs."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from maskrecords.building.encoder import SampleEncoder
from maskrecords.building.jobs.job import Save, Saved
from maskrecords.building.splits.counts import SplitCounts
from maskrecords.building.splits.regions import stored_regions
from maskrecords.building.splits.rule import Slot, SplitRule
from maskrecords.building.splits.spellings import Spellings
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
    """A sample of the source, or a stored region of one.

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
        keeps_splits: A sample keeps its split and its fold, unless the source gives it others.
        held_back: The last version did not divide the samples whose labels were not known.
        spellings: How the last version wrote its groups.
        rejections: Those of earlier runs, by key.
    """

    encoder: SampleEncoder
    shapes: ShapeOptions
    rule: SplitRule
    published: frozenset[str] = frozenset()
    usable: frozenset[str] = frozenset()
    keeps_splits: bool = False
    held_back: bool = False
    spellings: Spellings = dataclasses.field(default_factory=Spellings)
    rejections: Mapping[str, StoredRejection] = dataclasses.field(default_factory=dict)
    lists_gone: bool = False

    def __call__(self, survey: Survey, held: Sequence[HeldSample], save: Save) -> Comparison:
        by_key = collections.defaultdict(list)
        for sample in held:
            by_key[sample.key].append(sample)
        before = [sample for sample in held if sample.shard in self.published]

        tasks, failures, failed_files, former = [], [], 0, set()
        source_bytes: collections.Counter[str] = collections.Counter()
        fingerprints, rule = self.encoder.fingerprints, self.rule
        shifts: collections.Counter[int] = collections.Counter()
        respells = bool(self.spellings)
        for entry in survey.entries:
            fingerprint = fingerprints.of_entry(entry, self.shapes)
            copies = by_key.get(entry.key, ())
            if respells:
                published = (one for one in copies if one.shard in self.published)
                entry = self.spellings.applied(entry, published)
            if rule.first_fold == 0:
                shifts.update(self._shift(entry, copies))
            if rule.by_regions and (regions := self._regions(entry, fingerprint, copies)):
                tasks += regions
                continue
            key, place, tags, *_ = task = self._task(entry, fingerprint, copies)
            if copies and not rule.balances and place.split != rule.split_of(entry):
                former.add(key)
            if place.usable:
                tasks.append(task)
                continue
            files, known = (
                survey.ledger.own_files(survey.found[entry.key]),
                self.rejections.get(entry.key),
            )
            if known and known.fingerprint == fingerprints.of_failure(fingerprint):
                failures.append(known)
                failed_files += files
            else:
                placed = entry if entry.fold == tags.fold else entry._replace(fold=tags.fold)
                tasks.append(Task(key, place, tags, placed, files, fingerprint))
                source_bytes[place.split] += getattr(entry.images[0], "size", 0)

        has_labels = {entry.key: entry.has_labels for entry in survey.entries}
        lots = 1 + sum(task.files for task in tasks) // _FILES_IN_A_LOT
        return Comparison(
            tasks=[save(tasks[lot::lots]) for lot in range(lots)],
            places=collections.Counter(task.place for task in tasks),
            source_bytes=source_bytes,
            held=collections.Counter(sample.shard for sample in held),
            splits=SplitCounts.of(survey.entries, self.rule, former, shifts),
            losses=Losses.of(before, has_labels, survey.left_out),
            strays=[StoredRejection(**one._asdict()) for one in survey.rejections],
            failures=failures,
            failed_files=failed_files,
            gone=list({one.key for one in before} - has_labels.keys()) if self.lists_gone else [],
        )

    def _task(
        self, entry: Entry, fingerprint: str, copies: Sequence[HeldSample], region: str = ""
    ) -> Task:
        """Says where a sample or one of its regions belongs, given its stored copies."""
        group = (entry.group or entry.key) + region if region else entry.group
        split, fold = self.rule.slot_of(entry, self._former_slot(copies, group))
        tags = Tags(group, not entry.is_labelled, fold, metadata.encode(entry.metadata))
        wanted = WantedSample(self.encoder.thinning.fingerprint(fingerprint, split), split, tags)
        place = place_of(wanted, copies, self.usable, self.encoder.fingerprints)
        return Task(entry.key + region, place, tags)

    def _regions(self, entry: Entry, fingerprint: str, held: Sequence[HeldSample]) -> list[Task]:
        """Returns a task for each region, or none if the image must be decoded for any."""
        current = fingerprint, self.encoder.thinning.fingerprint(fingerprint, "train")
        regions = stored_regions(held, current, self.encoder.fingerprints)
        tasks = [self._task(entry, fingerprint, copies, name) for name, copies in regions.items()]
        return tasks if all(task.place.usable for task in tasks) else []

    def _shift(self, entry: Entry, copies: Sequence[HeldSample]) -> list[int]:
        """Returns how far the source's fold lies above the stored one, if there are both."""
        stored = (one.fold for one in copies if self.keeps_splits and one.shard in self.published)
        fold, former = self.rule.given_fold(entry), next(stored, None)
        return [] if fold is None or former is None else [fold - former]

    def _former_slot(self, copies: Sequence[HeldSample], group: str | None) -> Slot | None:
        for old in copies if self.keeps_splits else ():
            if old.shard in self.published and old.group == group:
                was_held_back = (old.is_unknown and self.held_back) or old.split == UNLABELLED
                return None if was_held_back else Slot(old.split, old.fold)
        return None
