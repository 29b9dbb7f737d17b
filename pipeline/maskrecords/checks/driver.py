"""Looks for every kind of fault in a data set."""

import dataclasses
import os
from typing import Any

from maskrecords.checks import class_faults, findings, mask_faults
from maskrecords.checks.copies import find_copies
from maskrecords.checks.findings import Finding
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
    cases = {
        findings.SPLIT_LEAK: copies.leaks,
        findings.DUPLICATE_IMAGES: copies.duplicates,
        findings.DUPLICATE_MASKS: [
            *mask_faults.repeated_masks(records),
            *mask_faults.shared_masks(records, copies.leaks + copies.duplicates),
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
    found = tuple(
        Finding.of(kind, cases[kind])
        for kind in findings.KINDS
        if cases[kind] and kind.name not in options.skip
    )
    notes = tuple(
        f"Left {counted(count, noun)} unchecked after decoding the {options.max_decoded:,} most "
        "suspect images. Raise --max-decoded to look further."
        for kinds, (count, noun) in unchecked.items()
        if count and any(kind.name not in options.skip for kind in kinds)
    )
    return found, notes
