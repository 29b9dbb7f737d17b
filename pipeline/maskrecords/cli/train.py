"""`maskrecords train`."""

from typing import Any

import click

from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import loading_tensorflow, output_options, print_result, version_option
from maskrecords.training.options import TrainOptions

_SHOWN_CLASSES = 20


@click.command()
@click.argument("out")
@click.argument("model_dir", metavar="MODEL")
@flags_of(TrainOptions)
@version_option
@output_options
def command(out: str, model_dir: str, as_json: bool, **options: Any) -> None:
    """Train on the data set in OUT, and export a SavedModel to MODEL.

    The model takes images of any size, and is scored on the eval split.

    \b
    Examples:
      maskrecords train records/ model/ --size 128
      maskrecords train records/ model/ --task instances --augment flip,turn --resume
    """
    from maskrecords.training.planning import plan_training

    plan = plan_training(out, model_dir, **given(options))
    with loading_tensorflow():
        from maskrecords.training.driver import run

    result = run(plan)
    main = result.main_metric
    by_class = sorted((scores[main], name) for name, scores in result.per_class.items())
    lines = [
        f"Exported {model_dir}, trained on version {result.version} of {out}",
        *(f"  eval {name}: {value:.3f}" for name, value in result.metrics.items()),
        *(f"  eval {main} of {name}: {value:.3f}" for value, name in by_class[:_SHOWN_CLASSES]),
    ]
    if len(by_class) > _SHOWN_CLASSES:
        lines.append(
            f"  {len(by_class) - _SHOWN_CLASSES:,} more with higher scores, listed by --json"
        )
    print_result(lines, result, as_json)
