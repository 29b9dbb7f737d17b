"""Reaches Beam's job server, which translates a pipeline for Flink or Spark, or starts one."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import Any

import grpc
from apache_beam.options.pipeline_options import (
    JobServerOptions,
    PipelineOptions,
    PortableOptions,
)
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.flink_runner import FlinkJarJobServer
from apache_beam.runners.portability.job_server import ExternalJobServer
from apache_beam.runners.portability.spark_runner import SparkJarJobServer
from apache_beam.utils.subprocess_server import pick_port

from maskrecords.building.beam.options import FLINK, SPARK
from maskrecords.errors import MaskRecordsError, UsageError

_CONNECT_SECONDS = 10
_CALL_SECONDS = 60
_SERVERS = {FLINK: FlinkJarJobServer, SPARK: SparkJarJobServer}


class JobServer:
    """`is_ours` if the build started it, in which case it ends with the job."""

    def __init__(self, endpoint: str, stub: Any, is_ours: bool) -> None:
        self.endpoint = endpoint
        self.is_ours = is_ours
        self._stub = stub

    def is_for_flink(self) -> bool:
        request = beam_job_api_pb2.DescribePipelineOptionsRequest()
        answer = self._stub.DescribePipelineOptions(request, timeout=_CALL_SECONDS)
        return any(option.name == "flink_master" for option in answer.options)

    def option_of(self, job_name: str, option: str) -> str:
        """Returns a job's option as the server has filled it in, or "" if it has not."""
        key = f"beam:option:{option}:v1"
        answer = self._stub.GetJobs(beam_job_api_pb2.GetJobsRequest(), timeout=_CALL_SECONDS)
        for job in answer.job_info:
            if job.job_name == job_name and key in job.pipeline_options:
                return job.pipeline_options[key]
        return ""


def connect(options: PipelineOptions) -> JobServer:
    """Returns the server at `--job_endpoint`. Beam itself would wait five minutes for it."""
    portable = options.view_as(PortableOptions)
    is_given = "job_server_timeout" in portable.get_all_options(drop_default=True)
    seconds = portable.job_server_timeout if is_given else _CONNECT_SECONDS
    try:
        stub = ExternalJobServer(portable.job_endpoint, seconds).start()
    except grpc.FutureTimeoutError:
        raise MaskRecordsError(
            f"Expected Beam's job server at {portable.job_endpoint}, found no answer within "
            f"{seconds} s. Start it or correct --job_endpoint; --job_server_timeout waits longer."
        ) from None
    return JobServer(portable.job_endpoint, stub, is_ours=False)


@contextlib.contextmanager
def started(kind: str, options: PipelineOptions) -> Iterator[JobServer]:
    """Runs a job server, and points `options` at it.

    Beam would keep its own until the process ends, and stop it on Ctrl-C before the job.
    """
    settings = options.view_as(JobServerOptions)
    if not shutil.which(settings.job_server_java_launcher):
        raise UsageError(
            f"Beam's job server needs Java, but {settings.job_server_java_launcher!r} was not "
            "found. Install Java 17, or give the --job_endpoint of a running job server."
        )
    jar = options.get_all_options()[f"{kind}_job_server_jar"]
    if jar and "://" not in jar and not os.path.isfile(jar):
        raise UsageError(f"--{kind}_job_server_jar: expected a jar, found no file {jar}.")
    (settings.job_port,) = pick_port(settings.job_port)
    # The expansion service is for transforms in other languages, and slow to start.
    settings.expansion_port = settings.expansion_port or -1
    server = _SERVERS[kind](options)
    stub = server.start()
    try:
        endpoint = options.view_as(PortableOptions).job_endpoint = f"localhost:{settings.job_port}"
        yield JobServer(endpoint, stub, is_ours=True)
    finally:
        server.stop()
