"""`maskrecords evaluate`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result, version_option
from maskrecords.cli.tables import aligned, with_table
from maskrecords.evaluation.options import PredictionOptions
from maskrecords.text import counted

if TYPE_CHECKING:
    from maskrecords.scoring.results import Comparison, Evaluation

_SHOWN_CLASSES = 20
_SHOWN_CONFUSION = 8
_SHOWN_SAMPLES = 5
_UNITS = {"segment": "pixels", "classify": "images"}

known_classes_option = click.option(
    "--known-classes/--no-known-classes",
    default=None,
    help="In a merged data set, it is no error to predict a class that a part never labelled.",
)


@click.command()
@click.argument("model", metavar="MODEL|PREDICTIONS")
@click.argument("out")
@click.option("--against", metavar="MODEL|PREDICTIONS", help="Compare with this, sample by sample.")
@click.option("--against-values", metavar="READING", help="Its --values, if they are others.")
@flags_of(PredictionOptions)
@choice_flags("The splits to score.  [default: eval]")
@known_classes_option
@version_option
@output_options
def command(model: str, out: str, as_json: bool, **options: Any) -> None:
    """Score a model, or its predictions, on the data set in OUT.

    PREDICTIONS is a folder with a label image for each sample, or a COCO results file. A model is
    scored with the keys, classes and fold that it was trained with, unless you give others.

    \b
    Examples:
      maskrecords evaluate model/ records/ --report errors/
      maskrecords evaluate results.json records/ --split test
      maskrecords evaluate new/ records/ --against old/
    """
    from maskrecords.evaluation.evaluating import evaluate

    load_tensorflow_for([model, *filter(None, [options["against"]])])
    choice = pop_choice(out, options["version"], options)
    result = evaluate(model, out, **choice, **given(options))
    lines = [*_summary(result, out), *written(options)]
    print_result(lines, with_table(result, result.table), as_json)


def load_tensorflow_for(sources: Sequence[str]) -> None:
    from maskrecords.evaluation.predictors.opening import model_folder_of

    if any(map(model_folder_of, sources)):
        with loading_tensorflow():
            import maskrecords.serving.exported  # noqa: F401


def written(options: dict[str, Any]) -> Iterator[str]:
    if options["csv"]:
        yield f"Wrote {options['csv']}"
    if options["report"]:
        yield f"Wrote {options['report'].rstrip('/')}/index.html"


def _summary(result: "Evaluation", out: str) -> Iterator[str]:
    fold = "" if result.fold is None else f", fold {result.fold}"
    yield (
        f"Scored {counted(result.samples, 'sample')} of {out} ({result.split}{fold}, version "
        f"{result.version}) for the task {result.task}, at {result.scored_at}"
    )
    rivals = [result, *([result.against.other] if result.against else [])]
    metrics = sorted(result.metrics, key=lambda name: name != result.judged_by)
    rows: list[list[Any]] = [[name, *(one.metrics[name] for one in rivals)] for name in metrics]
    yield from aligned([["", "this", "against"], *rows] if result.against else rows)
    if result.judged_by == "mean_iou":
        yield "iou, dice, precision and recall take all classes as one foreground."
    yield f"A constant answer has {result.judged_by} {result.constant_score:.3f}."

    main, classes = result.main_metric, result.per_class
    worst = sorted(classes, key=lambda name: classes[name][main])[:_SHOWN_CLASSES]
    yield f"\nClasses, the worst first{_of_all(len(worst), len(classes))}"
    heading = list(classes[worst[0]]) if worst else []
    yield from aligned([["", *heading], *([name, *classes[name].values()] for name in worst)])
    yield from _confusion(result)
    yield from _comparison(result, result.against) if result.against else _worst_samples(result)


def _of_all(shown: int, count: int) -> str:
    return f" ({shown} of {count:,}; --json has all)" if shown < count else ""


def _confusion(result: "Evaluation") -> Iterator[str]:
    unit, counts = _UNITS.get(result.task, "objects"), result.confusion
    names = list(dict.fromkeys([*counts, *(name for row in counts.values() for name in row)]))
    if len(names) <= _SHOWN_CONFUSION:
        yield f"\nConfusion of {unit}, with a row for each true class"
        rows = ([true, *(counts.get(true, {}).get(name, 0) for name in names)] for true in names)
        yield from aligned([["", *names], *rows])
        return
    pairs = [(true, name, n) for true in counts for name, n in counts[true].items() if name != true]
    pairs.sort(key=lambda pair: -pair[2])
    shown = pairs[:_SHOWN_CONFUSION]
    yield f"\nThe commonest confusions{_of_all(len(shown), len(pairs))}"
    yield from aligned([["true", "predicted", unit], *shown])


def _worst_samples(result: "Evaluation") -> Iterator[str]:
    yield "\nThe worst samples"
    worst = result.table.nsmallest(_SHOWN_SAMPLES, "score")
    yield from aligned([["score", "key"], *worst[["score", "key"]].itertuples(index=False)])


def _comparison(result: "Evaluation", against: "Comparison") -> Iterator[str]:
    equal = result.samples - against.better - against.worse
    yield (
        f"\nAgainst {against.other.name}, it is better on {counted(against.better, 'sample')}, "
        f"worse on {against.worse:,} and equal on {equal:,} (sign test: p={against.p_value:.2g})."
    )
    columns = ["difference", "score", "against", "key"]
    table = result.table[columns].sort_values("difference", kind="stable")
    losses, gains = table[table["difference"] < 0], table[table["difference"] > 0]
    shown = (losses.head(_SHOWN_SAMPLES), gains.tail(_SHOWN_SAMPLES))
    if rows := [row for part in shown for row in part.itertuples(index=False)]:
        yield from aligned([columns, *rows])
