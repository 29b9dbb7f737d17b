"""The splits and folds that a source already has."""

import collections
import re
from collections.abc import Collection, Mapping, Sequence

from maskrecords.errors import Rejection
from maskrecords.sources import names
from maskrecords.sources.entry import Entry
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark

UNLABELLED = "unlabelled"
"""The split of the samples whose labels are not known, unless the source gives them one."""

MOST_FOLDS = 1_000

_FOLD = re.compile(r"(?:fold[ _-]?)?([0-9]{1,3})(?:\.0)?")
_ORDER = ("train", "eval", "test")
_ROLE_WORDS = names.IMAGE_WORDS | names.MASK_WORDS | names.FILLER_WORDS | names.PREVIEW_WORDS


def split_in(name: str) -> str | None:
    """Returns the one split that a name such as `instances_val2017` speaks of."""
    found = {names.SPLIT_WORDS[word] for word in names.words(name) if word in names.SPLIT_WORDS}
    if found == {"train", "eval"}:
        return "train"
    return found.pop() if len(found) == 1 else None


def split_of_path(path: str) -> str | None:
    """Returns the split that a file's name speaks of, or else its nearest folder that does."""
    return next(filter(None, map(split_in, reversed(path.split("/")))), None)


def is_fold(cell: str) -> bool:
    """Whether a column of folds can hold this."""
    return not cell or cell.lower() in names.SPLIT_WORDS or bool(_FOLD.fullmatch(cell.lower()))


def read_cells(split: str, fold: str, where: str) -> tuple[str | None, int | None]:
    """Returns a row's split and fold, or raises `ValueError` with the reason to reject it."""
    name = split.lower()
    if name and (name == "all" or not re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        # Numbers may as well stand for train, eval and test, as CelebA's do.
        fix = "Mend it, or name another column with --split-column."
        if _FOLD.fullmatch(name):
            fix = "If the numbers are folds, name the column with --fold-column instead."
        expected = "a split such as train, val or test"
        raise ValueError(f"expected {expected} {where}, found {split!r}. {fix}")
    name = names.SPLIT_WORDS.get(name or fold.lower(), name)
    if not fold or fold.lower() in names.SPLIT_WORDS or name not in ("", "train", "eval"):
        return name or None, None
    if not (number := _FOLD.fullmatch(fold.lower())):
        raise ValueError(
            f"expected a fold from 0 to {MOST_FOLDS - 1} {where}, found {fold!r}. Write test for a "
            "sample that is in no fold. If the column holds no folds, give --fold-column none."
        )
    return name or None, int(number[1])


def folder_splits(folders: Collection[str]) -> dict[str, str]:
    """Returns the split of each folder that lies in one.

    A folder called `train` is a split beside `val` or alone, but not beside `bus` and `car`.
    """
    children = names.children_of(folders)
    splits = {}
    pending: list[tuple[str, str | None]] = [("", None)]
    while pending:
        folder, split = pending.pop()
        if split:
            splits[folder] = split
        inside = children.get(folder, ())
        found = {} if split else _split_level(inside)
        pending += [(child, split or found.get(child)) for child in inside]
    return splits


def with_folder_splits(entries: Sequence[Entry]) -> list[Entry]:
    """Gives each entry the split that the folder of its key lies in."""
    splits = folder_splits({names.folder_of(entry.key) for entry in entries})
    return [entry._replace(split=splits.get(names.folder_of(entry.key))) for entry in entries]


def with_image_folder_splits(parts: list[Entry | Rejection]) -> list[Entry | Rejection]:
    """Where a document gives no splits, takes them from the folders that its images lie in."""
    entries = [part for part in parts if isinstance(part, Entry) and part.images]
    splits = folder_splits({names.folder_of(entry.images[0].path) for entry in entries})
    if any(entry.split for entry in entries) or len(set(splits.values())) < 2:
        return parts
    return [
        part._replace(split=splits.get(names.folder_of(part.images[0].path)))
        if isinstance(part, Entry) and part.images
        else part
        for part in parts
    ]


def _split_level(siblings: Collection[str]) -> dict[str, str]:
    if len(siblings) > 64:
        return {}
    found = {path: split for path in siblings if (split := split_in(names.name_of(path)))}
    rest = {path: set(names.words(names.name_of(path))) - _ROLE_WORDS for path in siblings}
    plain = {path for path in found if rest[path] <= names.SPLIT_WORDS.keys()}
    if len(set(found.values())) > 1:
        # Samples called `train_001` and `test_001` are many; folders of splits are few.
        return found if len(found) <= 8 else {path: found[path] for path in plain}
    return found if all(path in plain or not rest[path] for path in siblings) else {}


def settle_overlaps(found: Mapping[str, list[Entry | Rejection]]) -> list[Remark]:
    """Leaves each sample in one split, the first of train, eval and test. Returns notes."""
    moved = collections.defaultdict(list)
    for key, parts in found.items():
        if len(parts) < 2:
            continue
        splits = {part.split for part in parts if isinstance(part, Entry) and part.split}
        if len(splits) > 1:
            kept, *others = sorted(splits, key=lambda s: ((*_ORDER, s).index(s), s))
            parts[:] = [p._replace(split=kept) if isinstance(p, Entry) else p for p in parts]
            moved[kept, " and ".join(others)].append(key)
    return [
        Remark(
            f"The source's {kept} and {others} splits have the same files, {COUNT} ({EXAMPLES}). "
            f"Each is written once, to {kept}.",
            keys,
            "sample",
        )
        for (kept, others), keys in sorted(moved.items())
    ]


def describe_splits(counts: Mapping[str | None, int], has_folds: bool = False) -> list[str]:
    """Returns notes on source splits that will not serve for training as they are."""
    fix = "To divide the samples anew, give --splits train=0.8,eval=0.2."
    if None in counts:
        return []
    if has_folds and "train" in counts and "eval" not in counts:
        return ["The source has no validation split, so choose a fold to serve as one."]
    if len(counts) == 1:
        return [f"The source has only one split, {next(iter(counts))}. {fix}"]
    if counts and "eval" not in counts:
        return [f"The source has no validation split, and test never chooses a model. {fix}"]
    return []
