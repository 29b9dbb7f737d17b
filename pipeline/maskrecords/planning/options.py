"""The arguments of `input_fn` and `ArrayDataset`, checked before any file is read."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from maskrecords.errors import UsageError
from maskrecords.options import KeywordOptions, PathText, as_names
from maskrecords.planning.augment import Augment, Positive
from maskrecords.records.choosing.choice import ALL
from maskrecords.samples.geometry import ShapeOptions, Size
from maskrecords.samples.normalization import NormalizationText

EPOCHS = 2**40
"""Epochs are numbered below this."""

_Count = pydantic.PositiveInt


def _as_names(targets: Any) -> Any:
    return (targets,) if isinstance(targets, str) else targets


def _as_text(split: Any) -> str:
    return ALL if split is None else ",".join(as_names(split))


def _as_lists(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


class ShapeKeywords(KeywordOptions, ShapeOptions):
    """The shape that images are given while they are read."""


class InputOptions(ShapeKeywords):
    """See `input_fn`. The defaults are for `ArrayDataset`, which makes no batches."""

    split: Annotated[str, pydantic.BeforeValidator(_as_text)]
    batch_size: _Count = 1
    targets: Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_names)]
    batching: Literal["fixed", "bucket", "ragged"] = "ragged"
    buckets: _Count | Annotated[tuple[Size, ...], pydantic.Field(min_length=1)] | None = None
    normalize: NormalizationText
    training: bool
    augment: Augment
    seed: Annotated[int, pydantic.Field(ge=-(2**63), lt=2**63)]
    skip: Annotated[int, pydantic.Field(ge=0, lt=2**40)] = 0
    sampling: Any = None
    epoch: Annotated[int, pydantic.Field(ge=0, lt=EPOCHS)] | Literal["new"] | None = None
    as_supervised: bool = False
    class_weights: bool
    max_instances: _Count | None
    mini_mask_size: Size
    grid_size: Size
    anchors: Annotated[
        _Count | Annotated[tuple[tuple[Positive, Positive], ...], pydantic.Field(min_length=1)],
        pydantic.BeforeValidator(_as_lists),
    ]
    sparse_grid: bool = False
    window: _Count | None
    shift: _Count | None
    version: int | None
    transform: PathText | None = None
    device: str | None = None

    def __init__(self, *, augment: Any, **values: Any) -> None:
        try:
            augment = Augment.parse(augment)
        except UsageError as error:
            raise UsageError(f"augment: {error}") from None
        if isinstance(values.get("epoch"), bool):
            raise UsageError(f'epoch: expected a number or "new", found {values["epoch"]}.')
        super().__init__(**{**values, "augment": augment})

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.buckets and self.batching != "bucket":
            raise ValueError('buckets applies to batching="bucket". Add that, or leave it out.')
        if self.shift and not self.window:
            raise ValueError("shift is the step between windows. Add window=, or leave it out.")
        if self.as_supervised and not set(self.targets) - {"weights"}:
            raise ValueError('as_supervised needs something to learn, such as targets="semantic".')
        for name in ("sampling", "epoch"):
            if getattr(self, name) is not None and not self.training:
                raise ValueError(f"{name} applies to training=True. Add that, or leave it out.")
        if self.skip and self.epoch == "new":
            raise ValueError('skip resumes one epoch. Give its number, in place of epoch="new".')
        if self.augment.paste and self.window:
            raise ValueError("augment: paste would break up a window's sequence. Leave one out.")
        return self

    @property
    def frames(self) -> int:
        """The number of samples in one entry of a batch."""
        return self.window or 1
