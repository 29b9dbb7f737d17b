"""How confidently a prediction disagrees with a sample's labels, and in what way."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.ndimage
import scipy.signal

from maskrecords.samples import runs
from maskrecords.samples.geometry import fit, nearest
from maskrecords.scoring.confusion import BACKGROUND
from maskrecords.scoring.pixels import ClassMaps
from maskrecords.scoring.prediction import Prediction

_LEAST_SUSPICION = 0.02
# As if this share of each image agreed, so that a speck on an empty image is no total disagreement.
_PRIOR_SHARE = 0.001
# A model overlooks an object far more often than it invents one.
_WEIGHT_OF_UNSEEN = 0.5
_SEARCH_SIDE = 512
_SEARCH_CLASSES = 6
_MOST_SHIFT = 1 / 3
_UNRELATED_DICE = 0.45
_SKETCH = (32, 32)


class Problem(enum.StrEnum):
    NONE = ""
    MISSING_OBJECT = "missing object"
    EXTRA_LABEL = "extra label"
    SHIFTED = "shifted mask"
    SWAPPED = "swapped mask"
    WRONG_CLASS = "wrong class"


class Disagreement(NamedTuple):
    """`suspicion` is from 0 to 1, and `detail` says in a sentence what was seen."""

    suspicion: float
    problem: Problem = Problem.NONE
    detail: str = ""


def of_label(label: str, prediction: Prediction) -> Disagreement:
    if prediction.label in (label, None):
        return Disagreement(0.0)
    chances = prediction.probabilities
    margin = chances.get(prediction.label or "", 1.0) - chances.get(label, 0.0)
    detail = f"It is labelled {label!r}, and looks like {prediction.label!r}."
    return Disagreement(margin, Problem.WRONG_CLASS, detail)


def margins_of(maps: ClassMaps, chances: Mapping[str, np.ndarray]) -> np.ndarray:
    """Returns by how much each pixel's predicted class is likelier than its labelled one."""
    margins = np.zeros(maps.true.shape, np.float32)
    for place, name in enumerate(maps.names):
        if name in chances:
            margins += chances[name] * (1.0 * (maps.predicted == place) - (maps.true == place))
    return margins.clip(0, 1)


def margins_of_objects(prediction: Prediction) -> np.ndarray:
    """Without probabilities, an object is as sure as its score, and the background is sure."""
    margins, ranked = np.ones(prediction.shape, np.float32), prediction.confident(-np.inf)
    for one, score in zip(ranked.instances, ranked.scores, strict=True):
        margins.put(runs.flat_indices(one.runs, prediction.shape[1]), min(max(score, 0), 1))
    return margins


def of_pixels(maps: ClassMaps, margins: np.ndarray) -> Disagreement:
    """The suspicion is the share of the labelled or predicted pixels that confidently differ."""
    true, predicted = maps.true * maps.is_scored, maps.predicted * maps.is_scored
    weights = np.where(true != predicted, margins**2, 0)
    total = float(weights.sum())
    evidence = total - (1 - _WEIGHT_OF_UNSEEN) * float(weights[predicted == 0].sum())
    suspicion = evidence / (np.count_nonzero(true | predicted) + _PRIOR_SHARE * true.size)
    if suspicion < _LEAST_SUSPICION:
        return Disagreement(suspicion)

    dice, best, (down, right) = _best_shift(true, predicted)
    if best > 0.5 and 1 - best < 0.6 * (1 - dice):
        steps = [(down, "down", "up"), (right, "right", "left")]
        moves = " and ".join(f"{abs(n)} {one if n > 0 else other}" for n, one, other in steps if n)
        return Disagreement(
            suspicion, Problem.SHIFTED, f"The labels fit if moved {moves}, in pixels."
        )

    kinds = len(maps.names)
    pairs = (true.astype(np.intp) * kinds + predicted).ravel()
    shares = np.bincount(pairs, weights.ravel(), kinds**2).reshape(kinds, kinds) / total
    missing, extra, confused = shares[0].sum(), shares[:, 0].sum(), shares[1:, 1:]
    # Where every pixel has a class, another image's labels confuse classes too, but many of them.
    if confused.sum() > 0.5 and (confused.max() > 0.5 or not true.all()):
        ours, theirs = (maps.names[1 + n] for n in divmod(int(confused.argmax()), kinds - 1))
        detail = f"What is labelled {ours!r} looks like {theirs!r}."
        return Disagreement(suspicion, Problem.WRONG_CLASS, detail)
    if dice < _UNRELATED_DICE and max(missing, extra) < 0.97:
        return Disagreement(suspicion, Problem.SWAPPED, "The labels hardly overlap what is seen.")
    if missing >= extra:
        name, where = maps.names[shares[0].argmax()], _where(weights * (true == 0))
        detail = f"The model sees {name!r} outside the labels, most clearly {where}."
        return Disagreement(suspicion, Problem.MISSING_OBJECT, detail)
    name, where = maps.names[shares[:, 0].argmax()], _where(weights * (predicted == 0))
    detail = f"The model does not see all that is labelled {name!r}, least of all {where}."
    return Disagreement(suspicion, Problem.EXTRA_LABEL, detail)


def _best_shift(true: np.ndarray, predicted: np.ndarray) -> tuple[float, float, list[int]]:
    """Returns the Dice score as it is, the best that moving the labels gives, and that move."""
    shape = true.shape
    small = fit(shape, (_SEARCH_SIDE,) * 2).scaled if max(shape) > _SEARCH_SIDE else shape
    true, predicted = (each[nearest(shape, small)] for each in (true, predicted))
    areas = np.bincount(np.append(true, predicted))[1:]
    shared = np.zeros([2 * side - 1 for side in small])
    commonest = 1 + np.argsort(-areas)[:_SEARCH_CLASSES]
    for place in commonest:
        shared += scipy.signal.correlate(
            1.0 * (predicted == place), 1.0 * (true == place), method="fft"
        )
    dices = 2 * shared.round() / max(areas[commonest - 1].sum(), 1)
    reach = [int(side * _MOST_SHIFT) for side in small]
    near = dices[tuple(slice(side - 1 - r, side + r) for side, r in zip(small, reach, strict=True))]
    move = (np.array(np.unravel_index(near.argmax(), near.shape)) - reach) * shape / small
    return float(near[tuple(reach)]), float(near.max()), move.round().astype(int).tolist()


def _where(weights: np.ndarray) -> str:
    numbers, count = scipy.ndimage.label(weights > weights.max() / 4)
    largest = 1 + scipy.ndimage.sum_labels(weights, numbers, range(1, count + 1)).argmax()
    row, column = np.argwhere(numbers == largest).mean(axis=0).round().astype(int)
    return f"at x={column}, y={row}"


class Sketches:
    """Small pictures of labels that seem swapped, by which to find the image that they fit."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._true: list[np.ndarray] = []
        self._predicted: list[np.ndarray] = []
        self._ids = {BACKGROUND: 0}

    def add(self, key: str, maps: ClassMaps) -> None:
        ids = np.array(
            [self._ids.setdefault(name, len(self._ids)) for name in maps.names], np.int16
        )
        true, predicted = (ids[m[nearest(m.shape, _SKETCH)]].ravel() for m in maps[1:3])
        self._keys.append(key)
        self._true.append(true)
        self._predicted.append(predicted)

    def partners(self) -> dict[str, str]:
        """Returns the sample whose prediction each one's labels fit, where one clearly does."""
        predicted, partners = np.array(self._predicted), {}
        for key, true in zip(self._keys, self._true, strict=True):
            shared = ((predicted == true) & (true > 0)).sum(axis=1)
            dices = 2 * shared / np.maximum((predicted > 0).sum(axis=1) + (true > 0).sum(), 1)
            if dices.max() > 0.7 and self._keys[dices.argmax()] != key:
                partners[key] = self._keys[dices.argmax()]
        return partners
