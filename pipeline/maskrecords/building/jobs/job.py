"""A job: plain functions on both sides of one shuffle, which any runner or this process can run."""

import abc
import collections
import contextlib
import dataclasses
import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import cloudpickle
import imagecodecs

from maskrecords import storage
from maskrecords.building.runners import current_sample
from maskrecords.errors import MaskRecordsError
from maskrecords.sources.lister import IndivisibleError, TooLargeError

_Value = TypeVar("_Value")
_Result = TypeVar("_Result")

_PACKED_AT_ONCE = 50_000


def _dumps(value: Any) -> bytes:
    """Unlike pickle, this can carry the annotations that a user's script defines."""
    return bytes(imagecodecs.zstd_encode(cloudpickle.dumps(value), level=1))


def _loads(data: bytes) -> Any:
    return pickle.loads(imagecodecs.zstd_decode(data))


@dataclasses.dataclass(frozen=True)
class Saved(Generic[_Value]):
    """A value that one job leaves for another: its bytes, or the path of a file with them."""

    data: bytes | str

    def load(self) -> _Value:
        return _loads(storage.read_bytes(self.data) if isinstance(self.data, str) else self.data)


Save = Callable[[Any], Saved[Any]]


def keep(value: _Value) -> Saved[_Value]:
    return Saved(_dumps(value))


class Job(abc.ABC, Generic[_Result]):
    """Routes the values that come of each root to keys, and then finishes each key.

    Both steps may be run twice for the same input. Results should be small, with whatever grows
    with the source given to `save`.

    Attributes:
        name: A word for the runner's list of jobs.
        task: What it does, for messages and for its progress bar.
    """

    name: ClassVar[str]
    task: ClassVar[str]

    def route(self, root: Any) -> Iterable[tuple[str, Any]]:
        """By default, each root is a key with its one value."""
        return [root]

    @abc.abstractmethod
    def finish(self, key: str, values: list[Any], save: Save) -> _Result: ...


def packed(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, bytes]]:
    """Packs the values of each key together, since a runner's cost is mostly by the element."""
    remaining = iter(pairs)
    while batch := list(itertools.islice(remaining, _PACKED_AT_ONCE)):
        by_key = collections.defaultdict(list)
        for key, value in batch:
            by_key[key].append(value)
        yield from ((key, _dumps(values)) for key, values in by_key.items())


def unpacked(packs: Iterable[bytes]) -> list[Any]:
    return [value for pack in packs for value in _loads(pack)]


def run_here(job: Job[_Result], roots: Iterable[Any]) -> Iterator[_Result]:
    """Yields the results in the order of their keys."""
    by_key = collections.defaultdict(list)
    for root in roots:
        for key, pack in packed(job.route(root)):
            by_key[key].append(pack)
    for key in sorted(by_key):
        yield job.finish(key, unpacked(by_key.pop(key)), keep)


def run_alone(job: Job[_Result], roots: Iterable[Any], beam_args: Sequence[str]) -> list[_Result]:
    """Does the same in a helper process."""
    storage.configure(beam_args)
    return list(run_here(job, roots))


@dataclasses.dataclass(frozen=True)
class JobFolder:
    """Where a job on a runner finds itself and its roots, and leaves its results.

    Not every runner can hand back a value, and a pipeline's definition has room only for few.
    """

    path: str

    def write(self, name: str, value: Any) -> Saved[Any]:
        current_sample.announce("")  # A cancelled job ends here, and writes no more.
        path = storage.join(self.path, f"{name}.scan")
        storage.write_bytes(path, _dumps(value), durable=False)
        return Saved(path)

    def saved(self, folder: str) -> list[Saved[Any]]:
        """Returns what has been written to one of its folders, in the order of the names."""
        files = storage.list_files(storage.join(self.path, folder))
        names = sorted(f.path.removesuffix(".scan") for f in files if f.path.endswith(".scan"))
        return [Saved(storage.join(self.path, f"{folder}/{name}.scan")) for name in names]

    def route(self, number: int) -> Iterator[tuple[str, bytes]]:
        with self._keeping_errors():
            for root in Saved[list[Any]](storage.join(self.path, f"roots/{number}.scan")).load():
                yield from packed(_job_in(self.path).route(root))

    def finish(self, key: str, packs: Iterable[bytes]) -> None:
        numbers = itertools.count()
        with self._keeping_errors():
            result = _job_in(self.path).finish(
                key,
                unpacked(packs),
                lambda value: self.write(f"saved/{key}-{next(numbers)}", value),
            )
        self.write(f"results/{key}", result)

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """A runner hands on only the text of an error."""
        try:
            yield
        except (MaskRecordsError, IndivisibleError, TooLargeError, PermissionError) as error:
            self.write("errors/last", error)
            raise


@functools.lru_cache(maxsize=1)
def _job_in(folder: str) -> Job[Any]:
    return Saved[Job[Any]](storage.join(folder, "job.scan")).load()
