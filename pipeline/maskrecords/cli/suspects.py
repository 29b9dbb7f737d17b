"""`maskrecords suspects`."""

from typing import Any

import click

from maskrecords.cli.choosing.flags import choice_flags, pop_choice
from maskrecords.cli.evaluate import known_classes_option, load_tensorflow_for, written
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import output_options, print_result, version_option
from maskrecords.cli.tables import aligned, with_table
from maskrecords.evaluation.options import PredictionOptions
from maskrecords.text import counted


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL|PREDICTIONS...")
@click.argument("out")
@click.option("-n", "shown", default=20, metavar="N", help="List this many samples.  [default: 20]")
@flags_of(PredictionOptions, omit={"max_detections", "missing"})
@choice_flags("The splits to look through.  [default: all]", fold=False)
@known_classes_option
@version_option
@output_options
def command(models: tuple[str, ...], out: str, shown: int, as_json: bool, **options: Any) -> None:
    """List the samples of OUT whose labels are most likely wrong.

    Each sample is judged by the first model that was not trained on it. Give a model for each fold
    to cover the train split.

    \b
    Examples:
      maskrecords suspects model/ records/ --report suspects/
      maskrecords suspects fold0/ fold1/ fold2/ records/ --csv suspects.csv
    """
    from maskrecords.evaluation.suspects import find_suspects

    load_tensorflow_for(models)
    choice = pop_choice(out, options["version"], options)
    result = find_suspects(models, out, **choice, **given(options))
    listed = result.table[result.table["problem"] != ""].head(max(shown, 0))
    columns = ["suspicion", "problem", "key", "detail"]
    lines = [f"Judged {counted(len(result.table), 'sample')} of version {result.version} of {out}."]
    if len(listed):
        lines.append("A model errs too, so look at each before you change its labels.")
        lines += aligned([columns, *listed[columns].itertuples(index=False)])
    elif shown > 0:
        lines.append("The labels agree with the predictions in all of them.")
    print_result([*lines, *written(options)], with_table(result, result.table), as_json)
