"""What a reader chooses of a data set: some keys, some classes, a fold, and splits by name."""

import dataclasses
import difflib
import numbers
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from maskrecords.errors import UsageError
from maskrecords.options import as_names
from maskrecords.records.manifest import Manifest
from maskrecords.text import listed

ALL = "all"
Splits = str | Sequence[str] | None
"""A split's name or several. "all" and None stand for every split."""

Keys = Iterable[str] | None


class NewNames(NamedTuple):
    """What `classes` comes to in one data set: the new name of each class and label that stays.

    None keeps them all. With `drops_samples`, only the samples with such a label are read.
    """

    classes: dict[str, str] | None = None
    labels: dict[str, str] | None = None
    drops_samples: bool = False


Classes = Mapping[str, str | None] | Iterable[str] | NewNames | None

_EVAL_NAMES = ("eval", "val", "valid", "validation")


def find_split(name: str, stored: Collection[str]) -> str | None:
    """Returns the stored split that a name stands for. `val` is `eval`, and the other way round."""
    if name in stored:
        return name
    others = [other for other in _EVAL_NAMES if other in stored] if name in _EVAL_NAMES else []
    return others[0] if len(others) == 1 else None


def split_names(root: str, split: Splits, stored: Collection[str]) -> tuple[str, ...]:
    """Returns the stored splits that are asked for, in their own order."""
    names = [ALL] if split is None else as_names(split)
    found = {name: name if name == ALL else find_split(name, stored) for name in names}
    unknown = [repr(name) for name in names if not found[name]]
    if unknown or not names:
        raise UsageError(
            f"{root}: expected one of the splits {[*stored, ALL]}, found "
            f"{listed(unknown) or 'none'}. Name one of those, or build again with --splits. In "
            "a data set with folds, choose a fold to serve as eval."
        )
    return tuple(name for name in stored if ALL in found or name in found.values())


@dataclasses.dataclass(frozen=True)
class Choice:
    """The arguments `keys`, `classes` and `fold`. None leaves that much of the data set as it is.

    Attributes:
        keys: Those of records, or of samples with all their tiles and slices.
        classes: The new name of each class or label that is named, or None to drop it.
        fold: The fold that is read as `eval`.
        key_rows: The index of the pandas Series that held the keys, if one did.
        is_ordered: The keys came in an order, as they do from anything but a set.
    """

    keys: tuple[str, ...] | None = None
    classes: dict[str, str | None] | NewNames | None = None
    fold: int | None = None
    key_rows: tuple[Hashable, ...] | None = dataclasses.field(default=None, compare=False)
    is_ordered: bool = dataclasses.field(default=True, compare=False)

    @classmethod
    def parse(cls, keys: Keys = None, classes: Classes = None, fold: int | None = None) -> Self:
        if fold is not None and (isinstance(fold, bool) or not isinstance(fold, numbers.Integral)):
            raise UsageError(f"fold: expected a whole number from 0 up, found {fold!r}.")
        return cls(
            None if keys is None else _texts("keys", keys, 'such as table["key"]'),
            classes if isinstance(classes, NewNames | None) else _renames(classes),
            None if fold is None else int(fold),
            key_rows=tuple(rows)
            if isinstance(rows := getattr(keys, "index", 0), Iterable)
            else None,
            is_ordered=not isinstance(keys, set | frozenset),
        )

    def keywords(self, **changes: Any) -> dict[str, Any]:
        """Returns the arguments that make this choice again, with some changed or added."""
        return {"keys": self.keys, "classes": self.classes, "fold": self.fold, **changes}

    def check_fold(self, root: str, manifest: Manifest) -> None:
        if self.fold is None or 0 <= self.fold < manifest.folds:
            return
        if manifest.folds:
            raise UsageError(f"fold: expected 0 to {manifest.folds - 1}, found {self.fold}.")
        raise UsageError(
            f"{root}: expected folds to read fold {self.fold} from, found none. Build again with "
            "--folds 5, for example."
        )

    def renames(self, root: str, manifest: Manifest) -> NewNames:
        """The names apply to the classes if all are classes, and to labels if all are labels."""
        if isinstance(self.classes, NewNames | None):
            return self.classes or NewNames()
        classes, labels = manifest.class_names[1:], manifest.label_names
        _check_known(root, self.classes, classes, labels)
        # A label may well be called "background", but for a class that means to drop it.
        to_labels = {old: new for old, new in self.classes.items() if new}
        to_classes = {old: new for old, new in to_labels.items() if not _is_background(new)}
        found = (
            to_classes if self.classes.keys() <= set(classes) else None,
            to_labels if self.classes.keys() <= set(labels) else None,
        )
        if not any(found):
            raise UsageError(
                f"classes: expected a class to keep, found none in {self.classes}. Name the "
                "classes that you want; all others become background."
            )
        return NewNames(*found, drops_samples=found[0] is None)


def _texts(name: str, given: Any, example: str) -> tuple[str, ...]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    values = [given] if is_one else list(given)
    if others := [value for value in values if not isinstance(value, str)]:
        raise UsageError(f"{name}: expected text, {example}, found {others[0]!r}.")
    return tuple(map(str, values))


def _renames(classes: Any) -> dict[str, str | None]:
    example = 'such as ["car"] or {"car": "vehicle"}'
    if isinstance(classes, set | frozenset):
        return {name: name for name in sorted(_texts("classes", classes, example))}
    if not isinstance(classes, Mapping):
        return {name: name for name in _texts("classes", classes, example)}
    _texts("classes", [*classes, *(new for new in classes.values() if new is not None)], example)
    if ignored := [old for old, new in classes.items() if new == "__ignore__"]:
        raise UsageError(
            f"classes: expected a new name or None for {ignored[0]!r}, found '__ignore__'. To mark "
            "a class as not labelled, give that name to --map when you build."
        )
    return dict(classes)


def _is_background(name: str) -> bool:
    return name.strip("_").lower() == "background"


def _check_known(
    root: str, names: Collection[str], classes: Sequence[str], labels: Sequence[str]
) -> None:
    if set(names) <= set(classes) or set(names) <= set(labels):
        return
    known = list(dict.fromkeys([*classes, *labels]))
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "Name some of those."
            raise UsageError(
                f"{root}: expected some of the classes {listed(map(repr, known), 20) or '(none)'}, "
                f"found {name!r}. {advice}"
            )
    raise UsageError(
        f"classes: expected names of object classes or of whole-image labels, found both in "
        f"{list(names)}. Name the classes, and choose images by their label with keys=."
    )
