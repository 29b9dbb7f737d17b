"""The checks that keep an update from losing or changing much of the last version unnoticed."""

import collections
from collections.abc import Collection, Iterable, Mapping, Sequence

from maskrecords.errors import DataError
from maskrecords.records.receipts import Receipt
from maskrecords.records.stored_samples import StoredSample
from maskrecords.sources.entry import Entry
from maskrecords.text import counted, listed
from maskrecords.versions.describing import samples_of

_IF_MEANT = "If the change is meant, give --max-removed 1."


def _refusal(loss: str, limit: float) -> DataError:
    return DataError(
        f"{loss}, and --max-removed is {limit:g}. Check that SRC is the right folder, and that it "
        f"is wholly mounted and copied. {_IF_MEANT}"
    )


def _check_share(lost: Collection[str], total: int, what: str, limit: float) -> None:
    if lost and len(lost) / total > limit:
        loss = f"{len(lost):,} of the last version's {total:,} {what} ({min(lost)} is one)"
        raise _refusal(loss, limit)


def check_samples(published: Sequence[Receipt], entries: Iterable[Entry], limit: float) -> int:
    """Returns how many published samples left the source, or raises if too many lost their data.

    A sample whose image is there but whose labels are gone counts too, because a partly mounted
    source is as likely to lack its masks as its images.
    """
    has_labels = {entry.key: entry.has_labels for entry in entries}
    before = samples_of(published)
    gone = [s.key for s in before if s.key not in has_labels]
    stripped = [s.key for s in before if s.has_labels and has_labels.get(s.key) is False]
    _check_share(gone + stripped, len(before), "samples have vanished or lost their labels", limit)
    labelled = sum(sample.has_labels for sample in before)
    _check_share(stripped, labelled, "labelled samples have lost their labels", limit)

    lost = {*gone, *stripped}
    left = {r.split for r in published if any(sample.key not in lost for sample in r.samples)}
    if limit < 1 and (emptied := {receipt.split for receipt in published} - left):
        raise _refusal(
            f"Every sample of the split {min(emptied)} has vanished or lost its labels", limit
        )
    return len(gone)


def check_labels(
    published: Sequence[Receipt], after: Iterable[StoredSample], limit: float, may_rename: bool
) -> None:
    """Raises if too many instances or classes are gone, or if unchanged files have other classes.

    `may_rename` says that the source has a class table, in which a class can get a new name.
    """
    before, now = samples_of(published), {sample.key: sample for sample in after}
    names = {sample.key: _names(sample) for sample in now.values()}
    known = {name for sample in before for name in _names(sample)}
    renamed = _renamed_classes(before, now, known, may_rename) if limit < 1 else set()
    kept = {name for found in names.values() for name in found}
    _check_share(known - kept - renamed, len(known), "classes have lost their last sample", limit)

    losses = {s.key: len(_names(s)) - len(names.get(s.key, ())) for s in before}
    lost, total = sum(max(loss, 0) for loss in losses.values()), sum(len(_names(s)) for s in before)
    if lost and lost / total > limit:
        worst = max(losses, key=losses.__getitem__)
        loss = f"{lost:,} of the last version's {total:,} instances and labels are gone"
        raise _refusal(f"{loss} (most from {worst})", limit)


def _names(sample: StoredSample) -> list[str]:
    """Returns the class of each of a sample's instances, and its label."""
    names = [name for record in sample.records for name in record.summary.classes]
    return [*names, *filter(None, [sample.records[0].summary.label])]


def _renamed_classes(
    before: Iterable[StoredSample],
    now: Mapping[str, StoredSample],
    known: Collection[str],
    may_rename: bool,
) -> set[str]:
    """Returns the classes that a table has renamed, and raises if it has done more than that."""
    changes = collections.defaultdict(list)
    for old in before:
        new = now.get(old.key)
        if new and _has_same_files(old, new) and _names(old) != _names(new):
            for pair in zip(_names(old), _names(new), strict=False):
                changes[pair].append(old.key)
    changed = {pair: keys for pair, keys in changes.items() if pair[0] != pair[1]}
    mixed = {pair: keys for pair, keys in changed.items() if pair[1] in known or not may_rename}
    if mixed:
        keys = sorted({key for found in mixed.values() for key in found})
        moves = (f"{old!r} would become {new!r}" for old, new in mixed)
        raise DataError(
            f"Expected unchanged files to keep their classes, found {counted(len(keys), 'sample')} "
            f"(such as {keys[0]}) in which {listed(moves, 3)}. "
            f"Restore the class table, and add new classes at its end. {_IF_MEANT}"
        )
    return {old for old, _ in changed}


def _has_same_files(old: StoredSample, new: StoredSample) -> bool:
    """A fingerprint's first part hashes the files, and its second what their values mean."""
    files = old.fingerprint.partition("-")[0]
    return bool(files) and files == new.fingerprint.partition("-")[0]
