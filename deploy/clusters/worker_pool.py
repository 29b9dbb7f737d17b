"""Starts Beam's Python workers when a Flink or Spark task asks for one. Argument: the port.

It does the job of `apache_beam.runners.worker.worker_pool_main`, but listens on loopback only, and
forks each worker from a process that has Beam loaded.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc

from maskrecords.internals.beam import run_worker

_PRELOADED = ["apache_beam.runners.worker.sdk_worker", "maskrecords.building.beam.pipeline"]


class WorkerPool(beam_fn_api_pb2_grpc.BeamFnExternalWorkerPoolServicer):
    def __init__(self) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(_PRELOADED)
        multiprocessing.forkserver.ensure_running()

    def StartWorker(self, request: Any, context: Any) -> Any:
        arguments = request.control_endpoint.url, request.worker_id
        worker = self._context.Process(target=_work, args=arguments, daemon=True)
        worker.start()
        return beam_fn_api_pb2.StartWorkerResponse()

    def StopWorker(self, request: Any, context: Any) -> Any:
        """A worker ends by itself when its task hangs up."""
        return beam_fn_api_pb2.StopWorkerResponse()


def _work(address: str, worker_id: str) -> None:
    try:
        run_worker(address, worker_id)
    finally:
        # An orderly exit would first finish the work that the task has abandoned.
        os._exit(0)


def main(port: str) -> None:
    server = grpc.server(ThreadPoolExecutor(1))
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(WorkerPool(), server)
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
