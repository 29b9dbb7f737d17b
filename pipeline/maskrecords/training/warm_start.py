"""Starts a network from the weights of an exported model."""

import logging
from collections.abc import Sequence

import keras
import numpy as np

from maskrecords.errors import UsageError
from maskrecords.serving.description import Description
from maskrecords.serving.exported import ExportedModel
from maskrecords.training.tasks.functions import FUNCTIONS, Channel

_LOG = logging.getLogger(__name__)


def warm_start(network: keras.Model, model: Description, model_dir: str) -> None:
    """Copies each weight that has the same position and shape, and the last layer's by class."""
    earlier, fresh = ExportedModel(model_dir), network.get_weights()
    stored = earlier.weights
    pairs = enumerate(zip(fresh, stored, strict=False))
    copied = {place: old for place, (new, old) in pairs if new.shape == old.shape}

    new_channels, old_channels = (
        FUNCTIONS[each.task].channels(each) for each in (model, earlier.description)
    )
    sources = _sources(new_channels, old_channels, model)
    for place in _last_layer(fresh, stored, len(new_channels), len(old_channels)):
        copied[place] = fresh[place].copy()
        copied[place][..., list(sources)] = stored[place][..., list(sources.values())]
    if not copied:
        raise UsageError(
            f"--warm-start: expected weights that fit this network, found none in {model_dir}. "
            "Give the --width or --model that it was trained with."
        )
    network.set_weights([copied.get(place, weight) for place, weight in enumerate(fresh)])
    _LOG.info("Copied %d of %d weights from %s.", len(copied), len(fresh), model_dir)


def _sources(new: Sequence[Channel], old: Sequence[Channel], model: Description) -> dict[int, int]:
    """Returns the earlier channel that each new one starts from.

    A class is found by its name, or else by one that it had before it was renamed. One that is not
    found keeps its position, if the models have equally many and no other class comes from there.
    """
    places = {channel: place for place, channel in enumerate(old)}
    renames = {**(model.choice.labels or {}), **(model.choice.classes or {})}
    sources = {}
    for place, channel in enumerate(new):
        names = [channel, *(former for former, name in renames.items() if name == channel)]
        if found := [places[name] for name in names if name in places]:
            sources[place] = found[0]
    free = set(range(len(old))) - set(sources.values()) if len(new) == len(old) else set()
    return {place: place for place in free} | sources


def _last_layer(
    new: Sequence[np.ndarray], old: Sequence[np.ndarray], new_channels: int, old_channels: int
) -> range:
    """Returns the places from the last kernel on, if those weights differ only in their outputs."""
    kernels = [place for place, weight in enumerate(new) if weight.ndim > 1]
    if len(new) != len(old) or not kernels:
        return range(0)
    places = range(kernels[-1], len(new))
    fits = all(
        new[place].shape[-1:] == (new_channels,)
        and old[place].shape == (*new[place].shape[:-1], old_channels)
        for place in places
    )
    return places if fits else range(0)
