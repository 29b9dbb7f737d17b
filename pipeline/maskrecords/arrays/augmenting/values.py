"""The changes that move no pixel: colour jitter, gamma, blur and noise."""

import math

import numpy as np

from maskrecords.planning.augment import Augment
from maskrecords.planning.draws import Draws
from maskrecords.samples.colors import CHROMA, CHROMA_TURNED, LUMA
from maskrecords.samples.resizing import as_type


def jitter_color(
    image: np.ndarray, is_known: np.ndarray, augment: Augment, draws: Draws
) -> np.ndarray:
    """Changes the colours of `[H, W, C]` as stored. Padding stays 0."""

    def draw(name: str, middle: float = 1) -> float:
        amount = getattr(augment, name)
        return draws.uniform(name, middle - amount, middle + amount).item()

    values, channels = image.astype(np.float32), image.shape[2]
    mean = values.sum(dtype=np.float64).item() / max(channels * np.count_nonzero(is_known), 1)
    if channels == 3 and (augment.saturation or augment.hue):
        angle = 2 * math.pi * draw("hue", 0)
        chroma = math.cos(angle) * CHROMA + math.sin(angle) * CHROMA_TURNED
        values = values @ (draw("saturation") * chroma + LUMA).T
    brightness, contrast = draw("brightness"), draw("contrast")
    values *= brightness * contrast
    values += is_known[..., None] * np.float32(brightness * (1 - contrast) * mean)
    return as_type(values, image.dtype)


def degrade(
    image: np.ndarray, is_known: np.ndarray, augment: Augment, draws: Draws, place: int
) -> np.ndarray:
    """Applies gamma, blur and noise to the known pixels. `place` is the frame's in its window."""
    if not is_known.any():
        return image
    values, inside = image.astype(np.float32), is_known[..., None]
    low = values.min(initial=np.inf, where=inside)
    span = values.max(initial=-np.inf, where=inside) - low
    if augment.gamma and span:
        most = math.log1p(augment.gamma)
        power = math.exp(draws.uniform("gamma", -most, most).item())
        values = low + span * (np.where(inside, values - low, 0) / span) ** power
    if augment.blur:
        steps = np.arange(-augment.blur_radius, augment.blur_radius + 1, dtype=np.float32)
        kernel = np.exp(
            -0.5 * (steps / max(draws.uniform("blur", 0, augment.blur).item(), 1e-3)) ** 2
        )
        planes = np.dstack([np.where(inside, values, 0), is_known])
        sums = _convolve(_convolve(planes, kernel, 0), kernel, 1)
        values = sums[..., :-1] / np.maximum(sums[..., -1:], 1e-30)
    if augment.noise:
        deviation = span * draws.uniform("noise", 0, augment.noise).item()
        generator = np.random.default_rng(draws.integers("grain", 2) + place)
        values += deviation * generator.standard_normal(values.shape, np.float32)
    return np.where(inside, as_type(values, image.dtype), image)


def _convolve(planes: np.ndarray, kernel: np.ndarray, axis: int) -> np.ndarray:
    margins = [[len(kernel) // 2 * (other == axis)] * 2 for other in range(3)]
    padded, sums = np.pad(planes, margins).swapaxes(0, axis), np.zeros_like(planes)
    along = sums.swapaxes(0, axis)
    for tap, weight in enumerate(kernel):
        along += padded[tap : tap + len(along)] * weight
    return sums
