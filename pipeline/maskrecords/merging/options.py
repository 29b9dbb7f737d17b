"""The options of a merge."""

from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from maskrecords.options import Options, as_names, option

KEPT_OPTIONS = ("map", "absent", "preprocessing_fn")
NO_FUNCTION = "none"


def _as_texts(given: Any) -> Any:
    """Takes one value or several. An empty one stands for none, and so lifts a kept option."""
    if isinstance(given, Mapping):
        if any("=" in str(new) for new in given.values()):
            raise ValueError("expected new names without =")
        return tuple(f"{old}={new or ''}" for old, new in given.items())
    is_several = isinstance(given, list | tuple | set)
    return tuple(filter(None, map(str, given if is_several else [given])))


_Texts = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_texts)]


class MergeOptions(Options):
    """All the options of `maskrecords merge`."""

    names: Annotated[tuple[str, ...], pydantic.BeforeValidator(as_names)] = option(
        (),
        "A name for each DATASET, which its keys will begin with. The default is its folder's.",
        "NAME,...",
    )
    map: _Texts = option(
        (),
        "Rename a class or label in all parts, or in one. May be repeated.",
        "[PART:]OLD=NEW",
    )
    absent: _Texts = option(
        (),
        "Say that the parts which do not label a class, or one of them, truly show none of it. "
        "`*` stands for every class. May be repeated.",
        "[PART:]CLASS",
    )
    preprocessing_fn: Any = option(
        None,
        f"Your own tf.Transform function, or `{NO_FUNCTION}`. The default is that of the parts.",
        "MODULE:FUNCTION",
        path="reference",
    )
    max_removed: float = option(
        0.4,
        "Publish nothing if a larger share of the last version's samples would be gone.",
        "SHARE",
        ge=0,
        le=1,
    )
    reset: bool = option(False, "Keep none of the last version's names, options and class ids.")
    workers: int = option(
        4, "How many shards are copied at once. With 0, no helper process is started.", ge=0
    )
