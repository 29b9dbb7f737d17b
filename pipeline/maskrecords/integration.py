"""All that `maskrecords_tfx` uses of the library beyond its public names. This is not public.

Importing this module loads neither TensorFlow nor Beam, so that the command's help is quick.
"""

import contextlib
import hashlib
import importlib.metadata
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskrecords import storage
from maskrecords.building import config_file, option_paths
from maskrecords.building.options import BuildOptions, check_beam_args
from maskrecords.building.result import result_of
from maskrecords.building.scanning.source_digest import source_digest
from maskrecords.building.transform_graph import code_of
from maskrecords.cli import flags, running
from maskrecords.cli.build_summary import describe_changes
from maskrecords.cli.choosing.flags import pop_choice
from maskrecords.cuda import load_solver
from maskrecords.errors import UsageError
from maskrecords.evaluation.blessing import BlessingOptions, is_same_model, judge
from maskrecords.lazy import lazy_exports
from maskrecords.options import Options, PathKind, PathText, load_callable, option
from maskrecords.records import paths
from maskrecords.records.choosing.choice import find_split
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.manifest import Manifest, read_manifest
from maskrecords.records.split_advice import how_to_get_train_and_eval
from maskrecords.sources.hashing import serialize
from maskrecords.sources.parts.part import lies_in
from maskrecords.sources.selection.options import Names, Renames
from maskrecords.storage import local, ownership
from maskrecords.training.options import TrainOptions
from maskrecords.versions.describing import in_split_order
from maskrecords.versions.output_folder import is_dataset

# The names that are handed on as they are. The functions below are the rest of the interface.
__all__ = [
    "BlessingOptions",
    "BuildOptions",
    "Names",
    "Options",
    "PathKind",
    "PathText",
    "Renames",
    "TrainOptions",
    "check_beam_args",
    "config_file",
    "describe_changes",
    "find_split",
    "flags",
    "how_to_get_train_and_eval",
    "in_split_order",
    "is_same_model",
    "judge",
    "lazy_exports",
    "lies_in",
    "load_solver",
    "option",
    "option_paths",
    "ownership",
    "pop_choice",
    "result_of",
    "running",
    "source_digest",
    "storage",
]


def digest(values: Iterable[object]) -> str:
    """Returns a hash of the values that is the same in every process."""
    result = hashlib.sha256()
    for value in values:
        result.update(serialize(value).encode(errors="backslashreplace"))
    return result.hexdigest()


def training_digest(options: TrainOptions, key_file: str | None) -> str:
    """Returns a hash of the library's version, and of the network, weights and keys in files."""
    code = code_of(options.model, "--model")
    starts = map(storage.locate, filter(None, (options.warm_start, options.backbone)))
    # A backbone may be a name on Hugging Face instead of a folder.
    weights = [
        storage.list_files(at) for at in starts if storage.is_remote(at) or os.path.isdir(at)
    ]
    keys = storage.sha256_of(storage.locate(key_file)) if key_file else None
    return digest([importlib.metadata.version("maskrecords"), code, weights, keys])


def train_to_be_judged(out: str, model_dir: str, **keywords: Any) -> None:
    """Works like `train`, but refuses at once if there is nothing to score the model on."""
    from maskrecords.training import driver, planning

    plan = planning.plan_training(out, model_dir, **keywords)
    if not plan.held_out:
        raise UsageError(
            "Expected samples to judge the model on, which are labelled and not trained on, found "
            f"none. {plan.warnings[0]} Change the training's split, keys, classes or fold."
        )
    driver.run(plan)


def version_of(manifest: Manifest) -> str:
    """Returns a version's number and time. The number alone recurs in a data set built anew."""
    return f"{manifest.version} of {manifest.created}"


def version_in(folder: str) -> str:
    """Returns `version_of` a folder's current manifest, or "" if it is no data set."""
    return version_of(read_manifest(root)) if is_dataset(root := storage.locate(folder)) else ""


def mark(folder: str) -> None:
    """Keeps a source that contains a folder from listing it."""
    storage.create_empty(storage.join(folder, paths.MARKER))


def locked(folder: str, if_busy: Exception) -> contextlib.AbstractContextManager[None]:
    """Locks a local folder, and marks it so that a source that contains it does not list it."""
    return local.locked(storage.join(folder, paths.MARKER), if_busy)


def copy_version(dataset: StoredDataset, records_folder: str, summaries_folder: str) -> None:
    """Writes a version's records and their summary rows, each as one `Split-*` folder a split."""
    from maskrecords.versions import snapshots

    snapshots.write_records(dataset, records_folder)
    snapshots.write_summaries(dataset, summaries_folder)


def summary_kinds() -> dict[str, str]:
    """Returns "bytes", "int64" or "float" for the name of each feature of a summary row."""
    from maskrecords.versions.snapshots import SUMMARY_FEATURES

    return {feature.name: feature.kind for feature in SUMMARY_FEATURES}


def transform_feature_spec(channels: int) -> dict[str, Any]:
    """Returns how tf.Transform is to parse a summary row."""
    from maskrecords.ops.summary_rows import feature_spec

    return feature_spec(channels)


def preprocess(
    inputs: dict[str, Any], classes: Sequence[str], labels: Sequence[str], on_top: str | None
) -> Mapping[str, Any]:
    """Applies the built-in `preprocessing_fn`, and then the user's one that `on_top` names."""
    from maskrecords.ops.preprocessing import make_preprocessing_fn

    function = load_callable(on_top, "preprocessing_fn") if on_top else None
    return make_preprocessing_fn(classes, labels, function)(inputs)
