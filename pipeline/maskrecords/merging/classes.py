"""Joins the parts' classes and labels by name, and finds which classes each part knows."""

import collections
import itertools
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from maskrecords.errors import UsageError
from maskrecords.merging.parts import Part
from maskrecords.records.manifest import ClassEntry, MergedPart
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources.layout import SourceClass
from maskrecords.sources.masks.meaning import IGNORE, is_background_name
from maskrecords.text import listed, spellings
from maskrecords.versions.contents import Contents

_EVERY_CLASS = "*"
_NARROWING_OPTIONS = ("background", "ignore")
_SHOWN_NAMES = 12

_Reading = tuple[str | None, str]
"""The part that an entry of an option names, if any, and the class."""


class Classes:
    """The classes and labels of a merge.

    Attributes:
        renames: For each part, the new name of each class or label that gets one.
        classes: The object classes, in the order in which a first version numbers them.
        labels: The same for whole-image labels.
        absent: The entries of `--absent` that apply, each with the name of its part.
        unknown: For each part with labels, the classes that only other parts label, if any.
    """

    def __init__(self, parts: Sequence[Part], maps: Sequence[str], absent: Sequence[str]) -> None:
        """Entries that name nothing are left in `unused`, each with what it could have named."""
        self._parts = parts
        self.unused: dict[tuple[str, str], Collection[str]] = {}
        tables = {part.name: _labelled_classes(part) for part in parts}
        self.renames = self._read_maps(maps, tables)
        self.classes = self._joined(tables)
        self.labels = self._joined({part.name: part.manifest.labels for part in parts})
        self._known: dict[str, set[str]] = {}
        for part in parts:
            own = {inner.prefix: inner.classes for inner in part.manifest.parts}
            for origin in part.origins:
                names = own.get(origin.prefix, [entry.name for entry in tables[part.name]])
                self._known[origin.name] = {self._renamed(part.name, name) for name in names}
        self._unnamed = dict(self._shared_without_names())
        self.absent = self._read_absent(absent)
        labelled = (origin for p in parts if p.manifest.has_labels for origin in p.origins)
        lacking = {origin.name: self._lacking(origin.name) for origin in labelled}
        self.unknown = {name: classes for name, classes in lacking.items() if classes}

    def _renamed(self, part: str, name: str) -> str:
        return self.renames[part].get(name, name)

    def _lacking(self, origin: str) -> list[str]:
        return [name for name, _ in self.classes if name not in self._known[origin]]

    def _read_maps(
        self, entries: Sequence[str], tables: Mapping[str, Sequence[ClassEntry]]
    ) -> dict[str, dict[str, str]]:
        names = {
            part.name: [entry.name for entry in (*tables[part.name], *part.manifest.labels)]
            for part in self._parts
        }
        every = dict.fromkeys(itertools.chain(*names.values()))
        scopes: dict[str | None, dict[str, str]] = collections.defaultdict(dict)
        for entry in entries:
            name, _, new = entry.rpartition("=")
            readings = [
                (scope, old)
                for scope, old in _scoped(name, names)
                if old in (names[scope] if scope else every)
            ]
            if not readings:
                self.unused["map", entry] = every
            for scope, old in _at_most_one("map", entry, readings):
                _check_new_name(entry, new)
                if (other := scopes[scope].setdefault(old, new)) != new:
                    raise UsageError(
                        f"--map: expected one new name for {old!r}, found {other!r} and {new!r}. "
                        "Leave one out, or name the part of each, as in PART:OLD=NEW."
                    )
        return {part: scopes[None] | scopes[part] for part in names}

    def _read_absent(self, entries: Sequence[str]) -> list[str]:
        """Each entry is tied to its parts, so that it does not hold for one that is added later."""
        every = [name for name, _ in self.classes]
        scopes = {*self._known, *(part.name for part in self._parts)}
        applied = []
        for entry in entries:
            readings = [one for one in _scoped(entry, scopes) if one[1] in (*every, _EVERY_CLASS)]
            if not readings:
                self.unused["absent", entry] = every
            for scope, name in _at_most_one("absent", entry, readings):
                classes = {name} if name in every else set(every)
                for origin, known in self._known.items():
                    is_meant = not scope or f"{origin}/".startswith(f"{scope}/")
                    if is_meant and not classes <= known:
                        known |= classes
                        applied.append(f"{origin}:{name}")
        return applied

    def _joined(self, tables: Mapping[str, Sequence[ClassEntry]]) -> list[SourceClass]:
        """Sorts as a build does, unless a part has an order of its own.

        The sources' ids are kept only if they agree, since an export numbers its classes by them.
        """
        rows = [
            (self._renamed(part, entry.name), entry.source_id)
            for part, table in tables.items()
            for entry in table
        ]
        names = list(dict.fromkeys(name for name, _ in rows))
        orders = ([entry.name for entry in table] for table in tables.values())
        if all(order == sorted(order, key=_build_order) for order in orders):
            names.sort(key=_build_order)
        pairs = {(name, number) for name, number in rows if number is not None}
        ids = dict(pairs)
        agree = len(pairs) == len(ids) == len(set(ids.values()))
        return [SourceClass(name, ids.get(name) if agree else None) for name in names]

    def _shared_without_names(self) -> Iterator[tuple[str, Part]]:
        for name, _ in self.classes:
            owners = [
                part
                for part in self._parts
                if any(name in self._known[origin.name] for origin in part.origins)
            ]
            if len(owners) > 1 and (name == DEFAULT_CLASS or _is_value(name)):
                yield name, owners[0]

    def merged_parts(self) -> tuple[MergedPart, ...]:
        return tuple(
            MergedPart(prefix=f"{origin}/", classes=tuple(sorted(known)))
            for origin, known in sorted(self._known.items())
        )

    def warnings(self) -> Iterator[str]:
        for table in (self.classes, self.labels):
            yield from map(self._spelling_warning, spellings(name for name, _ in table))
        if self.unknown:
            lacks = (f"{part} does not label {_quoted(own)}" for part, own in self.unknown.items())
            part, (name, *_) = next(iter(self.unknown.items()))
            yield (
                f"Not every part labels every class: {'; '.join(lacks)}. Where such an object is "
                "in an image, a model would learn it as background. To leave those classes out of "
                "the loss there, give `maskrecords train` --known-classes, or ask `input_fn` or "
                "`ArrayDataset` for the target `known_classes`. If the images truly show none, say "
                f"so with --absent {shlex.quote(f'{part}:{name}')}, or for all with --absent '*'."
            )

    def _spelling_warning(self, names: list[str]) -> str:
        given = {new for renames in self.renames.values() for new in renames.values()}
        first, *others = sorted(names, key=lambda name: name not in given)
        flags = (f"--map {shlex.quote(f'{name}={first}')}" for name in others)
        # A second entry would not rename what the first has renamed.
        fix = f"add {' '.join(flags)}" if given.isdisjoint(others) else "spell them alike in --map"
        return (
            f"The names {_quoted(names)} differ only in case or spacing, and are kept apart. If "
            f"they mean the same, {fix}."
        )

    def notes(self, former: Iterable[ClassEntry]) -> Iterator[str]:
        if self._unnamed:
            name, part = next(iter(self._unnamed.items()))
            example = shlex.quote(f"{part.name}:{name}=NAME")
            yield (
                f"Several parts have {_quoted(self._unnamed)}, as a build calls what its source "
                f"does not name. Where these are different things, name them: --map {example}."
            )
        present = {name for name, _ in (*self.classes, *self.labels)}
        if gone := [entry.name for entry in former if entry.name not in present]:
            yield (
                f"No part has {_quoted(gone)} any longer, but the ids stay as they were. To number "
                "the classes afresh, merge with --reset and with all your options."
            )


def _labelled_classes(part: Part) -> Sequence[ClassEntry]:
    """A table also keeps the classes of earlier versions, which this one may leave out."""
    manifest = part.manifest
    if manifest.parts:
        names = {name for inner in manifest.parts for name in inner.classes}
    elif manifest.version > 1 and any(map(manifest.options.get, _NARROWING_OPTIONS)):
        names = Contents(part.shards).classes
    else:
        return manifest.classes
    return [entry for entry in manifest.classes if entry.name in names]


def _scoped(entry: str, parts: Iterable[str]) -> list[_Reading]:
    """Returns each way to read `[PART:]REST`. Names may hold colons themselves."""
    named = [(part, entry[len(part) + 1 :]) for part in parts if entry.startswith(f"{part}:")]
    return [(None, entry), *named]


def _at_most_one(option: str, entry: str, readings: list[_Reading]) -> list[_Reading]:
    if len(readings) > 1:
        raise UsageError(
            f"--{option}: expected one way to read {entry!r}, found several. Put its part before "
            "it, as PART:, or give the parts other --names."
        )
    return readings


def _check_new_name(entry: str, name: str) -> None:
    if not name.strip() or name == IGNORE or is_background_name(name):
        raise UsageError(
            f"--map: expected the name of a class after the =, found {entry!r}. A merge only "
            "renames. To leave a class out, choose the others with classes= when you read, or "
            "build its part again with --keep."
        )


def _is_value(name: str) -> bool:
    return name.removeprefix("-").isdecimal()


def _build_order(name: str) -> tuple[bool, int, str]:
    return _is_value(name), int(name) if _is_value(name) else 0, name


def _quoted(names: Iterable[str]) -> str:
    return listed(map(repr, names), _SHOWN_NAMES)
