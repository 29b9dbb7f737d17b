"""The options of `check`."""

from typing import Annotated, Any, Literal

import pydantic

from maskrecords.checks.findings import KINDS
from maskrecords.options import Options, as_names, option

_KIND_NAMES = tuple(kind.name for kind in KINDS)


def _as_kinds(given: Any) -> Any:
    kinds = as_names(given)
    if not set(kinds) <= set(_KIND_NAMES):
        raise ValueError(f"expected some of {', '.join(_KIND_NAMES)}")
    return kinds


class FindingOptions(Options):
    """Which faults to look for, and how many images to decode for that."""

    skip: Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_kinds)] = option(
        (), f"Do not look for this: {', '.join(_KIND_NAMES)}. May be repeated.", "KIND"
    )
    max_decoded: int = option(
        2000, "Decode at most this many images to confirm near copies or inverted masks.", ge=0
    )


class CheckOptions(FindingOptions):
    """The options of `maskrecords check`."""

    fail_on: Literal["warning", "error", "never"] = option(
        "warning", "Exit with 1 on findings of this severity or worse."
    )
