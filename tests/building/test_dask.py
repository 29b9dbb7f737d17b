"""Builds on a real Dask scheduler with two worker processes, all on loopback."""

import logging
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import maskrecords
from deploy.clusters.dask_cluster import running_dask
from tests.support import slow_layout
from tests.support.folders import records_by_key
from tests.support.jobs import assert_no_more_work, underway
from tests.support.processes import wait_until
from tests.support.sources import write_source

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with running_dask() as dask:
        yield dask


def build(cluster, src, out, **options):
    return maskrecords.build(src, out, beam_args=cluster.flags, workers=0, **options)


def test_records_equal_the_local_runner_s(cluster, built, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "maskrecords"):
        build(cluster, built.src, tmp_path)
    assert records_by_key(tmp_path) == records_by_key(built.out)
    assert "The Dask job of Client-maskrecords-write-" in caplog.text


def test_both_workers_take_part_and_each_sample_is_decoded_once(cluster, tmp_path):
    write_source(tmp_path / "src", 260, shapes=[(8, 8)])
    build(cluster, tmp_path / "src", tmp_path / "out", layout=slow_layout.REFERENCE)
    processes, images = zip(*slow_layout.drawn(tmp_path / "src"), strict=True)
    assert set(processes) == {worker.pid for worker in cluster.workers}
    assert len(images) == len(set(images)) == 260


def test_an_interrupt_stops_the_tasks_that_are_running(cluster, tmp_path):
    with underway(tmp_path, *cluster.flags) as command:
        command.send_signal(signal.SIGTERM)
        _, errors = command.communicate(timeout=120)
    assert "Cancelling the Dask job of Client-maskrecords-write-" in errors
    assert "The job has stopped." in errors
    assert_no_more_work(tmp_path)


def test_the_build_finishes_when_a_worker_is_killed(cluster, tmp_path):
    victim = cluster.workers[0]
    src = tmp_path / "src"
    truths = write_source(src, 260, shapes=[(8, 8)])

    def kill_midway():
        wait_until(lambda: [pid for pid, _ in slow_layout.drawn(src)].count(victim.pid) > 5, "work")
        victim.kill()

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_midway)
        build(cluster, src, tmp_path / "out", layout=slow_layout.REFERENCE)
        killed.result()
    assert len(slow_layout.drawn(src)) > 260, "The dead worker's samples must have been redone."
    images = [(s.key, s.image.tobytes()) for s in maskrecords.read_samples(tmp_path / "out")]
    assert images == [(key, truth.image.tobytes()) for key, truth in truths.items()]
    assert maskrecords.verify(tmp_path / "out").ok
