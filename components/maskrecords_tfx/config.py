"""A pipeline's settings, for a local run, Airflow and Kubeflow alike. This module needs no TFX."""

import json
import os
import posixpath
from collections.abc import Mapping
from typing import Any, Self

import pydantic

from maskrecords import UsageError
from maskrecords.integration import (
    BlessingOptions,
    BuildOptions,
    Names,
    Options,
    PathText,
    Renames,
    TrainOptions,
    config_file,
    option,
    option_paths,
    storage,
)
from maskrecords_tfx.kubeflow.options import ClusterOptions

STAGES = {
    "data": ("example-gen",),
    "validate": ("statistics-gen", "pinned-schema", "example-validator", "anomaly-gate"),
    "train": ("transform", "trainer"),
    "push": ("evaluator", "pusher"),
}
"""The ids of the steps, in the groups that a scheduler can run and retry one at a time."""

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class TrainerOptions(TrainOptions):
    """Adds the flags by which `maskrecords train` chooses its data."""

    split: Names = option((), "The splits to train on.  [default: train]", "NAME,...")
    keys: PathText | None = option(
        None,
        "Train only on these samples: a key on each line, or a CSV file with a column `key`.",
        "FILE",
        path="file",
    )
    keep: Names = ()
    map: Renames = ()
    fold: int | None = option(None, "Judge the model on this fold, and train on the others.", "K")
    sampling: str | None = option(
        None,
        "Draw every class equally often, or each sample by its weight in this column of --keys.",
        "balanced|COLUMN",
    )
    known_classes: bool = option(
        False, "In a merged data set, leave the classes that a part never labelled out of its loss."
    )


SECTIONS: dict[str, type[Options]] = {
    "build": BuildOptions,
    "train": TrainerOptions,
    "blessing": BlessingOptions,
}
_IN_A_FILE: dict[str, type[Options]] = {**SECTIONS, "kubeflow": ClusterOptions}

SET_BY_TRAINER = ("checkpoints", "resume", "logs")
"""The training options that the pipeline sets itself."""


class PipelineConfig(Options):
    """All of a pipeline's settings.

    Attributes:
        src: The source, as for `maskrecords.build`: a folder or an annotation file. It may also be
            a data set that is already built or merged.
        root: The folder for the data set, the schema and the pushed models.
        build: The options of `maskrecords.build`, as a mapping.
        train: The options of the command `maskrecords train`, as a mapping.
        blessing: The scores that a model must reach to be pushed.
        kubeflow: The options of `maskrecords-tfx compile` for the cluster, which `run` ignores.
    """

    src: PathText
    root: PathText
    name: str = option(
        "maskrecords",
        "The pipeline's name, in lower case, digits and hyphens.",
        "NAME",
        pattern=r"^[a-z0-9][a-z0-9-]{0,62}$",
    )
    build: BuildOptions = BuildOptions()
    train: TrainerOptions = TrainerOptions()
    blessing: BlessingOptions = BlessingOptions()
    kubeflow: dict[str, Any] = pydantic.Field(default_factory=dict)
    schema_file: PathText | None = option(
        None, "Validate against this schema instead of ROOT/schema.pbtxt.", "FILE"
    )
    accept_changes: bool = option(
        False, "Write the current classes, labels, channels and depth into the schema, and go on."
    )
    cache: bool = option(True, "Skip the steps whose inputs have not changed.")

    def __init__(self, **values: Any) -> None:
        # Each section is checked by itself, so that an error names the option and not the section.
        sections = {n: _section(n, values[n], values.get("src")) for n in SECTIONS if n in values}
        super().__init__(**{**values, **sections})

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.src or not self.root:
            raise ValueError("Expected SRC and ROOT, found an empty path.")
        if storage.locate(self.src) == storage.locate(self.root):
            raise ValueError(f"Expected a ROOT other than SRC, found {self.root!r} for both.")
        self.blessing.check_task(self.train.task)
        for name in SET_BY_TRAINER:
            if name in self.train.model_fields_set:
                raise ValueError(f"The pipeline sets {self.spell(name)} itself. Leave it out.")
        references = {
            "layout": self.build.layout,
            "preprocessing_fn": self.build.preprocessing_fn,
            "model": self.train.model,
        }
        for name, value in references.items():
            if not isinstance(value, str | None):
                raise ValueError(
                    f"{self.spell(name)}: expected text such as module:name, since a step may run "
                    f"in another process, found {value!r}."
                )
        return self

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """Reads a YAML or JSON file. Its paths are relative to it.

        The keywords override the file's values. A section is overridden option by option.
        """
        return cls(**read_settings(path, overrides))


def read_settings(
    path: str | os.PathLike[str], overrides: Mapping[str, Any], *, is_for_pods: bool = False
) -> dict[str, Any]:
    """Returns a file's settings with the overrides, as keywords of `PipelineConfig`.

    Pods have other files than this machine, so for them the sections' paths are settled later.
    """
    location = storage.locate(path)
    values = _read(location)
    for name in ("src", "root", "schema_file"):
        if name in values:
            values[name] = _beside(location, values[name])
    sections = {name: values[name] for name in _IN_A_FILE if isinstance(values.get(name), dict)}
    values |= overrides
    for name, written in sections.items():
        if isinstance(given := overrides.get(name, {}), Mapping):
            kind, given = _IN_A_FILE[name], config_file.by_keyword(name, given)
            section = kind.not_overridden(_read_section(location, name, written), given)
            if not is_for_pods:
                section = option_paths.of_file(section, kind, location, values.get("src"))
            values[name] = section | given
    if missing := [name for name in ("src", "root") if name not in values]:
        raise UsageError(
            f"{location}: expected {missing[0]}, found none. Add it, or give SRC and ROOT."
        )
    return values


def _read(path: str) -> dict[str, Any]:
    values, known = config_file.read_document(path, "src: photos"), PipelineConfig.model_fields
    if unknown := [name for name in values if name not in known]:
        homes = [section for section, kind in _IN_A_FILE.items() if unknown[0] in kind.model_fields]
        fix = f" Put it under `{homes[0]}:`." if homes else ""
        raise UsageError(f"{path}: expected one of {', '.join(known)}, found {unknown[0]!r}.{fix}")
    return config_file.as_given(path, values)


def _read_section(path: str, section: str, written: Mapping[str, Any]) -> dict[str, Any]:
    values = config_file.as_given(path, config_file.by_keyword(path, written))
    for name, value in values.items():
        is_beams = section == "build" and name not in BuildOptions.model_fields
        if is_beams or name == "augment":
            values[name] = _with_booleans(value)
    if section == "build" and "config" in values:
        values["config"] = _beside(path, values["config"])
    return values


def _beside(file: str, path: Any) -> str:
    return storage.join(posixpath.dirname(file), os.path.expanduser(str(path)))


def _with_booleans(value: Any) -> Any:
    """For the options that have no type of their own to read "true" by."""
    if isinstance(value, dict):
        return {name: _with_booleans(part) for name, part in value.items()}
    return _BOOLEANS.get(value.lower(), value) if isinstance(value, str) else value


def _section(name: str, value: Any, src: Any) -> Options:
    kind = SECTIONS[name]
    if isinstance(value, Options):
        value = {field: getattr(value, field) for field in value.model_fields_set}
    if not isinstance(value, Mapping | None):
        raise UsageError(f"{name}: expected options with their values, found {value!r}.")
    keywords = config_file.by_keyword(name, value or {})
    return BuildOptions.from_keywords(src, **keywords) if kind is BuildOptions else kind(**keywords)


def to_json(options: Options) -> str:
    """Returns the options that differ from their defaults, as text for a step's parameter."""
    values = options.model_dump(mode="json", exclude_defaults=True)
    # An empty list that was given lifts what the last version of the data set had.
    emptied = (name for name in options.model_fields_set if getattr(options, name) == ())
    values |= {name: [] for name in emptied if name != "beam_args"}
    return json.dumps(values, sort_keys=True)


def from_json(text: str) -> dict[str, Any]:
    """Reads a step's parameter, which on Kubeflow may have been typed into a form."""
    try:
        return dict(json.loads(text or "{}"))
    except (TypeError, ValueError):
        raise UsageError(
            f'Expected options as a JSON object, such as {{"size": 256}}, found {text!r}.'
        ) from None
