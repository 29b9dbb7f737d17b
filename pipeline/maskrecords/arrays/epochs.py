"""The current epoch, in memory that worker processes share, so that they see it change."""

import logging
import multiprocessing
from typing import Any

from maskrecords.internals.multiprocessing import pickle_for_new_processes

_LOG = logging.getLogger(__name__)

_NUMBER, _READS = 0, 1
_NOT_COUNTING = -1
# Looking at a few samples again and again is not yet training.
_SPARE_READS = 64


class SharedEpoch:
    """A number that is 0 until it is set. A plain copy or pickle of it is no longer shared."""

    def __init__(self, values: Any = (0, 0)) -> None:
        is_shared = not isinstance(values, tuple)
        self._values = values if is_shared else multiprocessing.RawArray("q", values)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedEpoch, (tuple(self._values),)

    @property
    def number(self) -> int:
        return self._values[_NUMBER]

    def set(self, number: int) -> None:
        self._values[:] = number, _NOT_COUNTING

    def count_read(self, length: int) -> None:
        """Warns once if more than an epoch of this length is read, and none was ever set."""
        if (reads := self._values[_READS]) == _NOT_COUNTING:
            return
        is_too_many = reads > length + _SPARE_READS
        self._values[_READS] = _NOT_COUNTING if is_too_many else reads + 1
        if is_too_many:
            _LOG.warning(
                "An ArrayDataset is giving its samples the same augmentation as in the last epoch. "
                "Call its set_epoch(epoch) before each epoch, or read with get(index, epoch)."
            )


pickle_for_new_processes(SharedEpoch, lambda epoch: (SharedEpoch, (epoch._values,)))
