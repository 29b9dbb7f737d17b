"""Notes that count things and name a few, in a form that adds up over the parts of a source."""

import dataclasses
import heapq
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Self

from maskrecords.errors import UsageError
from maskrecords.text import counted, listed

# These stand in a remark's text for what it counts. No path or name holds a NUL.
COUNT, EXAMPLES = "\0count", "\0examples"

_KEPT_EXAMPLES = 5


@dataclasses.dataclass(frozen=True)
class Examples:
    """How many things there are, and the first few in sorted order."""

    count: int = 0
    first: tuple[str, ...] = ()

    @classmethod
    def of(cls, items: Collection[str]) -> Self:
        return cls(len(items), tuple(heapq.nsmallest(_KEPT_EXAMPLES, items)))

    def __bool__(self) -> bool:
        return self.count > 0

    def __add__(self, other: "Examples") -> "Examples":
        first = sorted((*self.first, *other.first))[:_KEPT_EXAMPLES]
        return Examples(self.count + other.count, tuple(first))

    def listed(self, most: int = 3) -> str:
        return listed(self.first[:most], most, self.count)


@dataclasses.dataclass(frozen=True)
class Remark:
    """A note about some `items`, with `COUNT` and `EXAMPLES` in its text.

    Attributes:
        noun: What an item is, for `COUNT`.
        shown: How many items `EXAMPLES` names. If that is 1, it does not say how many others
            there are.
        recurs: An item is something, such as a folder, that several parts may each find.
        if_all: The error to stop with if its items are all of the source's samples.
        conclude: Takes the items of all remarks by their texts, once those are added up. It
            raises, or returns the text to say instead, which may be empty. It must pickle.
    """

    text: str
    items: Collection[str]
    noun: str = ""
    shown: int = 3
    recurs: bool = False
    if_all: str = ""
    conclude: Callable[[Mapping[str, Examples]], str] | None = None

    def without(self, others: Iterable["str | Remark"], keys: Collection[str]) -> "Remark":
        """Leaves out some keys, and the items that a remark with the same text has."""
        same = (one for one in others if isinstance(one, Remark) and one.text == self.text)
        known = {*keys, *(item for one in same for item in one.items)}
        return dataclasses.replace(self, items=[item for item in self.items if item not in known])


class Notes:
    """Plain notes, each kept once, and remarks, of which those with one text are added up."""

    def __init__(self, notes: Iterable[str | Remark] = ()) -> None:
        self._forms: dict[str, Remark | None] = {}
        self._examples: dict[str, Examples] = {}
        for note in notes:
            if isinstance(note, str):
                self._forms.setdefault(note, None)
            elif note.items:
                kept = set(note.items) if note.recurs else set()
                self._add(dataclasses.replace(note, items=kept), Examples.of(note.items))

    def _add(self, form: Remark, examples: Examples) -> None:
        if form.recurs and (known := self._forms.get(form.text)):
            form = dataclasses.replace(form, items={*known.items, *form.items})
        self._forms[form.text] = form
        earlier = self._examples.get(form.text, Examples())
        self._examples[form.text] = Examples.of(form.items) if form.recurs else earlier + examples

    def add(self, other: "Notes") -> None:
        for text, form in other._forms.items():
            if form:
                self._add(form, other._examples[text])
            else:
                self._forms.setdefault(text, None)

    def check(self, samples: int) -> None:
        """Raises if a remark that may hold for only some of the samples holds for all."""
        for text, form in self._forms.items():
            if form and form.if_all and self._examples[text].count == samples:
                raise UsageError(form.if_all.replace(EXAMPLES, self._examples[text].listed()))

    def sentences(self) -> list[str]:
        said = (_filled(form, self._examples) if form else t for t, form in self._forms.items())
        return list(filter(None, said))


def _filled(form: Remark, totals: Mapping[str, Examples]) -> str:
    text, examples = form.conclude(totals) if form.conclude else form.text, totals[form.text]
    named = examples.first[0] if form.shown == 1 else examples.listed(form.shown)
    return text.replace(COUNT, counted(examples.count, form.noun)).replace(EXAMPLES, named)
