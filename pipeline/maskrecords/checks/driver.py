"""Looks for every kind of fault in a data set."""

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from maskrecords.checks import class_faults, findings, mask_faults
from maskrecords.checks.copies import Copies, find_copies
from maskrecords.checks.excluding import remedy_for
from maskrecords.checks.findings import Finding
from maskrecords.checks.keeping import Keeper
from maskrecords.checks.options import CheckOptions, FindingOptions
from maskrecords.checks.sorted_records import SortedRecords
from maskrecords.records.dataset import open_dataset
from maskrecords.text import counted

_FAILING = {"warning": ("warning", "error"), "error": ("error",), "never": ()}


@dataclasses.dataclass(frozen=True)
class CheckResult:
    """What `check` found.

    Attributes:
        passed: Whether every finding is milder than `fail_on`.
        samples: The number of samples in the version that was checked.
        findings: One for each kind of fault that was found, errors first.
        notes: What a limit left unchecked.
    """

    passed: bool
    version: int
    samples: int
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]


def check(
    out: str | os.PathLike[str], *, version: int | None = None, **options: Any
) -> CheckResult:
    """Looks for leaks between splits, duplicates, inverted and lost masks, and faulty classes.

    Args:
        out: The data set's folder.
        version: The current version unless an earlier one is named.
        **options: Those of `maskrecords check`: `skip`, `fail_on` and `max_decoded`.
    """
    settings = CheckOptions(**options)
    dataset = open_dataset(out, version)
    records = SortedRecords(dataset)
    found, notes = find_faults(records, settings)
    passed = not any(finding.severity in _FAILING[settings.fail_on] for finding in found)
    return CheckResult(passed, dataset.manifest.version, len(records), found, notes)


def find_faults(
    records: SortedRecords, options: FindingOptions
) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
    """Returns the findings, and notes on what a limit left unchecked."""

    def limit(*kinds: findings.Kind) -> int:
        return options.max_decoded if any(k.name not in options.skip for k in kinds) else 0

    of_copies = findings.SPLIT_LEAK, findings.DUPLICATE_IMAGES, findings.DUPLICATE_MASKS
    copies = find_copies(records, limit(*of_copies))
    most = limit(findings.WHOLE_IMAGE_MASKS)
    inverted, large = mask_faults.whole_image_masks(records, most)
    about_copies = list(_findings_of(copies, records, options))
    same_images = (records.keys_of(one.ranks) for one in (*copies.leaks, *copies.duplicates))
    cases = {
        findings.DUPLICATE_MASKS: [
            *mask_faults.repeated_masks(records),
            *mask_faults.shared_masks(records, same_images),
        ],
        findings.WHOLE_IMAGE_MASKS: inverted,
        findings.LOST_INSTANCES: list(mask_faults.lost_instances(records)),
        findings.MISSING_CLASSES: [
            case
            for names in records.holders
            for case in class_faults.missing_classes(records, names)
        ],
        findings.SIMILAR_NAMES: [
            case for names in records.holders for case in class_faults.similar_names(records, names)
        ],
    }
    unchecked = {
        (findings.SPLIT_LEAK, findings.DUPLICATE_IMAGES): (copies.unchecked, "look-alike pair"),
        (findings.WHOLE_IMAGE_MASKS,): (large, "large mask"),
    }
    others = (
        Finding.of(kind, each)
        for kind, each in cases.items()
        if each and kind.name not in options.skip
    )
    notes = tuple(
        f"Left {counted(count, noun)} unchecked after decoding the {options.max_decoded:,} most "
        "suspect images. Raise --max-decoded to look further."
        for kinds, (count, noun) in unchecked.items()
        if count and any(kind.name not in options.skip for kind in kinds)
    )
    return (*about_copies, *others), notes


def _findings_of(
    copies: Copies, records: SortedRecords, options: FindingOptions
) -> Iterator[Finding]:
    """A new `--exclude` replaces the last, so the one for duplicates covers the leaks too."""
    kinds = (findings.SPLIT_LEAK, copies.leaks), (findings.DUPLICATE_IMAGES, copies.duplicates)
    wanted = [(kind, sets) for kind, sets in kinds if sets and kind.name not in options.skip]
    if not wanted:
        return
    keeper = Keeper(records)
    for kind, sets in wanted:
        covers_leaks = bool(keeper.removed)
        cases = keeper.cases(sets)
        remedy = remedy_for(records.dataset, keeper.removed)
        advice = [kind.advice, remedy.advice]
        if covers_leaks and (remedy.command or remedy.exclude):
            advice.append("It covers the leaks too, so run it in place of the one for those.")
        if kind == findings.SPLIT_LEAK and keeper.unmended:
            advice.append(
                f"In {counted(keeper.unmended, 'set')}, one file has tiles in two splits, which "
                "only a build without --split-regions mends."
            )
        finding = Finding.of(kind._replace(advice=" ".join(filter(None, advice))), cases)
        yield dataclasses.replace(finding, exclude=remedy.exclude, command=remedy.command)
