"""Finds a backbone in a folder or on Hugging Face, in timm's format. This needs no TensorFlow."""

import dataclasses
import os
import statistics
from typing import Annotated, Any

import numpy as np
import pydantic

from maskrecords import extras, storage
from maskrecords.errors import DataError, MaskRecordsError, UsageError
from maskrecords.samples.normalization import Normalization

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# timm's other ResNets differ in strides, pooling or activations, which their weights do not show.
ARCHITECTURES = ("resnet18", "resnet26", "resnet34", "resnet50", "resnet101", "resnet152")

_EXAMPLE = "timm/resnet18.a1_in1k"
_WHITE = 255

_Positive = Annotated[float, pydantic.Field(gt=0)]


class _Scaling(pydantic.BaseModel, allow_inf_nan=False):
    mean: tuple[float, float, float]
    std: tuple[_Positive, _Positive, _Positive]


class _Config(pydantic.BaseModel, protected_namespaces=()):
    architecture: str
    pretrained_cfg: _Scaling
    model_args: dict[str, Any] = {}


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A pretrained encoder.

    Attributes:
        origin: Where it came from, for messages.
        mean: What its training subtracted from red, green and blue values of 0 to 1.
        deviation: What it then divided them by.
        weights_path: The path or URL of its safetensors file.
    """

    origin: str
    architecture: str
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    weights_path: str

    def normalization(self, channels: int, dtype: str) -> str | None:
        """Returns its own scaling for 8-bit RGB or grey images, in the form of `--normalize`.

        Other images get None. Deeper ones seldom fill their type's range, and would be near black.
        """
        if dtype != "uint8" or channels not in (1, 3):
            return None
        parts = [self.mean, self.deviation]
        if channels == 1:
            parts = [(statistics.fmean(part),) for part in parts]
        mean, deviation = (tuple(round(_WHITE * value, 6) for value in part) for part in parts)
        return str(Normalization("fixed", mean=mean, deviation=deviation))

    def read_weights(self) -> dict[str, np.ndarray]:
        """Returns the tensors by their names in timm."""
        safetensors = extras.require("safetensors", "--backbone")
        try:
            with (
                storage.local_copy(self.weights_path) as path,
                safetensors.safe_open(path, framework="numpy") as file,
            ):
                return {name: file.get_tensor(name) for name in file.offset_keys()}
        except safetensors.SafetensorError as error:
            raise DataError(
                f"{self.weights_path}: expected a safetensors file, found a damaged one ({error}). "
                "Download it again. A git clone holds the weights only after `git lfs pull`."
            ) from error


def find_backbone(name: str) -> Backbone:
    """Reads the folder of that name if there is one, and otherwise downloads the repository."""
    extras.require("safetensors", "--backbone")
    folder = storage.locate(name)
    is_folder = storage.is_remote(folder) or os.path.exists(folder)

    def find(file: str) -> str:
        return _in_folder(folder, file) if is_folder else _download(name, file)

    origin = folder if is_folder else f"{name} on Hugging Face"
    config = _read_config(find(CONFIG), origin)
    scaling = config.pretrained_cfg
    return Backbone(origin, config.architecture, scaling.mean, scaling.std, find(WEIGHTS))


def _in_folder(folder: str, file: str) -> str:
    path = storage.join(folder, file)
    if os.path.isfile(folder) or not storage.stat(path):
        raise UsageError(
            f"--backbone: expected a folder with {CONFIG} and {WEIGHTS}, found no {path}. Download "
            f"both, as in: hf download {_EXAMPLE} {CONFIG} {WEIGHTS} --local-dir FOLDER"
        )
    return path


def _download(repository: str, file: str) -> str:
    hub = extras.require("huggingface_hub", "--backbone")
    from huggingface_hub import errors

    try:
        return hub.hf_hub_download(repository, file)
    except errors.LocalEntryNotFoundError as error:
        raise MaskRecordsError(
            f"--backbone: expected a folder {repository}, or its {file} from Hugging Face, found "
            "no such folder and could not download the file. Check the connection and the name, "
            f"which is one like {_EXAMPLE}, or give a folder with {CONFIG} and {WEIGHTS}."
        ) from error
    except (errors.HFValidationError, errors.HfHubHTTPError) as error:
        raise UsageError(
            f"--backbone: expected a folder, or a repository on Hugging Face with {file}, found "
            f"neither at {repository!r} ({str(error).splitlines()[0]}). Give a name such as "
            f"{_EXAMPLE}. For a private one, first run: hf auth login"
        ) from error


def _read_config(path: str, origin: str) -> _Config:
    expected = f"{origin}: expected one of timm's {', '.join(ARCHITECTURES)}"
    fix = f"Give a backbone such as {_EXAMPLE}, or use your own network with --model."
    try:
        config = _Config.model_validate_json(storage.read_bytes(path))
    except pydantic.ValidationError as error:
        raise UsageError(
            f"{expected}, found a {CONFIG} without an `architecture`, or without an RGB `mean` and "
            f"`std` in `pretrained_cfg`. {fix}"
        ) from error
    if config.architecture not in ARCHITECTURES or config.model_args:
        changes = f" with the model_args {config.model_args}" if config.model_args else ""
        raise UsageError(f"{expected}, found {config.architecture}{changes}. {fix}")
    return config
