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
from maskrecords.building.options import BuildOptions, check_beam_args
from maskrecords.building.scanning.source_digest import source_digest
from maskrecords.building.transform_graph import code_of
from maskrecords.cli import flags, running
from maskrecords.console import fast_imports
from maskrecords.evaluation.blessing import BlessingOptions, is_same_model, judge
from maskrecords.lazy import lazy_exports
from maskrecords.options import Options, PathText, load_callable, option
from maskrecords.records import paths
from maskrecords.records.dataset import StoredDataset
from maskrecords.records.split_advice import how_to_get_train_and_eval
from maskrecords.sources.hashing import serialize
from maskrecords.storage import local, ownership
from maskrecords.training.options import TrainOptions
from maskrecords.versions.describing import in_split_order

# The names that are handed on as they are. The functions below are the rest of the interface.
__all__ = [
    "BlessingOptions",
    "BuildOptions",
    "Options",
    "PathText",
    "TrainOptions",
    "check_beam_args",
    "fast_imports",
    "flags",
    "how_to_get_train_and_eval",
    "in_split_order",
    "is_same_model",
    "judge",
    "lazy_exports",
    "option",
    "ownership",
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


def training_digest(options: TrainOptions) -> str:
    """Returns a hash of the library's version, a user's network and the weights to start from."""
    code = code_of(options.model, "--model")
    starts = map(storage.locate, filter(None, (options.warm_start, options.backbone)))
    # A backbone may be a name on Hugging Face instead of a folder.
    weights = [
        storage.list_files(at) for at in starts if storage.is_remote(at) or os.path.isdir(at)
    ]
    return digest([importlib.metadata.version("maskrecords"), code, weights])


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
