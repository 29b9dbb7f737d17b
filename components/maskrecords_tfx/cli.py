"""The `maskrecords-tfx` command. Its help and its checks of the options need no TFX."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from maskrecords import UsageError
from maskrecords.integration import (
    Options,
    check_beam_args,
    describe_changes,
    flags,
    in_split_order,
    running,
)
from maskrecords_tfx.availability import check_installed, loading_tfx
from maskrecords_tfx.config import SECTIONS, SET_BY_TRAINER, STAGES, PipelineConfig, read_settings
from maskrecords_tfx.kubeflow.options import ClusterOptions, SubmitOptions
from maskrecords_tfx.kubeflow.paths import for_pods

if TYPE_CHECKING:
    from maskrecords_tfx.local import RunResult

_TAKES_BEAM_OPTIONS = {"ignore_unknown_options": True}


@click.group()
@click.version_option(package_name="maskrecords")
def group() -> None:
    """Build, validate, train, and push the model if it is good enough, as a TFX pipeline.

    \b
    Example:
      maskrecords-tfx run photos/ nightly/ --size 256 --min-score 0.7
    """


def _config_flags(*omit: str) -> Callable[[Any], Any]:
    """Adds the flags that `_config` reads. One that both build and train have goes to build."""
    decorators = [
        click.argument(
            "words", nargs=-1, type=click.UNPROCESSED, metavar="SRC ROOT [BEAM OPTIONS]"
        ),
        click.option(
            "--config",
            "file",
            metavar="FILE",
            help="A YAML file of these options, which may hold SRC and ROOT. Flags override it.",
        ),
        flags.flags_of(PipelineConfig, omit),
        flags.flags_of(SECTIONS["blessing"]),
        flags.flags_of(SECTIONS["build"]),
        flags.flags_of(SECTIONS["train"], [*SECTIONS["build"].model_fields, *SET_BY_TRAINER]),
    ]

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _pop_options(kind: type[Options], values: dict[str, Any]) -> dict[str, Any]:
    """Removes a class's options from the values, and returns those that the user gave."""
    return flags.given({name: values.pop(name, None) for name in kind.model_fields})


def _config(
    words: Sequence[str], file: str | None, *, is_for_pods: bool = False, **options: Any
) -> PipelineConfig:
    paths = list(itertools.takewhile(lambda word: not word.startswith("--"), words))
    if file and len(paths) == 1:
        raise UsageError(
            f"Expected both SRC and ROOT beside --config, or neither, found only {paths[0]!r}. "
            "Give both to replace those in the file."
        )
    if len(paths) != 2 and (paths or not file):
        raise UsageError(
            "Expected SRC and ROOT, or a --config that holds them, found "
            f"{list(words) or 'neither'}. Beam's options go after them; --help lists the others."
        )
    if beam_args := tuple(words[len(paths) :]):
        # The build would check them too, but could suggest only its own flags.
        options_here = click.get_current_context().command.params
        check_beam_args(beam_args, (flag for option in options_here for flag in option.opts))
    values = flags.given({**options, "beam_args": beam_args})
    for section, kind in SECTIONS.items():
        if chosen := _pop_options(kind, values):
            values[section] = chosen
    values.update(zip(("src", "root"), paths, strict=False))
    return PipelineConfig(
        **read_settings(file, values, is_for_pods=is_for_pods) if file else values
    )


@contextlib.contextmanager
def _own_temporary_folder() -> Iterator[None]:
    """TFX's steps make Beam pipelines, which leave their folders behind when interrupted."""
    usual = tempfile.tempdir
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tempfile.tempdir:
        try:
            yield
        finally:
            tempfile.tempdir = usual


@group.command(context_settings=_TAKES_BEAM_OPTIONS)
@click.option(
    "--stage",
    type=click.Choice(list(STAGES)),
    help="Run only this stage, using the earlier stages' outputs from the last run.",
)
@_config_flags()
@running.output_options
def run(stage: str | None, as_json: bool, **options: Any) -> None:
    """Run the pipeline here, and push the model to ROOT/serving/ if it is good enough.

    A later run skips every step whose inputs have not changed. An anomaly in the data ends the
    run with status 1, before training. A model that is not good enough is not an error.

    \b
    Examples:
      maskrecords-tfx run photos/ nightly/ --size 256 --epochs 20 --min-score 0.7
      maskrecords-tfx run --config nightly.yaml --accept-changes
    """
    config = _config(**options)
    with loading_tfx():
        from maskrecords_tfx.local import run_pipeline

    with _own_temporary_folder():
        result = run_pipeline(config, stage=stage)
    running.print_result(_summary(result), result, as_json)


def _summary(result: "RunResult") -> Iterator[str]:
    for state in ("ran", "cached"):
        if steps := [step for step, found in result.steps.items() if found == state]:
            yield f"{state.capitalize():<7} {', '.join(steps)}"
    if data := result.data:
        counts = data["splits"]
        splits = ", ".join(f"{name} {counts[name]:,}" for name in in_split_order(counts))
        yield (
            f"Data    version {data['version']}: {data['samples']:,} samples ({splits}), "
            f"{data['decoded']:,} decoded, {data['rejected']:,} rejected"
        )
        if files := data.get("files"):
            names = ("used", "rejected", "ignored", "unused")
            yield "Files   " + ", ".join(f"{files[name]:,} {name}" for name in names)
        if result.steps["example-gen"] == "ran":
            if data["changes"]:
                yield f"Changes {describe_changes(data['changes'], bool(data['folds']))}"
            yield from (f"        {note}" for note in data["notes"])
        if data["rejected"] or data["warnings"]:
            report = result.artifacts["example-gen"]["report"]
            yield f"        Rejections and warnings are listed in {report}"
    if result.metrics and (metric := result.main_metric):
        before = result.baseline_metrics
        against = f", against {before[metric]:.4f} for the last pushed model" if before else ""
        yield f"Model   {metric} {result.metrics[metric]:.4f}{against}"
        yield f"        Its errors are shown in {result.page}"
    if result.pushed:
        when = ", by an earlier run" if result.steps["pusher"] == "cached" else ""
        yield f"Pushed  {result.pushed}{when}"
    yield from (f"Not pushed: {reason}" for reason in result.reasons)


@group.command("compile", context_settings=_TAKES_BEAM_OPTIONS)
@click.option(
    "-o", "--output", default="pipeline.yaml", show_default=True, help="The spec to write."
)
@flags.flags_of(ClusterOptions)
@_config_flags("cache")
@running.output_options
def compile_command(output: str, as_json: bool, **options: Any) -> None:
    """Compile the pipeline for Kubeflow Pipelines v2.

    SRC and ROOT are paths as the pods see them. They and the options become the defaults of
    run-time parameters.

    \b
    Example:
      maskrecords-tfx compile /mnt/cells/photos /mnt/cells/nightly --size 256 \\
          --image registry.example.com/maskrecords:1 --volume cells:/mnt/cells --gpus 1
    """
    settings = _pop_options(ClusterOptions, options)
    config = _config(**options, is_for_pods=True)
    values = config.kubeflow | settings
    in_file = ClusterOptions(**values | {"volume": config.kubeflow.get("volume", ())})
    cluster = ClusterOptions(**values).after(in_file)
    config = for_pods(config, _config(**options), cluster)
    with loading_tfx():
        from maskrecords_tfx.kubeflow.compiling import compile_pipeline

    compile_pipeline(config, cluster, output)
    running.print_result([f"Wrote {output}"], {"spec": output}, as_json)


@group.command()
@click.argument("spec")
@flags.flags_of(SubmitOptions)
@running.output_options
def submit(spec: str, as_json: bool, **options: Any) -> None:
    """Start a compiled pipeline on Kubeflow Pipelines, once or on a schedule.

    A bearer token, where the cluster needs one, is read from KFP_TOKEN.

    \b
    Examples:
      maskrecords-tfx submit pipeline.yaml --host http://localhost:8080 --cron '0 2 * * *'
      maskrecords-tfx submit pipeline.yaml --host http://localhost:8080 --param accept_changes=1
    """
    checked = SubmitOptions(**flags.given(options))
    check_installed("kfp")
    from maskrecords_tfx.kubeflow import submitting

    result = submitting.submit(spec, checked)
    what = "Made the recurring run" if checked.cron else "Started the run"
    running.print_result([f"{what} {next(iter(result.values()))}"], result, as_json)


def main() -> None:
    running.run_command(group)
