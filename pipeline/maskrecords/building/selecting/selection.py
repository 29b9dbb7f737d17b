"""Checks that each glob and class name meant something, and says what was left out."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Self

from maskrecords.building.continuing import Start
from maskrecords.building.options import BuildOptions
from maskrecords.building.selecting.empty_records import DROPPED
from maskrecords.errors import UsageError
from maskrecords.options import flag
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources.selection.census import Census
from maskrecords.sources.selection.classes import hint_at
from maskrecords.sources.selection.objects import SPLIT
from maskrecords.sources.selection.options import SelectionOptions
from maskrecords.sources.selection.selector import BY_LABEL, Selector
from maskrecords.text import counted, listed
from maskrecords.versions.contents import Contents

_OF_SAMPLES = ("include", "exclude", "limit")
_OF_CLASSES = ("map", "keep")


@dataclasses.dataclass(frozen=True)
class Selection:
    """What a build chose from its source.

    Attributes:
        proven: The globs and names that the last version was built with. If one of them matches
            nothing now, then the source has changed, which is no mistake of the user's.
    """

    options: BuildOptions
    selector: Selector
    census: Census
    proven: SelectionOptions

    @classmethod
    def of(cls, start: Start, source_root: str, selector: Selector, census: Census) -> Self:
        stored = start.previous.options if start.previous else {}
        # Of a name that the last version did not find among fewer samples, nothing is known yet.
        has_same_samples = start.continues_in(_OF_SAMPLES, source_root)
        names = (*_OF_SAMPLES, *_OF_CLASSES) if has_same_samples else _OF_SAMPLES
        proven = SelectionOptions(**{name: stored.get(name) for name in names})
        return cls(start.options, selector, census, proven)

    def keeps_tables(self, stored: Mapping[str, Any]) -> bool:
        """Whether the class tables of a version with these options go on."""
        return all(tuple(stored.get(n, ())) == getattr(self.options, n) for n in _OF_CLASSES)

    def notes_on_scan(self) -> list[str]:
        """Raises `UsageError` for the mistakes that show before anything is decoded."""
        census = self.census
        notes = [*self._check_globs(), *self._check_names(census.classes, is_early=True)]
        if census.left_out and census.example and not census.candidates:
            raise UsageError(
                f"Expected at least one sample, found that all are left out by "
                f"{' and '.join(sorted(census.left_out))}. Choose more."
            )
        for cause, keys in sorted(census.left_out.items()):
            why = f"whose labels {cause} drops" if cause == BY_LABEL else f"by {cause}"
            notes.append(f"Left out {counted(keys.count, 'sample')} {why}: {keys.listed()}.")
        if (limit := self.options.limit) and limit < census.candidates:
            notes.append(
                f"This is only a part of the source: --limit chose {limit:,} of "
                f"{census.candidates:,} samples, by a hash of their keys."
            )
        return notes

    def notes_on(self, contents: Contents[Any], is_complete: bool = True) -> list[str]:
        """Does the same for what decoding shows. A dry run may not have `contents` for all."""
        seen = self.census.classes | contents.former_classes | contents.classes
        notes = list(self._check_names(seen, is_early=False, is_complete=is_complete))
        if is_complete and self.options.split_objects and not contents.tallies[SPLIT]:
            notes.append("--split-objects changed nothing: there is no binary mask or class map.")
        if is_complete and self.options.drop_empty and not contents.tallies[DROPPED]:
            notes.append(
                "--drop-empty dropped nothing. It drops tiles and slices of the train split, and "
                "never a whole image."
            )
        return notes

    def _check_globs(self) -> Iterator[str]:
        for name in ("include", "exclude"):
            unmatched = [g for g in getattr(self.options, name) if g not in self.census.matched]
            proven = set(getattr(self.proven, name))
            if new := [glob for glob in unmatched if glob not in proven]:
                hints = ["A glob with a slash starts from SRC."]
                if example := self.census.example:
                    hints.append("One sample has the key {!r} and the image {!r}.".format(*example))
                if name == "exclude":
                    hints.append("To pass over files that no sample uses, give --allow-unused.")
                raise UsageError(
                    f"{flag(name)}: expected a glob that matches a sample's key, its image or a "
                    f"folder above either, found {listed(map(repr, new))}. {' '.join(hints)}"
                )
            if unmatched:
                yield f"No sample matches {flag(name)} {listed(map(repr, unmatched))} any more."

    def _check_names(
        self, classes: Collection[str], is_early: bool, is_complete: bool = True
    ) -> Iterator[str]:
        """Judges each name once: early if the scan lists all that it could be, and else late."""
        census, renames = self.census, self.selector.classes.renames
        known = {*classes, *census.labels}
        if is_early and census.has_annotations and not classes:
            known.add(DEFAULT_CLASS)
        renamed = {*renames.values(), *(known - renames.keys())} - {""}
        proven = {*self.proven.renames(), *self.proven.keep}
        is_partial = bool(census.left_out) or self.selector.cutoff < 1
        for option, given, names in (("map", renames, known), ("keep", self.options.keep, renamed)):
            missing = [name for name in given if name not in names]
            # A class may be absent from a few samples, but a data set needs one of those it keeps.
            may_lack = is_partial and (option == "map" or len(missing) < len(given))
            for name in missing:
                is_open = census.has_other_classes or name == DEFAULT_CLASS
                if is_early == (census.has_annotations and is_open):
                    continue
                hint = hint_at(name, names)
                if name in proven or not (is_early or (is_complete and not may_lack)):
                    yield f"{flag(option)} names {name!r}, which was found in no sample. {hint}"
                    continue
                holder = "the source" if is_early or not is_partial else "the chosen samples"
                raise UsageError(
                    f"{flag(option)}: expected a class or label of {holder}, found {name!r}. {hint}"
                )
