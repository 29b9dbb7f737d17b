"""What a model remembers of the splits, keys, classes and fold that it was trained on."""

import json
from typing import Literal

import pydantic

from maskrecords import storage
from maskrecords.errors import DataError

KEYS = "maskrecords-keys.json"
"""The file of the chosen keys and their weights. Only `evaluate` reads it."""


class TrainedChoice(pydantic.BaseModel, frozen=True, use_attribute_docstrings=True):
    """The defaults are those of a run without choices."""

    splits: tuple[str, ...] = ("train",)
    """The splits that were trained on."""
    classes: dict[str, str] | None = None
    """The model's name for each stored class that was kept."""
    labels: dict[str, str] | None = None
    """The same for whole-image labels."""
    drops_samples: bool = False
    """Only the samples with one of `labels` were read."""
    fold: int | None = None
    """The fold that was held out."""
    keys: int | None = None
    """The number of keys that were chosen."""
    sampling: Literal["balanced", "weights"] | None = None
    keys_sha256: str | None = None
    """The checksum of the file that lists the keys and the weights."""
    known_classes: bool = False
    """The classes that a part of the data set does not label were left out of its loss."""


def encode_keys(keys: set[str] | None, weights: dict[str, float] | None) -> bytes:
    """Returns the same bytes in whichever order the keys were given."""
    fields = {"keys": None if keys is None else sorted(keys), "weights": weights}
    return json.dumps(fields, indent=0, sort_keys=True).encode()


def read_keys(folder: str, choice: TrainedChoice) -> list[str] | None:
    """Returns the keys that the model in a folder was given."""
    if choice.keys is None:
        return None
    path = storage.join(folder, KEYS)
    if storage.sha256_of(path) != choice.keys_sha256:
        raise DataError(
            f"{path}: expected the keys that the model was trained with, found the file changed or "
            "missing. Restore it, or give keys=, which may be None for all samples."
        )
    return json.loads(storage.read_bytes(path))["keys"]
