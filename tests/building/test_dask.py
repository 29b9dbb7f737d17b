"""Builds on a real Dask scheduler with two worker processes, all on loopback."""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import maskrecords
from tests.support import slow_layout
from tests.support.folders import records_by_key
from tests.support.processes import free_ports, running, wait_until
from tests.support.sources import write_source

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    """Yields the options that select the cluster, and its workers."""
    from distributed import Client

    port, *pages = free_ports(4)
    address = f"tcp://127.0.0.1:{port}"
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard"]
            page = ["--dashboard-address", f"127.0.0.1:{pages.pop()}"]
            command = [sys.executable, "-m", "dask", *arguments, *local, *page]
            return stack.enter_context(running(*command, stderr=subprocess.DEVNULL))

        start("scheduler", "--port", port)
        workers = [start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield {"runner": "DaskRunner", "dask_client_address": address, "workers": 0}, workers


def test_records_equal_the_local_runner_s(cluster, built, tmp_path):
    maskrecords.build(built.src, tmp_path, **cluster[0])
    assert records_by_key(tmp_path) == records_by_key(built.out)


def test_both_workers_take_part_and_each_sample_is_decoded_once(cluster, tmp_path):
    options, workers = cluster
    write_source(tmp_path / "src", 260, shapes=[(8, 8)])
    maskrecords.build(tmp_path / "src", tmp_path / "out", layout=slow_layout.REFERENCE, **options)
    processes, images = zip(*slow_layout.drawn(tmp_path / "src"), strict=True)
    assert set(processes) == {worker.pid for worker in workers}
    assert len(images) == len(set(images)) == 260


def test_the_build_finishes_when_a_worker_is_killed(cluster, tmp_path):
    options, (victim, _) = cluster
    src = tmp_path / "src"
    truths = write_source(src, 260, shapes=[(8, 8)])

    def kill_midway():
        wait_until(lambda: [pid for pid, _ in slow_layout.drawn(src)].count(victim.pid) > 5, "work")
        victim.kill()

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_midway)
        maskrecords.build(src, tmp_path / "out", layout=slow_layout.REFERENCE, **options)
        killed.result()
    assert len(slow_layout.drawn(src)) > 260, "The dead worker's samples must have been redone."
    images = [(s.key, s.image.tobytes()) for s in maskrecords.read_samples(tmp_path / "out")]
    assert images == [(key, truth.image.tobytes()) for key, truth in truths.items()]
    assert maskrecords.verify(tmp_path / "out").ok
