"""Whole builds and updates of a source that counts as large."""

import json
import shutil

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import maskrecords
from maskrecords import building
from maskrecords.building.jobs import running
from maskrecords.building.scanning import listings
from tests.support.division import small_limits
from tests.support.folders import file_contents, records_by_key
from tests.support.sources import assert_samples_equal_truths, save_image, write_source

pytestmark = pytest.mark.slow

ON_A_RUNNER = {"workers": 0, "runner": "DirectRunner"}


@pytest.fixture(autouse=True)
def large(built, caplog):
    with small_limits():
        yield
    assert "one piece" not in " ".join(record.message for record in caplog.get_records("call"))


def change_eval_samples(own):
    """Changes that need no new analysis keep a test quick."""
    changed, removed = [sample.key for sample in maskrecords.read_samples(own.out, "eval")][:2]
    own.truths[changed].image ^= 1
    save_image(own.src / changed / "images/image.png", own.truths[changed].image)
    shutil.rmtree(own.src / removed)
    del own.truths[removed]


def test_a_runner_lists_groups_compares_copies_and_decodes(own, monkeypatch):
    monkeypatch.setattr(listings, "MOST_FILES_HERE", 0)
    monkeypatch.setattr(listings, "_MOST_FILES_AGAIN", 0)
    change_eval_samples(own)
    (own.src / "notes.txt").write_text("Taken in May.")
    result = maskrecords.build(own.src, own.out, **ON_A_RUNNER)
    assert (result.decoded, result.removed, result.changes["changed"]) == (1, 1, 1)
    assert result.files["listed"] == sum(path.is_file() for path in own.src.rglob("*"))
    assert json.loads((own.out / "unused.jsonl").read_text())["path"] == "notes.txt"
    assert_samples_equal_truths(maskrecords.read_samples(own.out), own.truths)
    assert not (own.out / ".work").exists()


def test_the_parts_find_every_sample_where_the_whole_source_left_it(own):
    before = file_contents(own.out / "shards")
    result = maskrecords.build(own.src, own.out, workers=0, max_rejected=0.5)
    assert (result.decoded, result.removed, result.changed) == (0, 0, False)
    assert file_contents(own.out / "shards") == before


def test_a_dry_run_and_the_guards_count_over_all_parts(own):
    write_source(own.src, 3, seed=1, prefix="new")
    for folder in own.src.glob("s00?"):
        shutil.rmtree(folder)
    result = maskrecords.build(own.src, own.out, dry_run=True, workers=0)
    assert (result.samples, result.removed) == (13, 10)
    assert "10 of the last version's 20" in result.problems[0]
    with pytest.raises(maskrecords.DataError, match=r"10 of the last version's 20.*s000 is one"):
        maskrecords.build(own.src, own.out, workers=0)


@pytest.mark.parametrize("job", ["name", "claim", "scan", "write"])
def test_a_runner_that_loses_work_publishes_nothing(own, built, monkeypatch, job):
    def losing(found, roots):
        results = list(run_here(found, roots))
        return iter(results[1:] if found.name == job else results)

    run_here = running.run_here
    monkeypatch.setattr(running, "run_here", losing)
    change_eval_samples(own)
    with pytest.raises(maskrecords.MaskRecordsError, match="Expected the workers to account for"):
        maskrecords.build(own.src, own.out, workers=0)
    assert records_by_key(own.out) == records_by_key(built.out)


def test_a_worker_s_error_arrives_as_it_was_raised(own):
    (own.src / "samples.jsonl").write_text('{"folder": "s000"}')
    (own.src / "s003/classes.txt").write_text("cell")
    (own.src / "s004/classes.txt").write_text("dust")
    with pytest.raises(maskrecords.UsageError, match="--first-value 0"):
        maskrecords.build(own.src, own.out, **ON_A_RUNNER)


def test_the_public_transforms_scan_in_parts(own, built):
    plan = building.plan_build(own.src, workers=0)
    assert plan.division.claims.parts > 3
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        entries = pipeline | building.ScanFolders(plan) | building.GroupMasks(plan)
        _ = entries | building.NormalizeShapes(plan) | building.WriteRecords(plan, own.out)
    building.publish(plan, own.out)
    assert records_by_key(own.out) == records_by_key(built.out)
