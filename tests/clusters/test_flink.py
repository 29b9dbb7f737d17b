"""Builds on a real Flink with two task managers. `make test-flink` runs these."""

import contextlib
import logging
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import maskrecords
from deploy.flink.cluster import running_flink
from maskrecords.layouts import Entry, Layout
from tests.support import slow_layout
from tests.support.folders import records_by_key
from tests.support.jobs import assert_no_more_work, require_java, underway
from tests.support.processes import wait_until
from tests.support.sources import write_source

pytestmark = pytest.mark.slow

SAMPLES = 200


@pytest.fixture(scope="module")
def flink():
    require_java()
    with running_flink() as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def _hear_the_job(caplog):
    caplog.set_level(logging.INFO, "maskrecords")


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """A source of several shards, and the local runner's records for it."""
    folder = tmp_path_factory.mktemp("slow")
    write_source(folder / "src", SAMPLES, shapes=[(8, 8)])
    maskrecords.build(folder / "src", folder / "out", layout=slow_layout.REFERENCE, workers=0)
    return folder / "src", records_by_key(folder / "out")


@pytest.fixture(scope="module")
def no_restarts(flink):
    """Gives the cluster Flink's default, which is to restart nothing. Its tests come last."""
    flink.start_over(restart_strategy="none")


def state_of(flink, log):
    """Returns the state that Flink gives for the last job that the log names."""
    job = re.findall(r"Flink job ([0-9a-f]{32})", log)[-1]
    return flink.api.call(f"jobs/{job}/status")["status"]


def build_meanwhile(src, out, flags, midway):
    """Builds slowly, and calls `midway` with the id of a worker that is within its shard."""
    os.remove(f"{src}.log")

    def act():
        wait_until(lambda: len(slow_layout.drawn(src)) > 5, "work")
        return midway(slow_layout.drawn(src)[0][0])

    with ThreadPoolExecutor() as pool:
        acted = pool.submit(act)
        maskrecords.build(src, out, layout=slow_layout.REFERENCE, beam_args=flags, workers=0)
        return acted.result()


def test_a_job_server_of_the_build_s_own_gives_the_local_runner_s_records(
    flink, built, tmp_path, caplog
):
    before = psutil.Process().children()
    maskrecords.build(built.src, tmp_path, beam_args=flink.jar_flags, workers=0)
    assert records_by_key(tmp_path) == records_by_key(built.out)
    assert state_of(flink, caplog.text) == "FINISHED"
    assert psutil.Process().children() == before


def test_both_task_managers_decode_and_all_listens_on_loopback(flink, slow, tmp_path):
    src, records = slow

    def look(worker):
        seen = set()

        def sees_both():
            with contextlib.suppress(psutil.Error, LookupError):
                seen.add(flink.task_manager_of(slow_layout.drawn(src)[-1][0]).pid)
            return len(seen) == 2

        addresses = flink.servers.addresses()
        wait_until(sees_both, "both task managers to decode", seconds=60)
        return addresses

    assert build_meanwhile(src, tmp_path, flink.flags, look) == {"127.0.0.1"}
    assert len(slow_layout.drawn(src)) == SAMPLES
    assert records_by_key(tmp_path) == records


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interrupt_cancels_the_job_in_flink(flink, tmp_path, number):
    # Without --flink_master, the build has to ask the job server where Flink is.
    flags = [flag for flag in flink.flags if not flag.startswith("--flink_master")]
    with underway(tmp_path, *flags, "--parallelism=1") as command:
        command.send_signal(number)
        # The helper process shares this pipe, so this waits for it too.
        _, errors = command.communicate(timeout=120)
    assert state_of(flink, errors) == "CANCELED"
    assert "The job has stopped." in errors
    assert "Traceback" not in errors
    assert_no_more_work(tmp_path)


def test_flink_redoes_the_work_of_a_killed_worker_and_of_a_killed_task_manager(
    flink, slow, tmp_path, caplog
):
    src, records = slow

    def kill_both(worker):
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: "a Python worker died" in caplog.text, "Flink to notice")
        count = len(slow_layout.drawn(src))
        wait_until(lambda: len(slow_layout.drawn(src)) > count, "more work")
        flink.task_manager_of(slow_layout.drawn(src)[-1][0]).kill()

    build_meanwhile(src, tmp_path, flink.flags, kill_both)
    assert len(slow_layout.drawn(src)) > SAMPLES
    assert records_by_key(tmp_path) == records
    assert len(flink.api.task_managers()) == 1
    assert caplog.text.count("Flink will run it again") >= 2
    assert "submitted again" not in caplog.text


def test_the_job_is_submitted_again_if_flink_restarts_nothing(
    flink, slow, no_restarts, tmp_path, caplog
):
    src, records = slow
    build_meanwhile(
        src, tmp_path / "out", flink.flags, lambda worker: os.kill(worker, signal.SIGKILL)
    )
    assert records_by_key(tmp_path / "out") == records
    assert "submitted again" in caplog.text


def test_a_failed_job_gives_the_worker_s_cause(flink, built, no_restarts, tmp_path, caplog):
    class Faulty:
        def draw(self, frame, labels):
            raise MemoryError("no room for this mask")

    class FaultyLayout(Layout):
        def scan(self):
            files = (file for file in self.source.files if file.path.endswith("image.png"))
            return [Entry(file.path[:4], (file,), (Faulty(),)) for file in files]

    options = {"layout": FaultyLayout, "beam_args": flink.flags, "workers": 0}
    with pytest.raises(maskrecords.MaskRecordsError, match="no room for this mask") as raised:
        maskrecords.build(built.src, tmp_path / "out", **options)
    assert "\n" not in str(raised.value)
    assert state_of(flink, caplog.text) == "FAILED"
    assert "submitted again" not in caplog.text
