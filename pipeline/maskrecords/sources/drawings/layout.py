"""What the layouts of drawn shapes share: their classes, their tags and their unread fields."""

import collections
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from maskrecords.errors import DataError, UsageError
from maskrecords.samples.sample import DEFAULT_CLASS
from maskrecords.sources import names
from maskrecords.sources.decisions import Evidence
from maskrecords.sources.drawings.drawing import Drawing
from maskrecords.sources.drawings.figures import Mark
from maskrecords.sources.layout import Layout, SourceClass
from maskrecords.sources.parts.naming import BY_STEM, Naming
from maskrecords.sources.remarks import COUNT, EXAMPLES, Remark
from maskrecords.sources.texts import heading
from maskrecords.text import listed

_NO_FIELD = "none"
_CLASS_FIELD = re.compile(r"(class|classification|label|category)(e?s|name)?")
_NO_AREAS = "expected shapes that have an area, or tags"


class Overview(NamedTuple):
    """What a scan keeps of a drawing: each distinct kind of shape in it, without geometry."""

    shapes: frozenset[tuple[str, tuple[tuple[str, str], ...]]]
    marks: frozenset[str]
    tags: tuple[str, ...]
    unread: frozenset[str]
    metadata: Mapping[str, Any] | None

    @classmethod
    def of(cls, drawing: Drawing, fills_lines: bool) -> "Overview":
        shapes = {(s.label, s.fields) for s in drawing.shapes if s.has_area(fills_lines)}
        marks = {s.figure.kind for s in drawing.shapes if isinstance(s.figure, Mark)}
        tags = tuple(dict.fromkeys(drawing.tags))
        return cls(frozenset(shapes), frozenset(marks), tags, drawing.unread, drawing.metadata)

    @property
    def label(self) -> str | None:
        found = [tag for tag in self.tags if tag.lower() not in names.SPLIT_WORDS]
        return found[0] if len(found) == 1 else None

    @property
    def split(self) -> str | None:
        found = {names.SPLIT_WORDS.get(tag.lower()) for tag in self.tags} - {None}
        return found.pop() if len(found) == 1 else None


def tag_fields(tags: Collection[str], known: Iterable[str] = ()) -> dict[str, bool]:
    """Returns an image's tags as metadata, in which the other `known` ones are false."""
    return {tag: tag in tags for tag in (*known, *tags) if tag.lower() not in names.SPLIT_WORDS}


class DrawnLayout(Layout):
    """A layout whose labels are drawings.

    Attributes:
        tool: The name of the tool or format, for messages.
        takes_only_field: If the shapes have just one attribute, that is their class.
        keeps_tags: An image's tags are among its metadata.
    """

    tool: ClassVar[str]
    takes_only_field: ClassVar[bool] = True
    keeps_tags: ClassVar[bool] = False
    has_other_classes = False
    spells_classes = True
    naming: Naming | None = BY_STEM
    _declared: Sequence[str] = ()

    @property
    def fills_lines(self) -> bool:
        return self.source.options.lines == "fill"

    def class_order(self, name: str) -> tuple[int, str]:
        return self._declared.index(name) if name in self._declared else len(self._declared), name

    def settle_classes(self, found: dict[str, Overview], declared: Iterable[str] = ()) -> str:
        """Declares the classes and labels of the drawings, which are given by their samples' keys.

        Returns the field that gives the shapes their classes, if one does.
        """
        overviews = found.values()
        shapes = {shape for one in overviews for shape in one.shapes}
        self._check_for_areas(overviews)
        values = collections.defaultdict(set)
        for name, value in (field for _, fields in shapes for field in fields):
            values[name].add(value)
        field = self._choose_field(values) if values or self.source.options.class_field else ""

        def classes_in(overview: Overview) -> set[str]:
            return {dict(rest).get(field, "") if field else own for own, rest in overview.shapes}

        seen = set().union(*map(classes_in, overviews))
        self._declared = list(dict.fromkeys(declared))
        known = {name or DEFAULT_CLASS for name in (*self._declared, *seen)}
        self.classes = [SourceClass(name) for name in sorted(known, key=self.class_order)]
        self.labels = [SourceClass(n) for n in sorted({o.label for o in overviews if o.label})]
        unread = self.unread_fields[f"{self.tool}'s files"]
        unread.update(*(one.unread for one in overviews), values.keys() - {field})
        text = f"Several tags are set in {COUNT}, so they are only metadata there: {EXAMPLES}."
        several = [key for key, one in found.items() if len(one.tags) > 1 + bool(one.split)]
        if self.keeps_tags:
            self.notes.append(Remark(text, several, "sample"))
        elif several:
            unread.add("tags where an image has several")
        if seen - {""}:
            text = (
                f"Shapes without a class are stored as {DEFAULT_CLASS!r} in {COUNT}: {EXAMPLES}. "
                f"--ignore {DEFAULT_CLASS} or --background {DEFAULT_CLASS} leaves them out."
            )
            keys = [key for key, one in found.items() if "" in classes_in(one)]
            self.notes.append(Remark(text, keys, "sample"))
        return field

    def _check_for_areas(self, overviews: Collection[Overview]) -> None:
        marks = sorted({kind for one in overviews for kind in one.marks})
        if marks and not any(one.shapes or one.label for one in overviews):
            fix = "If the lines are outlines, give --lines fill." if "lines" in marks else ""
            raise DataError(
                f"{self.source.root}: {_NO_AREAS}, in {self.tool}'s files, found only "
                f"{listed(marks)}. {fix or 'To read the images alone, give --layout images.'}"
            )

    def _choose_field(self, values: dict[str, set[str]]) -> str:
        given, fields = self.source.options.class_field, sorted(values)
        if given not in (None, _NO_FIELD, *fields):
            raise UsageError(
                f"--class-field: expected {listed([*fields, _NO_FIELD], 12)}, found {given!r}, "
                "which no shape has."
            )
        readings = {
            name: f"the classes are {listed(sorted(values[name]), 4)}" for name in fields
        } | {_NO_FIELD: "all shapes are of one class"}
        named = [name for name in fields if _CLASS_FIELD.fullmatch(heading(name))]
        named = named or (fields if self.takes_only_field else [])
        seen = f"the shapes have the attributes {listed(fields, 12)}"
        declared = named[0] if len(named) == 1 else None
        field = self.decisions.decide("class_field", lambda: Evidence(seen, readings, declared))
        return "" if field == _NO_FIELD else field
