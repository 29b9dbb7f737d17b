"""Worker processes for Beam's local engine. Only a build's own helper process may use this.

Beam's `multi_processing` mode starts each worker through a shell, where it imports Beam anew;
it listens on every network interface; and it waits for ever for a worker that has died. Here
the workers are forked from a process that has Beam loaded, the servers listen on loopback, and a
worker's death ends the run.
"""

import multiprocessing
import multiprocessing.connection
import os
import threading
from multiprocessing.connection import Connection
from typing import Any

import grpc._server
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker import sdk_worker

from maskrecords.building.child import WORKER_DIED, die_with_parent


def fork_workers(count: int) -> None:
    """Makes `multi_processing` mode use forked workers. Call it before gRPC starts any thread."""
    context = multiprocessing.get_context("fork")
    idle, processes = [], []
    for _ in range(count):
        ours, theirs = context.Pipe()
        processes.append(context.Process(target=_work, args=(theirs,), daemon=True))
        processes[-1].start()
        idle.append(ours)
    threading.Thread(target=_end_on_a_death, args=(processes,), daemon=True).start()

    @worker_handlers.WorkerHandler.register_environment(python_urns.SUBPROCESS_SDK, bytes)
    class ForkedWorker(worker_handlers.GrpcWorkerHandler):
        def __init__(self, command: bytes, *arguments: Any) -> None:
            super().__init__(*arguments)

        def host_from_worker(self) -> str:
            return "127.0.0.1"

        def start_worker(self) -> None:
            idle.pop().send((self.control_address, self.worker_id))

        def stop_worker(self) -> None:
            """It ends with the process group."""

    listen = grpc._server._Server.add_insecure_port
    grpc._server._Server.add_insecure_port = lambda server, address: listen(
        server, address.replace("[::]", "127.0.0.1")
    )


def _work(connection: Connection) -> None:
    die_with_parent()
    address, worker_id = connection.recv()
    sdk_worker.SdkHarness(address, worker_id=worker_id).run()
    threading.Event().wait()


def _end_on_a_death(processes: list[Any]) -> None:
    multiprocessing.connection.wait([process.sentinel for process in processes])
    os._exit(WORKER_DIED)
