"""`maskrecords train`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result, version_option
from maskrecords.serving.tasks import TASKS
from maskrecords.training.options import TrainOptions

if TYPE_CHECKING:
    from maskrecords.training.driver import TrainResult

_SHOWN_CLASSES = 5


@click.command()
@click.argument("out")
@click.argument("model_dir", metavar="MODEL")
@flags_of(TrainOptions)
@choice_flags("The splits to train on.  [default: train]", sampling=True)
@click.option(
    "--known-classes",
    is_flag=True,
    help="In a merged data set, leave the classes that a part never labelled out of its loss.",
)
@version_option
@output_options
def command(out: str, model_dir: str, as_json: bool, **options: Any) -> None:
    """Train on the data set in OUT, and export a SavedModel to MODEL.

    The model takes images of any size, and is scored on the eval split.

    \b
    Examples:
      maskrecords train records/ model/ --size 128
      maskrecords train records/ model/ --task instances --augment flip,turn --resume
      maskrecords train records/ model/ --backbone timm/resnet18.a1_in1k --steps 1000
      maskrecords train records/ model/ --fold 0 --map car=vehicle --map bus=vehicle
    """
    from maskrecords.training.planning import plan_training

    choice = pop_choice(out, options["version"], options)
    plan = plan_training(out, model_dir, **choice, **given(options))
    with loading_tensorflow():
        from maskrecords.training.driver import run

    result = run(plan)
    lines = [f"Exported {model_dir}, trained on version {result.version} of {out}"]
    if result.judged_by:
        lines += _scores(result, result.judged_by, TASKS[plan.options.task].headline)
        evaluate = shlex.join(["maskrecords", "evaluate", model_dir, out])
        lines.append(f"For all metrics and the worst samples, run: {evaluate}")
    print_result(lines, result, as_json)


def _scores(result: "TrainResult", first: str, others: tuple[str, ...]) -> Iterator[str]:
    for name in dict.fromkeys([first, *others]):
        if name in result.metrics:
            yield f"  eval {name}: {result.metrics[name]:.3f}"
    main = result.main_metric
    by_class = sorted((scores[main], name) for name, scores in result.per_class.items())
    for value, name in by_class[:_SHOWN_CLASSES]:
        yield f"  eval {main} of {name}: {value:.3f}"
    if len(by_class) > _SHOWN_CLASSES:
        yield f"  {len(by_class) - _SHOWN_CLASSES:,} more with higher scores, listed by --json"
