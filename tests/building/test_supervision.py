"""Jobs on Beam's own job service, which needs no Java, and clusters that do not answer."""

import logging
import re
import sys
import time

import pytest

from deploy.clusters.servers import is_listening
from maskrecords import console
from maskrecords.building.runners.helper_process import HelperProcess
from maskrecords.building.runners.supervision import summary_of
from maskrecords.errors import MaskRecordsError
from tests.support.processes import free_ports, running, wait_until

RUN = "maskrecords.building.runners.launching:run"

JOB_SERVICE = """
import sys, threading
from apache_beam.runners.portability.local_job_service import LocalJobServicer
from maskrecords.internals.grpc import listening_on_loopback_only

with listening_on_loopback_only():
    service = LocalJobServicer(staging_dir=sys.argv[2])
    service.start_grpc_server(int(sys.argv[1]))
    threading.Event().wait()
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Yields the job service's process and its address."""
    (port,) = free_ports(1)
    with running(sys.executable, "-c", JOB_SERVICE, port, tmp_path_factory.mktemp("jobs")) as run:
        wait_until(lambda: is_listening(port), "the job service")
        yield run, f"127.0.0.1:{port}"


def run_job(flags, step, inline=True, while_waiting=lambda: None):
    def add_steps(pipeline):
        import apache_beam as beam

        _ = pipeline | beam.Create([10]) | beam.Map(step)

    with HelperProcess("waiting", RUN, inline) as helper:
        helper.call(flags, 0 if inline else 1, 1, add_steps, "wait", while_waiting=while_waiting)


def on(endpoint):
    return ["--runner=PortableRunner", f"--job_endpoint={endpoint}", "--environment_type=LOOPBACK"]


def state_of(endpoint, text):
    import grpc
    from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc

    request = beam_job_api_pb2.GetJobStateRequest(job_id=re.search(r"job (\S+) at ", text)[1])
    with grpc.insecure_channel(endpoint) as channel:
        state = beam_job_api_pb2_grpc.JobServiceStub(channel).GetState(request).state
    return beam_job_api_pb2.JobState.Enum.Name(state)


@pytest.mark.slow
def test_a_failed_job_gives_its_id_and_the_worker_s_cause(service):
    with pytest.raises(MaskRecordsError, match="failed: ZeroDivisionError: division by") as raised:
        run_job(on(service[1]), lambda number: number / 0)
    assert state_of(service[1], str(raised.value)) == "FAILED"


@pytest.mark.slow
@pytest.mark.parametrize("inline", [False, True], ids=["helper", "inline"])
def test_the_build_logs_its_job_and_an_exception_cancels_it(service, caplog, inline):
    def fail_once_it_runs():
        if "is running" in caplog.text:
            raise MaskRecordsError("No more.")

    with (
        caplog.at_level(logging.INFO, "maskrecords"),
        pytest.raises(MaskRecordsError, match="No more"),
    ):
        run_job(on(service[1]), lambda seconds: time.sleep(seconds), inline, fail_once_it_runs)
    assert state_of(service[1], caplog.text) == "CANCELLED"
    assert caplog.messages[-1] == "The job has stopped."


@pytest.mark.slow
def test_a_job_that_cannot_be_cancelled_is_named(service, caplog):
    """This one ends the service, so it comes last."""
    process, endpoint = service

    def lose_the_service():
        process.kill()
        process.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_job(on(endpoint), lambda seconds: time.sleep(seconds), while_waiting=lose_the_service)
    assert re.search(rf"job \S+ at {endpoint} may still be running.* by hand", caplog.text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (
            "--runner=PortableRunner --job_server_timeout=1 --job_endpoint=",
            "correct --job_endpoint",
        ),
        ("--runner=FlinkRunner --flink_job_server_jar=x --flink_master=", "correct --flink_master"),
        (
            "--runner=DaskRunner --dask_connection_timeout=1 --dask_client_address=",
            "Dask scheduler",
        ),
    ],
)
def test_a_cluster_that_does_not_answer_is_named(flags, advice):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(MaskRecordsError, match=f"at {address}, found no answer") as raised:
        run_job((flags + address).split(), str)
    assert advice in str(raised.value)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("java.lang.RuntimeException: java.io.IOException: Disk full.\n\tat a.B.c", "Disk full"),
        (
            "java.lang.RuntimeException: Error received from SDK harness: Traceback (most recent "
            'call last):\n  File "a.py"\nKeyError: 1\n\nDuring handling:\n\nTraceback (most recent '
            'call last):\n  File "b.py"\n    f()\nOSError: gone\n\n\tat a.B.c\nCaused by: d.E',
            "OSError: gone",
        ),
    ],
)
def test_a_runner_s_message_is_cut_down_to_its_cause(message, cause):
    assert summary_of(message) == cause


def test_without_a_terminal_progress_is_logged_now_and_then(monkeypatch, caplog):
    monkeypatch.setattr(console, "_LINE_SECONDS", 0.5)
    with caplog.at_level(logging.INFO, "maskrecords"), console.progress("Writing", 2000) as advance:
        advance(1000)
        time.sleep(0.5)
        advance(200)
        advance(1)
    assert [line.partition(" after")[0] for line in caplog.messages] == ["Writing: 1,200 of 2,000"]
