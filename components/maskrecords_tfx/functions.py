"""The functions that the stock Transform and Trainer call. Each only hands on to the library."""

import posixpath
import tempfile
from collections.abc import Mapping
from typing import Any

from tfx.components.trainer.fn_args_utils import FnArgs

import maskrecords
from maskrecords.ops.preprocessing import make_preprocessing_fn
from maskrecords.options import load_callable

FINGERPRINT = "fingerprint"
"""The entry of Trainer's `custom_config` that is there for the cache, and is no option."""


def preprocessing_fn(inputs: dict[str, Any], custom_config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The library's function, for the tables in `ExampleGen`'s `transform_config`."""
    reference = custom_config["on_top"]
    on_top = load_callable(reference, "preprocessing_fn") if reference else None
    return make_preprocessing_fn(custom_config["classes"], custom_config["labels"], on_top)(inputs)


def run_fn(fn_args: FnArgs) -> None:
    """Trains on `ExampleGen`'s examples through Transform's graph.

    Trainer's `custom_config` holds the keywords of `maskrecords.train`.
    """
    options = dict(fn_args.custom_config or {})
    options.pop(FINGERPRINT, None)
    # Trainer passes no artifact, only its pattern: <artifact>/Split-train/*.
    examples = posixpath.dirname(posixpath.dirname(fn_args.train_files[0]))
    with tempfile.TemporaryDirectory() as checkpoints:
        options.update(checkpoints=checkpoints, logs=fn_args.model_run_dir)
        maskrecords.train(
            examples, fn_args.serving_model_dir, transform=fn_args.transform_graph_path, **options
        )
