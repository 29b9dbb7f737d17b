"""Brings a data set's shards up to date with its source, doing only what the changes ask for."""

import dataclasses
import logging
from collections.abc import Callable, Iterable

import cloudpickle

from maskrecords import console, storage
from maskrecords.building.planning import Plan
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.building.sharding import Sharding
from maskrecords.errors import MaskRecordsError
from maskrecords.sources.entry import Entry
from maskrecords.sources.survey import Survey
from maskrecords.versions.copying import copy_samples
from maskrecords.versions.difference import Changes, WantedSample, compare
from maskrecords.versions.inventory import Inventory
from maskrecords.versions.workspace import Workspace

_LOG = logging.getLogger(__name__)

_SCAN_SAMPLES = 2_000


def writer(inline: bool) -> HelperProcess:
    function = "maskrecords.building.beam.pipeline:run_pipeline"
    return HelperProcess("writing records", function, inline)


def update_shards(
    survey: Survey,
    plan: Plan,
    inventory: Inventory,
    helper: HelperProcess,
    on_work: Callable[[], None],
) -> tuple[Changes, set[str]]:
    """Copies and decodes what is outdated. Returns the final state and the decoded keys.

    New shards are added to `inventory`. `on_work` is called once it is clear that there are any.
    """
    wanted = _wanted_samples(survey.entries, plan)
    changes = compare(wanted, inventory, plan.encoder.fingerprints)
    if not changes.pending and not changes.moves:
        return changes, set()

    on_work()
    workspace = Workspace(inventory.root, plan.run)
    if changes.pending:
        helper.start()
    if changes.moves:
        with console.progress("Copying unchanged samples", len(changes.moves)) as advance:
            for count in copy_samples(workspace, changes.moves):
                advance(count)
        inventory.add_work()
    if changes.pending:
        _decode(survey, plan, inventory, changes, helper)

    # A runner may report success without having written everything, so the receipts are checked.
    after = compare(wanted, inventory, plan.encoder.fingerprints)
    if missing := [*after.pending, *(move.sample.key for move in after.moves)]:
        raise MaskRecordsError(
            f"Expected a receipt for every sample, found none for {len(missing):,}, such as "
            f"{missing[0]}. Check that all workers see the same SRC and OUT and run the same "
            "maskrecords, then run the command again."
        )
    return after, set(changes.pending) - {rejected.key for rejected in after.rejections}


def _wanted_samples(entries: Iterable[Entry], plan: Plan) -> dict[str, WantedSample]:
    shapes, fingerprints = plan.options.shapes(), plan.encoder.fingerprints
    return {
        entry.key: WantedSample(
            fingerprints.of_entry(entry, shapes),
            plan.split_rule.split_of(entry),
            entry.group,
            not entry.is_labelled,
        )
        for entry in entries
    }


def _decode(
    survey: Survey, plan: Plan, inventory: Inventory, changes: Changes, helper: HelperProcess
) -> None:
    new = set(changes.pending) - changes.repairs.keys()
    entries = [entry for entry in survey.entries if entry.key in new]
    counts = plan.sharding_for(entries).counts
    shards = sum(counts.values()) + len(set(changes.repairs.values()))
    # Writing needs neither of the user's objects, and loading the function would load TensorFlow.
    options = plan.options.model_copy(update={"layout": None, "preprocessing_fn": None})
    sharding = Sharding(counts, changes.repairs)
    plan = dataclasses.replace(plan, source=None, unused=(), options=options, sharding=sharding)
    scans = _save_scan(Workspace(inventory.root, plan.run), survey, changes.pending, shards)
    _LOG.debug("Writing %d samples to %d shards.", len(changes.pending), shards)
    with console.progress("Writing records", len(changes.pending)) as advance:
        helper.call(
            plan, inventory.root, scans, shards, while_waiting=lambda: advance(inventory.add_work())
        )
        inventory.add_work()


def _save_scan(workspace: Workspace, survey: Survey, keys: list[str], shards: int) -> list[str]:
    """Hands the scan over in files: a pipeline's definition has no room for millions of paths.

    Some runners never spread work wider than its roots, so there is a file for each shard.
    """
    count = max(shards, len(keys) // _SCAN_SAMPLES)
    scans = [workspace.path(f"{number}.scan") for number in range(count)]
    for number, path in enumerate(scans):
        parts = [part for key in keys[number::count] for part in survey.found[key]]
        storage.write_bytes(path, cloudpickle.dumps(parts), durable=False)
    return scans
