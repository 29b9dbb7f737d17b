"""A pipeline's settings, for a local run, Airflow and Kubeflow alike. This module needs no TFX."""

import json
import os
import posixpath
from collections.abc import Mapping
from typing import Any, Self

import pydantic
import yaml

from maskrecords import UsageError
from maskrecords.integration import (
    BlessingOptions,
    BuildOptions,
    Options,
    PathText,
    TrainOptions,
    option,
    storage,
)

STAGES = {
    "data": ("example-gen",),
    "validate": ("statistics-gen", "pinned-schema", "example-validator", "anomaly-gate"),
    "train": ("transform", "trainer"),
    "push": ("evaluator", "pusher"),
}
"""The ids of the steps, in the groups that a scheduler can run and retry one at a time."""

SECTIONS: dict[str, type[Options]] = {
    "build": BuildOptions,
    "train": TrainOptions,
    "blessing": BlessingOptions,
}

SET_BY_TRAINER = ("checkpoints", "resume", "logs")
"""The training options that the pipeline sets itself."""


class PipelineConfig(Options):
    """All of a pipeline's settings.

    Attributes:
        src: The source, as for `maskrecords.build`: a folder or an annotation file.
        root: The folder for the data set, the schema and the pushed models.
        build: The options of `maskrecords.build`, as a mapping.
        train: The options of `maskrecords.train`, as a mapping.
        blessing: The scores that a model must reach to be pushed.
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
    train: TrainOptions = TrainOptions()
    blessing: BlessingOptions = BlessingOptions()
    schema_file: PathText | None = option(
        None, "Validate against this schema instead of ROOT/schema.pbtxt.", "FILE"
    )
    accept_changes: bool = option(
        False, "Write the current classes, labels, channels and depth into the schema, and go on."
    )
    cache: bool = option(True, "Skip the steps whose inputs have not changed.")

    def __init__(self, **values: Any) -> None:
        # Each section is checked by itself, so that an error names the option and not the section.
        sections = {name: _section(name, values[name]) for name in SECTIONS if name in values}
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
        """Reads a YAML or JSON file. Its `src`, `root` and `schema_file` are relative to it.

        The keywords override the file's values. A section is overridden option by option.
        """
        location = storage.locate(path)
        values = _read(location)
        for name in ("src", "root", "schema_file"):
            if values.get(name):
                given = os.path.expanduser(str(values[name]))
                values[name] = storage.join(posixpath.dirname(location), given)
        for name, value in overrides.items():
            is_merged = name in SECTIONS and isinstance(values.get(name), Mapping)
            values[name] = {**values[name], **value} if is_merged else value
        if missing := [name for name in ("src", "root") if name not in values]:
            raise UsageError(
                f"{location}: expected {missing[0]}, found none. Add it, or give SRC and ROOT."
            )
        return cls(**values)


def _read(path: str) -> dict[str, Any]:
    try:
        values = yaml.safe_load(storage.read_bytes(path))
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(f"{path}: expected a YAML or JSON config, found: {error}") from None
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise UsageError(f"{path}: expected names with values, such as `src: photos`.")
    known = PipelineConfig.model_fields
    if unknown := [name for name in values if name not in known]:
        homes = [section for section, kind in SECTIONS.items() if unknown[0] in kind.model_fields]
        fix = f" Put it under `{homes[0]}:`." if homes else ""
        raise UsageError(f"{path}: expected one of {', '.join(known)}, found {unknown[0]!r}.{fix}")
    return values


def _section(name: str, value: Any) -> Options:
    kind = SECTIONS[name]
    if isinstance(value, kind):
        return value
    if not isinstance(value, Mapping | None):
        raise UsageError(f"{name}: expected options with their values, found {value!r}.")
    keywords = {str(key).replace("-", "_"): item for key, item in (value or {}).items()}
    return BuildOptions.from_keywords(**keywords) if kind is BuildOptions else kind(**keywords)


def to_json(options: Options) -> str:
    """Returns the options that differ from their defaults, as text for a step's parameter."""
    return json.dumps(options.model_dump(mode="json", exclude_defaults=True), sort_keys=True)


def from_json(text: str) -> dict[str, Any]:
    """Reads a step's parameter, which on Kubeflow may have been typed into a form."""
    try:
        return dict(json.loads(text or "{}"))
    except (TypeError, ValueError):
        raise UsageError(
            f'Expected options as a JSON object, such as {{"size": 256}}, found {text!r}.'
        ) from None
