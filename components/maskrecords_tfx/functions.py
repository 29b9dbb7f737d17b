"""The functions that the stock Transform and Trainer call, which call the library in turn."""

import posixpath
import tempfile
from collections.abc import Mapping
from typing import Any

from tfx.components.trainer.fn_args_utils import FnArgs

from maskrecords import integration
from maskrecords_tfx.config import TrainerOptions

FINGERPRINT = "fingerprint"
"""The entry of Trainer's `custom_config` that is there for TFX's cache, and is not an option."""


def preprocessing_fn(inputs: dict[str, Any], custom_config: Mapping[str, Any]) -> Mapping[str, Any]:
    """Transforms summary rows. `custom_config` is `ExampleGen`'s output `transform_config`."""
    return integration.preprocess(inputs, **custom_config)


def run_fn(fn_args: FnArgs) -> None:
    """Trains through Transform's graph, with Trainer's `custom_config` as the options."""
    given = dict(fn_args.custom_config or {})
    given.pop(FINGERPRINT, None)
    options = TrainerOptions(**given).model_dump(exclude_unset=True)
    # Trainer does not pass the artifact, only the pattern <artifact>/Split-train/*.
    examples = posixpath.dirname(posixpath.dirname(fn_args.train_files[0]))
    if options.get("keys"):
        options["keys"] = [options["keys"]]
    choice = integration.pop_choice(examples, None, options)
    with tempfile.TemporaryDirectory() as checkpoints:
        options.update(checkpoints=checkpoints, logs=fn_args.model_run_dir)
        integration.train_to_be_judged(
            examples,
            fn_args.serving_model_dir,
            transform=fn_args.transform_graph_path,
            **choice,
            **options,
        )
