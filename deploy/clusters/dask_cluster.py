"""Dask on this machine, for the tests and benchmarks: a scheduler and two worker processes."""

import contextlib
import sys
from collections.abc import Iterator

import psutil

from deploy.clusters import servers
from deploy.clusters.servers import HOST

_WORKERS = 2


class Dask:
    """A running cluster. `flags` submit a build to it."""

    def __init__(self, group: servers.Servers) -> None:
        self.servers = group
        self.workers: list[psutil.Popen] = []
        (self._port,) = servers.free_ports(1)
        self._address = f"tcp://{HOST}:{self._port}"
        self.flags = ["--runner=DaskRunner", f"--dask_client_address={self._address}"]
        self._start("scheduler", "scheduler", "--port", self._port)
        self.replace_dead_workers()

    def replace_dead_workers(self) -> None:
        """Returns once the scheduler has two workers."""
        from distributed import Client

        while sum(worker.poll() is None for worker in self.workers) < _WORKERS:
            name = f"worker-{len(self.workers) + 1}"
            alone = ["--nthreads", 1, "--no-nanny", "--local-directory", self.servers.folder]
            self.workers.append(self._start(name, "worker", self._address, *alone))
        self.servers.wait_until(lambda: servers.is_listening(self._port))
        with Client(self._address, timeout=120) as client:
            self.servers.wait_until(lambda: len(client.nthreads()) == _WORKERS)

    def _start(self, name: str, *arguments: object) -> psutil.Popen:
        local = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        return self.servers.start(name, sys.executable, "-m", "dask", *arguments, *local)


@contextlib.contextmanager
def running_dask() -> Iterator[Dask]:
    with servers.servers("dask") as group:
        yield Dask(group)
