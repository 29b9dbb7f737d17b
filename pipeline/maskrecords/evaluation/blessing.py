"""Decides whether a model is good enough to replace the last one that was pushed to serving."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import pydantic

from maskrecords import storage
from maskrecords.errors import MaskRecordsError, UsageError
from maskrecords.evaluation.options import EvaluateOptions, ScoringOptions
from maskrecords.options import option
from maskrecords.scoring.metrics import METRICS, Metric, of_one_class
from maskrecords.serving.description import read_description
from maskrecords.serving.tasks import TaskName
from maskrecords.text import listed

if TYPE_CHECKING:
    from maskrecords.scoring.results import Evaluation, Review

_EVERY_CLASS = "*"
_NO_COMPARISON = (
    "give --max-regression 1 --max-class-regression 1 for one run. That skips the comparison, so "
    "set --min-score too"
)


def _parse_floors(value: Any) -> Any:
    """Returns the lowest allowed score by class, from `0.5`, `"0.5,cell=0.7"` or a mapping."""
    if isinstance(value, int | float):
        return {_EVERY_CLASS: value}
    if isinstance(value, Mapping):
        # YAML reads a class called 1 as a number.
        return {str(name): floor for name, floor in value.items()}
    parts = (part.rpartition("=") for part in str(value).split(","))
    return {name.strip() or _EVERY_CLASS: floor for name, _, floor in parts}


_Score = Annotated[float, pydantic.Field(ge=0, le=1)]


class BlessingOptions(ScoringOptions):
    """The scores that a model must reach on the eval split, each from 0 to 1."""

    metric: Metric | None = option(
        None,
        "The metric that the thresholds apply to. The default is iou for one class and mean_iou "
        "for more, mask_ap, box_map, or balanced_accuracy.",
    )
    min_score: float = option(0.0, "Do not push a model that scores below this.", ge=0, le=1)
    min_class_score: Annotated[dict[str, _Score], pydantic.BeforeValidator(_parse_floors)] = option(
        {}, "The lowest score for every class, for named classes, or both.", "X,CLASS=X,..."
    )
    max_regression: float = option(
        0.01,
        "Do not push a model that scores more than this below the last pushed one. With 1 and no "
        "--max-class-regression, the two are not compared.",
        ge=0,
        le=1,
    )
    max_class_regression: float = option(1.0, "The same limit for each class's score.", ge=0, le=1)
    allow_constant: bool = option(
        False, "Push even a model that does no better than a constant answer, as for a trial run."
    )

    def check_task(self, task: TaskName) -> None:
        """Raises `UsageError` if the task has no such metric, which is known before training."""
        if self.metric and self.metric not in METRICS[task]:
            raise UsageError(
                f"--metric: expected one of {', '.join(METRICS[task])} for --task {task}, found "
                f"{self.metric}."
            )

    @property
    def compares(self) -> bool:
        """Whether the last pushed model's scores can matter."""
        return min(self.max_regression, self.max_class_regression) < 1


@dataclasses.dataclass(frozen=True)
class Verdict:
    """Whether a candidate model is to be pushed, with a sentence for each reason not to.

    `baseline_model` is the folder of the last pushed model, if there is one. `baseline` holds its
    scores on the same data, if the two were compared. The thresholds applied to `metric`.
    """

    blessed: bool
    reasons: list[str]
    candidate: "Evaluation"
    baseline: "Evaluation | None"
    baseline_model: str | None
    metric: str
    comparison_failed: bool = False


def judge(
    model: str,
    last_pushed: str | None,
    out: str,
    options: BlessingOptions,
    page: str | None = None,
    subject: str = "",
) -> Verdict:
    """Scores a model and the last pushed one on a data set's eval split, each as it is served.

    Both are scored on the keys, classes and fold that the new model was trained with, and only on
    the classes that those samples have. `page` is a folder for the verdict and the pictures of the
    samples. Its title calls the data `subject`.
    """
    from maskrecords.evaluation import evaluating, publishing, succession

    settings = EvaluateOptions(report=page, **dict(ScoringOptions.taken_from(dict(options))))
    is_pushed = bool(last_pushed and is_same_model(last_pushed, model))
    with contextlib.ExitStack() as stack:
        score = functools.partial(
            evaluating.scoring, out=out, settings=settings, labelled_only=True
        )
        compared, failure, lost = None, None, []
        if last_pushed and options.compares and not is_pushed:
            try:
                new, old = read_description(model), read_description(last_pushed)
                succession.check_comparable(new, old)
                lost = succession.lost_classes(new, old, out)
                compared = stack.enter_context(score([model, last_pushed]))
            except MaskRecordsError as error:
                failure = _cannot_compare(str(error))
        result, review = compared or stack.enter_context(score([model]))
        verdict = _decide(result, options, last_pushed, is_pushed, failure, lost)
        publishing.publish(_with_verdict(review, verdict, subject), settings)
    return verdict


def _decide(
    result: "Evaluation",
    options: BlessingOptions,
    last_pushed: str | None,
    is_pushed: bool,
    failure: str | None,
    lost: list[str],
) -> Verdict:
    candidate = dataclasses.replace(result, against=None)
    baseline = result.against.other if result.against else None
    metric = options.metric or candidate.judged_by
    if metric not in candidate.metrics:
        raise UsageError(
            f"--metric: expected one of {', '.join(candidate.metrics)} for this model and data, "
            f"found {metric}."
        )
    reasons = list(shortfalls(candidate, options))
    if is_pushed:
        reasons.append(f"This very model was pushed before, and stays the newest: {last_pushed}")
    if failure:
        reasons.append(failure)
    if lost:
        reasons.append(
            f"The last pushed model learned {listed(map(repr, lost))}, which this training's keys, "
            "keep or map leave out. Mend that option, or to replace the model all the same, "
            f"{_NO_COMPARISON}."
        )
    if baseline:
        reasons += regressions(candidate, baseline, options)
    return Verdict(not reasons, reasons, candidate, baseline, last_pushed, metric, bool(failure))


def _with_verdict(review: "Review", verdict: Verdict, subject: str) -> "Review":
    """Says on the page which model is which, and what became of the new one."""
    roles = zip(("The new model", "The last pushed model"), review.names, strict=False)
    outcome = [f"Not pushed: {reason}" for reason in verdict.reasons]
    return dataclasses.replace(
        review,
        names=tuple(f"{role}: {folder}" for role, folder in roles),
        notes=(*(outcome or ["The new model is good enough to be pushed."]), *review.notes),
        subject=subject,
    )


def is_same_model(first: str, second: str) -> bool:
    """Compares two SavedModels by their graphs, and by the index of their weights' checksums."""
    for path in ("saved_model.pb", "variables/variables.index"):
        checksum = storage.sha256_of(storage.join(first, path))
        if checksum is None or checksum != storage.sha256_of(storage.join(second, path)):
            return False
    return True


def _cannot_compare(cause: str) -> str:
    return (
        f"The last pushed model cannot be compared with this one: {cause.rstrip('.')}. To replace "
        f"it all the same, {_NO_COMPARISON}."
    )


def shortfalls(candidate: "Evaluation", options: BlessingOptions) -> Iterator[str]:
    """Yields a sentence for each threshold that a model misses."""
    # Whatever metric is named, this asks the one that suits: a constant answer has full recall.
    suited, constant = candidate.judged_by, candidate.constant_score
    if (score := candidate.metrics[suited]) <= constant and not options.allow_constant:
        yield (
            f"{suited} is {score:.4f}, which is no better than the {constant:.4f} of a constant "
            "answer. Train for longer, or give --allow-constant."
        )
    metric = options.metric or suited
    if (score := candidate.metrics[metric]) < options.min_score:
        yield f"{metric} is {score:.4f}, below --min-score {options.min_score:g}."
    metric = of_one_class(metric)
    floors = dict(options.min_class_score)
    default = floors.pop(_EVERY_CLASS, 0.0)
    for name in floors.keys() - candidate.per_class.keys():
        yield (
            f"--min-class-score names {name!r}, which has no score on the eval split. The classes "
            f"with one are {', '.join(map(repr, candidate.per_class))}."
        )
    for name, scores in candidate.per_class.items():
        if (score := scores[metric]) < (floor := floors.get(name, default)):
            yield f"{metric} of {name!r} is {score:.4f}, below --min-class-score {floor:g}."


def regressions(
    candidate: "Evaluation", baseline: "Evaluation", options: BlessingOptions
) -> Iterator[str]:
    """Yields a sentence for each score that fell too far from the last pushed model's."""
    metric = options.metric or candidate.judged_by
    each, before = of_one_class(metric), baseline.per_class
    pairs = [(metric, candidate.metrics[metric], baseline.metrics[metric], "max_regression")]
    pairs += [
        (f"{each} of {name!r}", scores[each], before[name][each], "max_class_regression")
        for name, scores in candidate.per_class.items()
        if name in before
    ]
    unfair = (
        f" But that model was trained on {baseline.trained_on} of these samples, so its score is "
        f"too high. To replace it all the same, {_NO_COMPARISON}."
    )
    for subject, new, old, option_name in pairs:
        limit = getattr(options, option_name)
        if new < old - limit:
            yield (
                f"{subject} is {new:.4f}, against {old:.4f} for the last pushed "
                f"model, and {options.spell(option_name)} is {limit:g}."
                f"{unfair if baseline.trained_on else ''}"
            )
