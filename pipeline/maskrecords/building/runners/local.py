"""Worker processes for Beam's local engine. Only a build's own helper process may use this.

Beam's `multi_processing` mode starts each worker through a shell, where it imports Beam anew, and
it waits for ever for a worker that has died. Here the workers are forked from a process that has
Beam loaded, and a worker's death ends the run.
"""

import multiprocessing
import multiprocessing.connection
import os
import threading
from multiprocessing.connection import Connection
from typing import Any

from maskrecords.building.runners import current_sample
from maskrecords.building.runners.helper_process import WORKER_DIED, die_with_parent
from maskrecords.internals.beam import run_worker, start_local_workers_with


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

    start_local_workers_with(lambda address, worker_id: idle.pop().send((address, worker_id)))


def _work(connection: Connection) -> None:
    die_with_parent()
    run_worker(*connection.recv())
    threading.Event().wait()


def _end_on_a_death(processes: list[Any]) -> None:
    ended = multiprocessing.connection.wait([process.sentinel for process in processes])
    current_sample.take_over(next(p.pid for p in processes if p.sentinel in ended))
    os._exit(WORKER_DIED)
