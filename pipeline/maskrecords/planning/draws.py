"""Random numbers that follow from the seed, a sample's key, its epoch and a name.

`feeding.augmenting.draws` computes the same numbers with graph ops, so both readers augment alike.
"""

import functools

import numpy as np

from maskrecords.text import stable_fraction

MIXING = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
"""The rounds of SplitMix64's finalizer, each a shift and a factor."""


def mix(values: np.ndarray) -> np.ndarray:
    """Maps uint64 to uint64, one to one, so that each bit depends on all."""
    for shift, factor in MIXING:
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values


@functools.lru_cache(maxsize=256)
def salts(seed: int, name: str, count: int) -> np.ndarray:
    """Returns uint64 `[count]`, which set one name's numbers apart from all others."""
    fractions = [stable_fraction(f"{seed}/{name}/{index}", "draw") for index in range(count)]
    return (np.array(fractions) * 2**53).astype(np.uint64)


class Draws:
    """The numbers of one sample in one epoch.

    Each has a name, so turning one augmentation on does not change what another draws.
    """

    def __init__(self, seed: int, key: str, epoch: int) -> None:
        self._seed, self._key, self._epoch = seed, key, epoch

    @functools.cached_property
    def _identity(self) -> np.ndarray:
        letters = np.frombuffer(self._key.encode(), np.uint8)
        placed = np.arange(len(letters), dtype=np.uint64) * np.uint64(256) + letters
        return mix(mix(placed).sum(keepdims=True) + np.uint64(self._epoch))

    def integers(self, name: str, count: int) -> np.ndarray:
        """Returns int64 `[count]` in `[0, 2**53)`."""
        mixed = mix(self._identity + salts(self._seed, name, count))
        return (mixed >> np.uint64(11)).astype(np.int64)

    def uniform(self, name: str, low: float = 0, high: float = 1, count: int = 1) -> np.ndarray:
        """Returns float64 `[count]` in `[low, high)`."""
        return low + (high - low) / 2**53 * self.integers(name, count)
