"""The checks that keep an update from losing or changing much of the last version unnoticed."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

import pyarrow.compute as pc

from maskrecords.errors import DataError
from maskrecords.records.columns import first_tiles
from maskrecords.records.slices import Rows, ShardRows, paired_samples
from maskrecords.sources.remarks import Examples
from maskrecords.text import counted, listed
from maskrecords.versions.stored_shards import HeldSample

_NAME_COLUMNS = ("classes", "label")
_IF_MEANT = "If the change is meant, give --max-removed 1."


def _refusal(loss: str, limit: float) -> DataError:
    return DataError(
        f"{loss}, and --max-removed is {limit:g}. Check that SRC is the right folder, and that it "
        f"is wholly mounted and copied. {_IF_MEANT}"
    )


def _check_share(lost: Examples, total: int, what: str, limit: float) -> None:
    if lost and lost.count / total > limit:
        loss = f"{lost.count:,} of the last version's {total:,} {what} ({lost.first[0]} is one)"
        raise _refusal(loss, limit)


@dataclasses.dataclass
class Losses:
    """What became of some of the last version's samples.

    A sample whose image is there but whose labels are gone is `stripped`. It counts too, because a
    partly mounted source is as likely to lack its masks as its images. `left` holds those of the
    `splits` that still have a whole sample. Those that are there but `unchosen`, because the
    options leave them out, are no loss and count nowhere else.
    """

    samples: int
    labelled: int
    gone: Examples
    stripped: Examples
    splits: set[str]
    left: set[str]
    unchosen: int

    @classmethod
    def of(
        cls, held: Sequence[HeldSample], has_labels: Mapping[str, bool], left_out: Collection[str]
    ) -> Self:
        """Takes, for each key that is chosen now, whether it has labels, and the other keys."""
        before = [sample for sample in held if sample.key not in left_out]
        gone = {s.key for s in before if s.key not in has_labels}
        stripped = {s.key for s in before if s.has_labels and has_labels.get(s.key) is False}
        keys = {sample.key for sample in before}  # The regions of an image share one.
        return cls(
            samples=len(keys),
            labelled=len({sample.key for sample in before if sample.has_labels}),
            gone=Examples.of(gone),
            stripped=Examples.of(stripped),
            splits={sample.split for sample in before},
            left={s.split for s in before if s.key not in gone and s.key not in stripped},
            unchosen=len({sample.key for sample in held}) - len(keys),
        )

    @property
    def removed(self) -> int:
        return self.gone.count + self.unchosen

    def add(self, other: "Losses") -> None:
        self.samples += other.samples
        self.labelled += other.labelled
        self.gone += other.gone
        self.stripped += other.stripped
        self.splits |= other.splits
        self.left |= other.left
        self.unchosen += other.unchosen

    def check(self, limit: float) -> None:
        lost = self.gone + self.stripped
        _check_share(lost, self.samples, "samples have vanished or lost their labels", limit)
        _check_share(self.stripped, self.labelled, "labelled samples have lost their labels", limit)
        if limit < 1 and (emptied := self.splits - self.left):
            raise _refusal(
                f"Every sample of the split {min(emptied)} has vanished or lost its labels", limit
            )


def check_labels(
    before: Sequence[ShardRows],
    after: Sequence[ShardRows],
    limit: float,
    may_rename: bool,
    has_unchosen: bool,
) -> None:
    """Raises if too many instances or classes are gone, or if unchanged files have other classes.

    `may_rename` says that the source has a class table, in which a class can get a new name. If the
    options have taken samples away, which `has_unchosen` says, only those that stay are compared.
    """
    same = set(before) & set(after)
    if limit >= 1 or len(same) == len(before):
        return
    then, now = ([shard for shard in shards if shard not in same] for shards in (before, after))
    (known, total), (kept, _) = _names_in(before), _names_in(after)
    lost, worst = 0, (0, "")
    changes: dict[tuple[str, str], Examples] = collections.defaultdict(Examples)
    for key, old, new in paired_samples(then, now, ("fingerprint", *_NAME_COLUMNS)):
        if has_unchosen and not new:
            total -= len(_names(old))
            kept.update(_names(old))
            continue
        loss = max(len(_names(old)) - len(_names(new)), 0)
        lost, worst = lost + loss, max(worst, (loss, key), key=lambda one: one[0])
        if old and new and _has_same_files(old, new):
            for pair in dict.fromkeys(zip(_names(old), _names(new), strict=False)):
                if pair[0] != pair[1]:
                    changes[pair] += Examples(1, (key,))

    _check_renamed(changes, known, may_rename)
    emptied = Examples.of(known - kept - {old for old, _ in changes})
    _check_share(emptied, len(known), "classes have lost their last sample", limit)
    if lost and lost / total > limit:
        loss_text = f"{lost:,} of the last version's {total:,} instances and labels are gone"
        raise _refusal(f"{loss_text} (most from {worst[1]})", limit)


def _names(rows: Rows) -> list[str]:
    """Returns the class of each of a sample's instances, and its label."""
    names = [name for row in rows for name in row["classes"]]
    return [*names, *filter(None, (row["label"] for row in rows[:1]))]


def _names_in(shards: Iterable[ShardRows]) -> tuple[set[str], int]:
    """Returns the classes and labels that occur, and how often they do in all."""
    names, total = set(), 0
    for table in (shard.read(["tile", *_NAME_COLUMNS]) for shard in shards):
        labels = first_tiles(table)["label"].drop_null()
        for column in (pc.list_flatten(table["classes"]), labels):
            names.update(column.unique().to_pylist())
            total += len(column)
    return names, total


def _check_renamed(
    changes: Mapping[tuple[str, str], Examples], known: Collection[str], may_rename: bool
) -> None:
    """Raises if a table has done more than give classes new names."""
    if mixed := {
        pair: keys for pair, keys in changes.items() if pair[1] in known or not may_rename
    }:
        most = max(mixed.values(), key=lambda keys: keys.count)
        moves = (f"{old!r} would become {new!r}" for old, new in mixed)
        raise DataError(
            "Expected unchanged files to keep their classes, found at least "
            f"{counted(most.count, 'sample')} (such as {most.first[0]}) in which "
            f"{listed(moves, 3)}. Restore the class table, and add new classes at its end. "
            f"{_IF_MEANT}"
        )


def _has_same_files(old: Rows, new: Rows) -> bool:
    """A fingerprint's first part hashes the files, and its second what their values mean."""
    files = old[0]["fingerprint"].partition("-")[0]
    return bool(files) and files == new[0]["fingerprint"].partition("-")[0]
