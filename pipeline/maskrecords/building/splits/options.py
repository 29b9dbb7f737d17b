"""The options that say how samples are divided into splits and folds."""

import math
from typing import Annotated, Any

import pydantic

from maskrecords.options import Options, option
from maskrecords.records.dataset import ALL
from maskrecords.records.paths import SPLIT_NAME
from maskrecords.sources.splits import MOST_FOLDS


def parse_shares(value: Any) -> dict[str, float]:
    """Returns the shares in `"train=0.8,eval=0.2"` or in a mapping."""
    try:
        is_text = isinstance(value, str)
        pairs = [part.split("=") for part in value.split(",")] if is_text else value.items()
        shares = {name.strip(): float(share) for name, share in pairs}
    except (AttributeError, TypeError, ValueError):
        raise ValueError("expected names and shares, such as train=0.8,eval=0.2") from None
    if len(shares) != len(pairs) or ALL in shares or not all(map(SPLIT_NAME.fullmatch, shares)):
        raise ValueError(f"expected distinct names of letters, digits, - and _, other than {ALL!r}")
    if not math.isclose(sum(shares.values()), 1, abs_tol=0.011) or min(shares.values()) < 0:
        raise ValueError("expected shares that are not negative and add up to 1")
    return shares


def _check_folds(folds: int) -> int:
    if folds and not 2 <= folds <= MOST_FOLDS:
        raise ValueError(f"expected 2 to {MOST_FOLDS:,} folds, or 0 for none")
    return folds


class SplitOptions(Options):
    """An update keeps each of these unless it is given. So 0 and False turn one off."""

    splits: Annotated[dict[str, float], pydantic.BeforeValidator(parse_shares)] | None = option(
        None,
        "Divide the samples into these splits. The default is the source's own splits, or else "
        "train=0.8,eval=0.2.",
        "NAME=SHARE,...",
    )
    folds: Annotated[int, pydantic.AfterValidator(_check_folds)] | None = option(
        None, "Divide the samples of train and eval into K even folds for cross-validation.", "K"
    )
    stratify: bool | None = option(
        None, "Give every split and fold its share of each label, or of each object class."
    )
    split_seed: int | None = option(
        None, "Divide the samples in another way. The default is 0.", ge=0
    )
    split_regions: int | None = option(
        None,
        "With --resize tile, cut each image into regions of this side, which share no pixel, and "
        "divide those into splits and folds.",
        "PIXELS",
        ge=0,
    )

    def stored_splits(self) -> dict[str, Any]:
        """Returns these options for a manifest, where one that is turned off is as if not given."""
        return {name: getattr(self, name) or None for name in SplitOptions.model_fields}
