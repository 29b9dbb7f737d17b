"""Whether a model is good enough to push, given its scores and those of the last pushed one."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Protocol

import pydantic

from maskrecords.options import Options, option

EVERY_CLASS = "*"


def _parse_floors(value: Any) -> Any:
    """Takes `0.5`, `"0.5,cell=0.7"` or a mapping."""
    if isinstance(value, int | float):
        return {EVERY_CLASS: value}
    if isinstance(value, Mapping):
        # YAML reads a class called 1 as a number.
        return {str(name): floor for name, floor in value.items()}
    parts = (part.rpartition("=") for part in str(value).split(","))
    return {name.strip() or EVERY_CLASS: floor for name, _, floor in parts}


_Score = Annotated[float, pydantic.Field(ge=0, le=1)]


class BlessingOptions(Options):
    """What a model must reach on the eval split, in its task's main metric, from 0 to 1."""

    min_score: float = option(0.0, "Push no model whose main metric is lower.", ge=0, le=1)
    min_class_score: Annotated[dict[str, _Score], pydantic.BeforeValidator(_parse_floors)] = option(
        {}, "The same for each class: for all, for named ones, or both.", "X,CLASS=X,..."
    )
    max_regression: float = option(
        0.01,
        "Push no model that scores more than this below the last pushed one; 1 for no limit.",
        ge=0,
        le=1,
    )
    max_class_regression: float = option(1.0, "The same for each class.", ge=0, le=1)

    @property
    def compares(self) -> bool:
        """Whether the last pushed model's scores can matter."""
        return min(self.max_regression, self.max_class_regression) < 1


class Scores(Protocol):
    """The part of `maskrecords.evaluate`'s result that a blessing rests on."""

    @property
    def task(self) -> str: ...
    @property
    def main_metric(self) -> str: ...
    @property
    def metrics(self) -> Mapping[str, float]: ...
    @property
    def per_class(self) -> Mapping[str, Mapping[str, float]]: ...


def cannot_compare(cause: str) -> str:
    return (
        f"The last pushed model cannot be compared with this one: {cause.rstrip('.')}. To replace "
        "it all the same, give --max-regression 1 and no --max-class-regression."
    )


def shortfalls(candidate: Scores, options: BlessingOptions) -> Iterator[str]:
    """Yields a sentence for each threshold that a model misses."""
    metric = candidate.main_metric
    if (score := candidate.metrics[metric]) < options.min_score:
        yield f"{metric} is {score:.4f}, below --min-score {options.min_score:g}."
    floors = dict(options.min_class_score)
    default = floors.pop(EVERY_CLASS, 0.0)
    for name in floors.keys() - candidate.per_class.keys():
        yield (
            f"--min-class-score names {name!r}, which has no score on the eval split. The classes "
            f"with one are {', '.join(map(repr, candidate.per_class))}."
        )
    for name, scores in candidate.per_class.items():
        if (score := scores[metric]) < (floor := floors.get(name, default)):
            yield f"{metric} of {name!r} is {score:.4f}, below --min-class-score {floor:g}."


def regressions(candidate: Scores, baseline: Scores, options: BlessingOptions) -> Iterator[str]:
    """Yields a sentence for each score that fell too far from the last pushed model's."""
    if candidate.task != baseline.task:
        yield cannot_compare(f"its task is {baseline.task}, not {candidate.task}")
        return
    metric = candidate.main_metric
    pairs = [(metric, candidate.metrics, baseline.metrics, "--max-regression")]
    pairs += [
        (f"{metric} of {name!r}", scores, baseline.per_class[name], "--max-class-regression")
        for name, scores in candidate.per_class.items()
        if name in baseline.per_class
    ]
    limits = {
        "--max-regression": options.max_regression,
        "--max-class-regression": options.max_class_regression,
    }
    for what, new, old, flag in pairs:
        if new[metric] < old[metric] - limits[flag]:
            yield (
                f"{what} is {new[metric]:.4f}, against {old[metric]:.4f} for the last pushed "
                f"model, and {flag} is {limits[flag]:g}."
            )
