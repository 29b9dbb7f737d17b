"""The choices that hold for a whole source, each with the ground that it was made on."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, TypeVar

from maskrecords.errors import UsageError
from maskrecords.options import flag
from maskrecords.sources.options import SourceOptions

_Value = TypeVar("_Value")

Ground = Literal["option", "last version", "declared", "evidence"]
"""What a decision rests on. An earlier ground beats a later one."""


@dataclasses.dataclass(frozen=True)
class Decision:
    """A value for an option, with what was seen in the source if that is its ground."""

    option: str
    value: str | int
    ground: Ground
    seen: str = ""


@dataclasses.dataclass(frozen=True)
class Evidence(Generic[_Value]):
    """What a look at the source showed about one option.

    Attributes:
        seen: What was found, as a clause that names a file.
        readings: Each value that the files allow, with the case in which it is the right one.
        declared: The value that the source states, if it states one.
    """

    seen: str
    readings: Mapping[_Value, str]
    declared: _Value | None = None


class Decisions:
    """Makes each decision by the same rule, and keeps those that it made."""

    def __init__(self, options: SourceOptions, last: Mapping[str, Any]) -> None:
        self.made: dict[str, Decision] = {}
        self._options = options
        self._last = last

    def decide(self, option: str, look: Callable[[], Evidence[_Value]]) -> _Value:
        """Returns an option's value, or raises `UsageError` if nothing singles one out."""
        if (given := getattr(self._options, option)) is not None:
            return self.record(option, given, "option")
        evidence = look()
        if (last := self._last.get(option)) in evidence.readings:
            return self.record(option, last, "last version")
        if evidence.declared is not None:
            return self.record(option, evidence.declared, "declared", evidence.seen)
        if len(evidence.readings) == 1:
            return self.record(option, next(iter(evidence.readings)), "evidence", evidence.seen)
        choices = {f"{flag(option)} {value}": case for value, case in evidence.readings.items()}
        raise undecided(evidence.seen, choices)

    def record(self, option: str, value: Any, ground: Ground, seen: str = "") -> Any:
        self.made[option] = Decision(option, value, ground, seen)
        return value


def undecided(seen: str, choices: Mapping[str, str]) -> UsageError:
    """Returns the error that shows the readings of a source, and the flags for each."""
    lines = "".join(f"\n  {flags}: {case}" for flags, case in choices.items())
    return UsageError(f"Expected one way to read the source, found that {seen}. Choose:{lines}")
