"""Surveys a source, and has a function visit its samples: all at once, or a part at a time."""

import dataclasses
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from maskrecords import console, storage
from maskrecords.building.continuing import Start, with_samples
from maskrecords.building.jobs.job import Job, Save, Saved, keep
from maskrecords.building.jobs.running import Jobs, lost_work
from maskrecords.building.scanning.dividing import Divided, Divider
from maskrecords.building.scanning.listings import Listings, WholeLister
from maskrecords.formats.detection import survey_source
from maskrecords.formats.division import Division
from maskrecords.formats.registry import is_built_in
from maskrecords.sources import names
from maskrecords.sources.account import Account
from maskrecords.sources.accounting.shared import SharedFiles
from maskrecords.sources.accounting.unused import Unused
from maskrecords.sources.last_version import LastVersion
from maskrecords.sources.lister import IndivisibleError, TooLargeError
from maskrecords.sources.parts.part import Part
from maskrecords.sources.selection.census import Census
from maskrecords.sources.selection.selector import Selected, Selector
from maskrecords.sources.survey import Survey
from maskrecords.sources.unlabelled import Gaps, Negatives
from maskrecords.versions.stored_shards import HeldSample, StoredShard

_LOG = logging.getLogger(__name__)

_MOST_PARTS_HERE = 5

LOOK = "-"
"""The key of the part that holds the look's own bundles. It sorts before the numbers."""


class Counts(Protocol):
    def add(self, other: Self) -> None: ...


_Counts = TypeVar("_Counts", bound=Counts)

Visit = Callable[[Survey, Sequence[HeldSample], Save], _Counts]
"""Takes the survey of some samples, and what the data set's folder holds of them."""


class Premises(NamedTuple):
    """What a part must know of the whole source. They are guessed, and checked afterwards."""

    has_labels: bool
    negatives: Negatives
    selector: Selector


@dataclasses.dataclass
class Scan(Generic[_Counts]):
    """What was found in a source, or in a part of it.

    Attributes:
        census: What was learned of all samples while choosing those that `account` has.
        visited: The sum of what the visits returned.
        unused_files: The unused files, other than those that are `shared`.
        asked: The other paths that it depends on, besides the listed folders.
    """

    account: Account
    census: Census
    visited: _Counts
    unused_files: list[Saved[Sequence[Unused]]]
    shared: SharedFiles = dataclasses.field(default_factory=SharedFiles)
    asked: set[str] = dataclasses.field(default_factory=set)
    parts: int = 1

    @classmethod
    def of(
        cls, selected: Selected, held: Sequence[HeldSample], visit: Visit[_Counts], save: Save
    ) -> "Scan[_Counts]":
        survey = selected.survey
        unused = [save(survey.unused)] if survey.unused else []
        return Scan(Account.of(survey), selected.census, visit(survey, held, save), unused)

    def add(self, other: "Scan[_Counts]") -> None:
        self.account.add(other.account)
        self.census.add(other.census)
        self.visited.add(other.visited)
        self.unused_files += other.unused_files
        self.shared.add(other.shared)
        self.asked |= other.asked
        self.parts += other.parts

    def unused(self) -> Iterator[Unused]:
        yield from self.shared.unused
        for saved in self.unused_files:
            yield from saved.load()


@dataclasses.dataclass(frozen=True)
class _SurveyJob(Job[Scan[Any]]):
    """Its roots are parts with their keys, and the shards whose samples go to those parts."""

    name, task = "scan", "scanning"
    division: Division
    negatives: Negatives
    selector: Selector
    last: LastVersion
    remembered: frozenset[str]
    visit: Visit[Any]

    def route(self, root: tuple[str, Saved[Part]] | StoredShard) -> Iterator[tuple[str, Any]]:
        if not isinstance(root, StoredShard):
            yield root
            return
        claims = self.division.claims
        for held in root.with_filenames(root.held_samples()):
            # Only a damaged shard of format 1 lacks the path, which its key mostly ends like.
            path = held.filename or f"{held.key}/{names.name_of(held.key)}"
            bundle = claims.bundle_of(storage.join(self.division.survey.root, path))
            yield (
                LOOK if bundle in self.division.look_bundles else str(claims.part_of(bundle)),
                held,
            )

    def finish(self, key: str, values: list[Any], save: Save) -> Scan[Any]:
        held = [value for value in values if isinstance(value, HeldSample)]
        last = with_samples(self.last, (one for one in held if one.shard in self.remembered))
        if key == LOOK:
            survey, shared, asked = self.division.survey_look(last, self.negatives)
        else:
            part = next(value for value in values if isinstance(value, Saved)).load()
            survey, shared, asked = self.division.survey_part(part, last, self.negatives)
        selected = self.selector.apply(survey)
        scan = Scan.of(selected, held, self.visit, save)
        return dataclasses.replace(scan, shared=shared.with_reasons(selected.reasons), asked=asked)


class Scanner:
    """Reads a source whole if it is small, and in parts wherever that gives the same result.

    Attributes:
        premises: Those that held in the last scan.
    """

    def __init__(self, src: Any, start: Start, listings: Listings, jobs: Jobs) -> None:
        self._src, self._start, self._listings, self._jobs = src, start, listings, jobs
        self._divided: Divided | None = None
        try:
            self._survey_whole(
                isinstance(src, str | os.PathLike) and is_built_in(start.options.layout)
            )
        except TooLargeError as error:
            self._divide(error)

    @property
    def division(self) -> Division | None:
        return self._divided and self._divided.division

    @property
    def survey(self) -> Survey:
        """That of the chosen samples of the source, or of the look at it. It holds the decisions.

        If the look has none of those, its other samples stand in for them.
        """
        chosen = self._selected.survey
        if chosen.entries or not self._divided:
            return chosen
        return dataclasses.replace(chosen, entries=self._surveyed.entries)

    def _survey_whole(self, may_refuse: bool) -> None:
        start, lister = self._start, WholeLister(self._listings, may_refuse)
        with start.explaining_kept_options(), console.progress("Scanning"):
            last = start.last_with_samples()
            self._take(survey_source(self._src, start.options, last, start.keeps_splits, lister))
        self._divided = None

    def _take(self, survey: Survey) -> None:
        selector = Selector.fitting(self._start.options, survey)
        self._surveyed, self._selected = survey, selector.apply(survey)
        negatives = Gaps.of(survey.gaps.values()).negatives(survey.pairs_by_name)
        has_labels = any(entry.is_labelled for entry in self._selected.survey.entries)
        # Where the look has only images without labels, the rest will mostly have some labels.
        self.premises = Premises(has_labels, Negatives(negatives.exist), selector)

    def _divide(self, cause: TooLargeError) -> None:
        start, src = self._start, storage.locate(self._src)
        arguments = start.last, start.keeps_splits, self._listings, self._jobs
        try:
            with start.explaining_kept_options():
                self._divided = Divider(src, start.options.for_workers(), *arguments).divide(cause)
            self._take(self._divided.division.survey)
            if start.options.limit:
                # The first scan can only find the cutoff, so it need not visit any sample.
                selector = dataclasses.replace(self.premises.selector, cutoff=0)
                self.premises = self.premises._replace(selector=selector)
        except IndivisibleError as error:
            self._give_up(error)

    def _give_up(self, reason: Exception) -> None:
        _LOG.warning(
            "The source is read in one piece, which takes some 4 KB of memory for each sample. "
            "It cannot be read in parts, because %s.",
            str(reason).rstrip("."),
        )
        self._survey_whole(may_refuse=False)

    def scan(self, make_visit: Callable[[], Visit[_Counts]]) -> Scan[_Counts]:
        """`make_visit` is called anew whenever `survey` or `premises` have changed."""
        while self._divided:
            try:
                with self._start.explaining_kept_options():
                    scan = self._scan_parts(self._divided, make_visit())
            except IndivisibleError as error:
                self._give_up(error)
            except TooLargeError as error:
                self._listings.of(error.location)
                self._divide(error)
            else:
                if (found := self._premises_of(scan)) == self.premises:
                    return scan
                self.premises = found
                unlimited = dataclasses.replace(found.selector, cutoff=1)
                self._selected = unlimited.apply(self._surveyed)
        held = self._start.held_samples()
        return Scan.of(self._selected, held, make_visit(), keep)

    def _premises_of(self, scan: Scan[Any]) -> Premises:
        assumed, gaps = self.premises, scan.account.gaps
        negatives = gaps.negatives(self.survey.pairs_by_name) if gaps.bare else None
        selector = assumed.selector.fitted(scan.census)
        has_labels = scan.account.has_labels if selector == assumed.selector else assumed.has_labels
        return Premises(has_labels, negatives or assumed.negatives, selector)

    def _scan_parts(self, divided: Divided, visit: Visit[_Counts]) -> Scan[_Counts]:
        start, (division, parts, is_small) = self._start, divided
        numbers = range(division.claims.parts)
        roots: list[Any] = [(str(number), parts.get(number) or keep(Part())) for number in numbers]
        roots.append((LOOK, None))
        negatives, selector = self.premises.negatives, self.premises.selector
        job = _SurveyJob(division, negatives, selector, start.last, start.remembered, visit)
        is_small = is_small and len(roots) <= _MOST_PARTS_HERE
        results = self._jobs.run(job, [*roots, *start.stored_shards], len(roots), is_small)
        if (total := next(results, None)) is None:
            raise lost_work("parts of the source", len(roots), 0)
        for result in results:
            total.add(result)
        if total.parts != len(roots):
            raise lost_work("parts of the source", len(roots), total.parts)
        total.account.files = total.account.files.plus(total.shared.counts)
        return total
