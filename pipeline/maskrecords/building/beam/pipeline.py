"""Runs a build's Beam pipeline on the runner that the options name."""

from collections.abc import Sequence

import apache_beam as beam

from maskrecords.building.beam import transforms
from maskrecords.building.planning import Plan
from maskrecords.building.runners import launching


def run_pipeline(plan: Plan, root: str, saved_scans: Sequence[str], shards: int) -> None:
    """Writes the samples of a saved scan to `shards` shards, and returns once all are written."""

    def add_steps(pipeline: beam.Pipeline) -> None:
        _ = (
            pipeline
            | transforms.ScanFolders(plan, saved=saved_scans)
            | transforms.GroupMasks(plan)
            | transforms.NormalizeShapes(plan)
            | transforms.WriteRecords(plan, root)
        )

    launching.run(plan.options.beam_args, plan.options.workers, shards, add_steps, "write")
