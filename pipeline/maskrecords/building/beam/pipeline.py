"""Runs one of a build's jobs as a Beam pipeline."""

from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam

from maskrecords import storage
from maskrecords.building.jobs.job import JobFolder
from maskrecords.building.runners import launching


def run_job(
    folder: JobFolder, roots: int, name: str, beam_args: Sequence[str], workers: int | None
) -> None:
    def add_steps(pipeline: beam.Pipeline) -> None:
        _ = (
            pipeline
            | "Roots" >> beam.Create(range(roots))
            | "Route"
            >> beam.FlatMap(_route, folder, beam_args).with_output_types(tuple[str, bytes])
            | "Group" >> beam.GroupByKey()
            | "Finish" >> beam.Map(_finish, folder, beam_args)
        )

    launching.run(beam_args, workers, roots, add_steps, name)


def _route(number: int, folder: JobFolder, beam_args: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    storage.configure(beam_args)
    return folder.route(number)


def _finish(group: tuple[str, Iterable[bytes]], folder: JobFolder, beam_args: Sequence[str]) -> str:
    storage.configure(beam_args)
    folder.finish(*group)
    return group[0]
