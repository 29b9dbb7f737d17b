"""The options that choose among a source's samples and classes."""

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import pydantic

from maskrecords import storage
from maskrecords.options import Options, option
from maskrecords.sources.globs import from_folder


def _as_texts(given: Any) -> tuple[str, ...]:
    """Takes one value or several. An empty one stands for none, and so lifts a kept option."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = () if given is None else [given]
    texts = [*map(str, given)]
    return tuple(dict.fromkeys(filter(None, sorted(texts) if isinstance(given, set) else texts)))


def _as_renames(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        if any("=" in str(new) for new in given.values()):
            raise ValueError("expected new names without =")
        given = [f"{old}={'' if new is None else new}" for old, new in given.items()]
    texts = _as_texts(given)
    olds = [text.rpartition("=")[0] for text in texts]
    if not all(olds):
        raise ValueError("expected OLD=NEW, or OLD= to drop a class")
    if len(set(olds)) < len(olds):
        raise ValueError("expected one new name for each class")
    return texts


Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_texts)]
Renames = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_renames)]


class SelectionOptions(Options):
    """Which samples and classes of a source to build."""

    include: Names = option(
        (),
        "Build only the samples whose key, image or folder matches. May be repeated.",
        "GLOB",
    )
    exclude: Names = option(
        (),
        "Leave out the samples whose key, image or folder matches, with their labels. May be "
        "repeated.",
        "GLOB",
    )
    limit: int | None = option(
        None, "Build only this many samples, chosen by a hash of their keys.", ge=1
    )
    map: Renames = option(
        (),
        "Rename a class or a label. Those with one new name are merged, and OLD= drops one. May "
        "be repeated.",
        "OLD=NEW",
    )
    keep: Names = option(
        (),
        "Keep only this class or label, by its name after --map. May be repeated.",
        "CLASS",
    )
    split_objects: bool | None = option(
        None, "Make each connected area of a binary mask or a class map an instance of its own."
    )

    @pydantic.model_validator(mode="after")
    def _check_kept(self) -> Self:
        renames = self.renames()
        for name in self.keep:
            if name in renames and name not in renames.values():
                fix = f"Keep {renames[name]!r}" if renames[name] else "Leave it out of one of them"
                raise ValueError(
                    f"--keep: expected a name that a class has after --map, found {name!r}, which "
                    f"--map {'renames' if renames[name] else 'drops'}. {fix}."
                )
        return self

    def renames(self) -> dict[str, str]:
        """Returns the new name of each class in `--map`, which is empty for one that is dropped."""
        return dict(text.rpartition("=")[::2] for text in self.map)

    def selects(self) -> bool:
        return any(getattr(self, name) for name in SelectionOptions.model_fields)

    def for_source(self, src: Any) -> Self:
        """Rewrites the globs that lead into the source from elsewhere, as a shell completes them.

        They then mean the same on every worker, and after the source has moved.
        """
        if not isinstance(src, str | os.PathLike):
            return self
        rewritten = functools.partial(from_folder, storage.locate(src))
        given = {"include": self.include, "exclude": self.exclude}
        update = {name: _as_texts(map(rewritten, globs)) for name, globs in given.items() if globs}
        return self.model_copy(update=update)
