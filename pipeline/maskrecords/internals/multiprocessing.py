"""The undocumented parts of `multiprocessing`: how it pickles what a new process is given."""

import multiprocessing.context
import multiprocessing.reduction
from collections.abc import Callable
from typing import Any


def pickle_for_new_processes(kind: type, reduce: Callable[[Any], tuple[Any, ...]]) -> None:
    """Has `reduce` pickle a class for a process that is starting, and `__reduce__` elsewhere.

    Only such a process can be given shared memory.
    """

    def choose(value: Any) -> Any:
        is_starting = multiprocessing.context.get_spawning_popen() is not None
        return reduce(value) if is_starting else value.__reduce__()

    multiprocessing.reduction.ForkingPickler.register(kind, choose)
