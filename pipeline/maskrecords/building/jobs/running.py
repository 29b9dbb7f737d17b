"""Runs the jobs of one build, each on the Beam runner or, if it is small, in this process."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

from maskrecords import console, storage
from maskrecords.building.jobs.job import Job, JobFolder, run_here
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.errors import MaskRecordsError

_Result = TypeVar("_Result")

_RUN_JOB = "maskrecords.building.beam.pipeline:run_job"
_RUN_ALONE = "maskrecords.building.jobs.job:run_alone"


class Jobs:
    """The files of its jobs are deleted when it is closed.

    `get_folder` returns a folder that all workers can write to. Without it, a temporary one is
    used, and so is the local runner.
    """

    def __init__(
        self, beam_args: Sequence[str], workers: int | None, get_folder: Callable[[], str] | None
    ) -> None:
        self._beam_args = beam_args if get_folder else (*beam_args, "--runner=DirectRunner")
        self._workers = workers
        self._get_folder = get_folder
        self._names_runner = bool(get_folder) and any(
            argument.startswith(("--runner", "--direct_")) for argument in beam_args
        )
        self._numbers = itertools.count()
        self._helpers: dict[tuple[str, str], HelperProcess] = {}
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def close(self) -> None:
        for helper in self._helpers.values():
            helper.stop()
        self._stack.close()

    def prepare(self, kind: type[Job[Any]], is_brief: bool = False) -> HelperProcess:
        """Starts the imports for a job that is likely to come. Forked workers share them."""
        function = _RUN_ALONE if self._runs_alone(kind.task, is_brief) else _RUN_JOB
        if (kind.task, function) not in self._helpers:
            if unneeded := self._helpers.pop((kind.task, _RUN_ALONE), None):
                unneeded.stop()
            self._helpers[kind.task, function] = HelperProcess(
                kind.task, function, self._workers == 0, needs=[kind.__module__]
            )
        self._helpers[kind.task, function].start()
        return self._helpers[kind.task, function]

    def _runs_alone(self, task: str, is_brief: bool) -> bool:
        """Beam is used if the options ask for it, or if it has been loaded anyway."""
        is_asked_for = self._workers is not None or self._names_runner
        return is_brief and not is_asked_for and (task, _RUN_JOB) not in self._helpers

    def run(
        self,
        job: Job[_Result],
        roots: Sequence[Any],
        keys: int,
        is_small: bool,
        is_brief: bool = False,
    ) -> Iterator[_Result]:
        """Yields a job's results, in the order of their keys, of which there are about `keys`.

        A job that `is_brief` takes less time than starting Beam does. It still gets a process of
        its own, so that a decoder's crash is reported with the sample that caused it.
        """
        with console.progress(job.task.capitalize(), keys) as advance:
            if (is_small or self._workers == 0) and not self._names_runner:
                for result in run_here(job, roots):
                    advance(1)
                    yield result
                return
            helper = self.prepare(type(job), is_brief)
            if self._runs_alone(job.task, is_brief):
                yield from helper.call(job, roots, self._beam_args)
                return
            folder, finished = self._new_folder(job.name), 0

            def show_progress() -> None:
                nonlocal finished
                earlier, finished = finished, len(folder.saved("results"))
                advance(finished - earlier)

            # Some runners never spread work wider than its roots.
            width = max(len(roots), keys)
            folder.write("job", job)
            for number in range(width):
                folder.write(f"roots/{number}", roots[number : number + 1])
            arguments = folder, width, job.name, self._beam_args, self._workers
            try:
                helper.call(*arguments, while_waiting=show_progress)
            except MaskRecordsError as failure:
                for error in folder.saved("errors"):
                    raise error.load() from failure
                raise
        yield from (result.load() for result in folder.saved("results"))

    def _new_folder(self, name: str) -> JobFolder:
        if not self._get_folder:
            return JobFolder(self._stack.enter_context(tempfile.TemporaryDirectory()))
        path = storage.join(self._get_folder(), f"{next(self._numbers)}-{name}")
        self._stack.callback(_delete_folder, path)
        return JobFolder(path)


def _delete_folder(path: str) -> None:
    """What is left is deleted by the next build that publishes."""
    with contextlib.suppress(OSError):
        for file in storage.list_files(path):
            storage.delete(storage.join(path, file.path))
        storage.delete_empty_folders(path)


def lost_work(what: str, expected: int, found: int) -> MaskRecordsError:
    """Returns the error for a runner that reported success without having done everything once."""
    return MaskRecordsError(
        f"Expected the workers to account for {expected:,} {what}, found {found:,}. Check that all "
        "see the same SRC and OUT and run the same maskrecords, then run the command again."
    )
