"""The decisions that hold for a whole build, taken before any worker starts."""

import collections
import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

from maskrecords.building.comparing import Comparer, Comparison
from maskrecords.building.continuing import READING_OPTIONS, SPLIT_OPTIONS, Start
from maskrecords.building.encoder import SampleEncoder
from maskrecords.building.jobs.job import Saved, keep
from maskrecords.building.jobs.running import Jobs
from maskrecords.building.options import BuildOptions
from maskrecords.building.pixel_format import guess_format
from maskrecords.building.scanning.listings import Listings
from maskrecords.building.scanning.scanner import Scan, Scanner
from maskrecords.building.selecting.empty_records import Thinning
from maskrecords.building.selecting.selection import Selection
from maskrecords.building.selecting.unsplit_masks import describe_unsplit, find_unsplit
from maskrecords.building.sharding import Sharding
from maskrecords.building.splits.rule import SplitRule, given_folds
from maskrecords.building.splits.spellings import Spellings
from maskrecords.decoding.array_options import ArrayOptions
from maskrecords.decoding.pixel_types import PixelFormat
from maskrecords.formats.division import Division
from maskrecords.records.manifest import ClassEntry, Scanned
from maskrecords.sources.accounting.ledger import FileCounts
from maskrecords.sources.accounting.unused import Unused, check_unused
from maskrecords.sources.decisions import Decision
from maskrecords.sources.grouping import Grouping
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.masks.class_tables import ClassRow
from maskrecords.sources.unlabelled import Negatives
from maskrecords.versions import describing
from maskrecords.versions.stored_shards import StoredShard


class LastSplits(NamedTuple):
    """The last version's splits and folds, if they hold because their options are the same.

    Attributes:
        held_back: That version did not divide the samples whose labels were not known.
    """

    shards: Sequence[StoredShard] = ()
    held_back: bool = False
    folds: int = 0

    @classmethod
    def at(cls, start: Start, source_root: str) -> Self:
        if not start.previous or not start.continues_in(SPLIT_OPTIONS, source_root):
            return cls()
        return cls(start.inventory.published, start.previous.has_labels, start.previous.folds)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """What the Beam transforms and `publish` need to know. Its attributes are private."""

    source: Any
    source_root: str
    options: BuildOptions
    layout: str
    decisions: tuple[Decision, ...]
    grouping: Grouping
    encoder: SampleEncoder
    split_rule: SplitRule
    split_by: Literal["source", "key", "group"]
    sharding: Sharding
    class_rows: tuple[ClassRow, ...]
    classes: tuple[SourceClass, ...]
    labels: tuple[SourceClass, ...]
    files: FileCounts
    unused: Callable[[], Iterable[Unused]]
    notes: tuple[str, ...]
    skipped: int
    run: str
    division: Division | None
    negatives: Negatives
    selection: Selection
    scanned: Scanned | None = None

    @property
    def movable_root(self) -> str:
        """The folder that stored paths may start from. A DataFrame has none."""
        return self.source_root if isinstance(self.source, str | os.PathLike) else ""

    def class_table(
        self, table: Sequence[ClassEntry], seen: Collection[str]
    ) -> tuple[ClassEntry, ...]:
        """Extends a version's table by the declared classes, and by those `seen` in the records."""
        meaning, declared = self.encoder.loader.meaning, list(self.classes)
        if meaning.is_named_by_value and not self.selection.selector.kept_classes:
            declared = describing.in_value_order(table, declared, seen)
        return describing.extend_table(table, declared, seen, first_id=1)


def scan_and_plan(
    src: Any, start: Start, scanner: Scanner, pixels: PixelFormat | None, lists_gone: bool = False
) -> tuple[Plan, Scan[Comparison]]:
    """Compares the source with what is stored. Without `pixels`, their format is guessed."""
    options, inventory = start.options, start.inventory
    comparers, folds = [], given_folds(scanner.survey.entries)

    def make_rule() -> SplitRule:
        kept = LastSplits.at(start, scanner.survey.root).folds
        return SplitRule.of(options, scanner.premises.has_labels, folds, kept)

    def make_comparer() -> Comparer:
        survey, last = scanner.survey, LastSplits.at(start, scanner.survey.root)
        chosen = pixels or _first_format(start, scanner)
        comparer = Comparer(
            encoder=SampleEncoder(
                survey.loader,
                chosen,
                options.image_format,
                options.jpeg_quality,
                may_widen=not (options.depth or options.dtype),
                thinning=Thinning(options.drop_empty or 0),
            ),
            shapes=options.shapes(),
            rule=make_rule(),
            published=frozenset(shard.name for shard in inventory.published),
            usable=frozenset(inventory.shards),
            keeps_splits=bool(last.shards),
            held_back=last.held_back,
            spellings=_spellings(start, last, survey.grouping),
            rejections=inventory.rejections,
            lists_gone=lists_gone,
        )
        comparers.append(comparer)
        return comparer

    scan = scanner.scan(make_comparer)
    # The look at a large source may have missed some of its folds.
    folds = scan.visited.splits.folds
    if make_rule() != comparers[-1].rule:
        scan = scanner.scan(make_comparer)
    survey, account, splits, comparer = (
        scanner.survey,
        scan.account,
        scan.visited.splits,
        comparers[-1],
    )
    selector = scanner.premises.selector
    selection = Selection.of(start, survey.root, selector, scan.census)
    with start.explaining_kept_options():
        notes = selection.notes_on_scan()
        notes += account.notes(survey, scan.unused(), has_folds=comparer.rule.folds > 0)
    notes += _unsplit_note(start, scanner)
    splits.check()
    plan = Plan(
        source=src,
        source_root=survey.root,
        options=options,
        layout=survey.layout,
        decisions=tuple(account.decisions.values()),
        grouping=survey.grouping,
        encoder=comparer.encoder,
        split_rule=comparer.rule,
        split_by=splits.split_by,
        sharding=Sharding({}),
        class_rows=tuple(survey.class_rows),
        classes=selector.class_table(account.classes, survey.loader.meaning),
        labels=selector.label_table(account.labels, scan.census),
        files=account.files,
        unused=scan.unused,
        notes=(*notes, *splits.notes(comparer.rule), *comparer.spellings.notes(comparer.rule.seed)),
        skipped=account.skipped.count,
        run=inventory.run,
        division=scanner.division,
        negatives=scanner.premises.negatives,
        selection=selection,
    )
    return plan, scan


def _spellings(start: Start, last: LastSplits, grouping: Grouping) -> Spellings:
    """Reads the stored groups only if a table may have given them, and they may decide a split."""
    previous = start.previous
    matter = start.options.group_by or last.folds or (previous and previous.split_by == "group")
    return Spellings.of(last.shards if matter and not grouping.group_pattern else ())


def _unsplit_note(start: Start, scanner: Scanner) -> list[str]:
    """An update that reads labels as before repeats the note, and so decodes nothing for it."""
    previous, survey = start.previous, scanner.survey
    is_as_before = start.continues_in((*READING_OPTIONS, "include", "limit"), survey.root)
    if previous and previous.format_version > 1 and is_as_before:
        return find_unsplit(previous.notes)
    return describe_unsplit(survey)


def _first_format(start: Start, scanner: Scanner) -> PixelFormat:
    shaping = ("channels", "depth", "dtype", "image_format", "channel_files")
    is_settled = start.continues_in((*shaping, *ArrayOptions.model_fields), scanner.survey.root)
    if start.previous and is_settled and start.previous.channels in (1, 3):
        return start.previous.pixels
    return guess_format(scanner.survey, start.options)


def plan_build(src: Any, **options: Any) -> Plan:
    """Looks at a source and returns the plan that the Beam transforms take.

    The arguments are those of `build`. Channels and type are by default chosen from a few images.
    """
    start = Start.at(src, None, BuildOptions.from_keywords(src, **options).for_source(src))
    with Jobs(start.options.beam_args, start.options.workers, None) as jobs:
        plan, scan = scan_and_plan(src, start, Scanner(src, start, Listings(jobs, ""), jobs), None)
        # The plan outlives the jobs' files, and under `--limit` nearly all files are unused.
        lots: list[Saved[Any]] = [keep(scan.shared.unused)]
        lots += [keep(one.load()) for one in scan.unused_files]
    unused = functools.partial(_load_all, lots)
    check_unused(plan.source_root, unused())
    sizes = collections.Counter({place.split: n for place, n in scan.visited.places.items()})
    source_bytes, shapes = scan.visited.source_bytes.total(), plan.options.shapes()
    sharding = Sharding.for_counts(sizes, source_bytes, shapes, plan.encoder.pixels)
    encoder = dataclasses.replace(plan.encoder, may_widen=False)
    return dataclasses.replace(plan, encoder=encoder, sharding=sharding, unused=unused)


def _load_all(lots: Iterable[Saved[Any]]) -> Iterator[Unused]:
    return (one for lot in lots for one in lot.load())
