"""Spark on this machine: a master, two workers, Beam's job server and Python workers.

`make spark` runs this module, and a test imports it.
"""

import contextlib
import json
import signal
import urllib.request
from collections.abc import Iterator
from typing import Any

from deploy.clusters import servers
from deploy.clusters.servers import HOST

_JOB_SERVER = "org.apache.beam.runners.spark.SparkJobServerDriver"
_MASTER = "org.apache.spark.deploy.master.Master"
_WORKER = "org.apache.spark.deploy.worker.Worker"
_WORKERS = 2
_OPENED = ("java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch")


class Spark:
    """A running cluster.

    Attributes:
        flags: The flags that submit a build to the cluster's job server.
        url: The address of the master's web page.
    """

    def __init__(self, group: servers.Servers) -> None:
        self.servers = group
        self._jar = servers.job_server_jar("spark", _JOB_SERVER)
        port, page, job_port, pool_port = servers.free_ports(4)
        master = f"spark://{HOST}:{port}"
        self.url = f"http://{HOST}:{page}"

        # A worker starts its executors from the jars of a Spark distribution.
        (group.folder / "jars").symlink_to(self._jar.with_name("lib"))
        self._start("master", _MASTER, "--host", HOST, "--port", port, "--webui-port", page)
        ports = ["--job-port", job_port, "--artifact-port", 0, "--expansion-port", -1]
        self._start(
            "job-server",
            "-Dspark.ui.enabled=false",
            f"-Dspark.executor.extraClassPath={self._jar}",
            f"-Dspark.executor.extraJavaOptions={' '.join(servers.JVM_FLAGS)}",
            _JOB_SERVER,
            *["--spark-master-url", master, "--job-host", HOST, *ports],
        )
        pool = group.start_worker_pool(pool_port)
        self.flags = ["--runner=PortableRunner", f"--job_endpoint={HOST}:{job_port}", *pool]

        group.wait_until(lambda: servers.is_listening(page))
        for number in range(1, _WORKERS + 1):
            size = ["--cores", 1, "--memory", "1g", "--work-dir", group.folder / f"worker-{number}"]
            self._start(f"worker-{number}", _WORKER, master, "--webui-port", 0, *size)
        group.wait_until(lambda: self.status()["aliveworkers"] == _WORKERS)
        group.wait_until(lambda: all(map(servers.is_listening, (job_port, pool_port))))

    def status(self) -> dict[str, Any]:
        """Returns the master's account of its workers and applications."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/json/", timeout=60) as response:
            return json.load(response)

    def _start(self, name: str, *program: object) -> None:
        opened = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]
        self.servers.start_java(
            name,
            *["-Xmx1g", *opened, "-cp", self._jar, *program],
            SPARK_HOME=str(self.servers.folder),
            SPARK_SCALA_VERSION="2.12",
            SPARK_LOCAL_IP=HOST,
        )


@contextlib.contextmanager
def running_spark() -> Iterator[Spark]:
    with servers.servers("spark") as group:
        yield Spark(group)


def main() -> None:
    with servers.until_interrupted(), running_spark() as spark:
        print(f"Spark is at {spark.url}, and its logs are in {spark.servers.folder}.")
        print(f"Build on it with:\n\n{servers.build_command(spark.flags)}\n")
        print("Ctrl-C stops it.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
