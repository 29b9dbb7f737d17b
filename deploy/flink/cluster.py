"""Flink on this machine: a job manager, two task managers, Beam's job server and Python workers.

`make flink` runs this module, and the tests and benchmarks import it.
"""

import contextlib
import signal
from collections.abc import Iterator

import psutil

from deploy.clusters import servers
from deploy.clusters.servers import HOST
from maskrecords.building.runners.flink_api import FlinkApi

_JOB_SERVER = "org.apache.beam.runners.flink.FlinkJobServerDriver"
_JOB_MANAGER = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
_TASK_MANAGER = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
_TASK_MANAGERS = 2
_OPENED = ("lang", "util", "net", "nio", "time", "util.concurrent", "util.concurrent.atomic")

_SETTINGS = {
    "jobmanager.rpc.address": HOST,
    "jobmanager.bind-host": HOST,
    "rest.address": HOST,
    "rest.bind-address": HOST,
    "taskmanager.host": HOST,
    "taskmanager.bind-host": HOST,
    "taskmanager.numberOfTaskSlots": 1,
    "restart-strategy.fixed-delay.attempts": 10,
    "restart-strategy.fixed-delay.delay": "2 s",
    # A dead task manager is noticed after two heartbeats that cannot be delivered.
    "heartbeat.interval": "1 s",
    "heartbeat.timeout": "120 s",
    "cluster.registration.error-delay": "1 s",
    "pekko.ask.timeout": "60 s",
    # Flink's start scripts would work these out from a total.
    "taskmanager.cpu.cores": 1,
    "taskmanager.memory.task.heap.size": "768m",
    "taskmanager.memory.task.off-heap.size": "128m",
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.managed.size": "128m",
    "taskmanager.memory.network.min": "64m",
    "taskmanager.memory.network.max": "64m",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}


class Flink:
    """A running cluster.

    Attributes:
        flags: The flags that submit a build to the cluster's job server.
        jar_flags: The flags with which a build starts a job server of its own.
    """

    def __init__(self, group: servers.Servers) -> None:
        self.servers = group
        self.task_managers: dict[str, psutil.Popen] = {}
        self._jar = servers.job_server_jar("flink", _JOB_SERVER)
        rest, rpc, job_port, pool_port = servers.free_ports(4)
        master = f"{HOST}:{rest}"
        self.api = FlinkApi(master)

        settings = _SETTINGS | {"rest.port": rest, "jobmanager.rpc.port": rpc}
        lines = [f"{key}: {value}\n" for key, value in settings.items()]
        (group.folder / "config.yaml").write_text("".join(lines))
        self._start_job_manager("fixed-delay")
        ports = ["--job-port", job_port, "--artifact-port", 0, "--expansion-port", -1]
        addresses = ["--flink-master", master, "--job-host", HOST, *ports]
        group.start_java("job-server", "-Xmx1g", "-jar", self._jar, *addresses)
        shared = [f"--flink_master={master}", *group.start_worker_pool(pool_port)]
        self.flags = ["--runner=PortableRunner", f"--job_endpoint={HOST}:{job_port}", *shared]
        self.jar_flags = ["--runner=FlinkRunner", f"--flink_job_server_jar={self._jar}", *shared]

        self.replace_dead_task_managers()
        group.wait_until(lambda: all(map(servers.is_listening, (job_port, pool_port))))

    def replace_dead_task_managers(self) -> None:
        """Returns once two task managers are registered, and no dead one."""
        while len(self._alive()) < _TASK_MANAGERS:
            name = f"task-manager-{len(self.task_managers) + 1}"
            identity = f"-Dtaskmanager.resource-id={name}"
            self.task_managers[name] = self._start_flink(name, _TASK_MANAGER, identity)
        self._wait_for_task_managers()

    def start_over(self, restart_strategy: str) -> None:
        """Starts Flink again with another restart strategy, which a job cannot set for itself."""
        for process in (self._job_manager, *self.task_managers.values()):
            if process.poll() is None:
                process.kill()
                process.wait()
        self._start_job_manager(restart_strategy)
        self.replace_dead_task_managers()

    def task_manager_of(self, worker: int) -> psutil.Popen:
        """Returns the task manager that the Python worker with this process id is serving."""
        peers = {one.raddr.port for one in psutil.Process(worker).net_connections() if one.raddr}
        for process in self.task_managers.values():
            if process.poll() is None and peers & {c.laddr.port for c in process.net_connections()}:
                return process
        raise LookupError(f"The process {worker} is connected to no task manager.")

    def _alive(self) -> set[str]:
        return {name for name, process in self.task_managers.items() if process.poll() is None}

    def _wait_for_task_managers(self) -> None:
        def are_registered() -> bool:
            with contextlib.suppress(OSError):
                found = {one["id"] for one in self.api.task_managers() if one["slotsNumber"]}
                return found == self._alive()
            return False

        self.servers.wait_until(are_registered)

    def _start_job_manager(self, restart_strategy: str) -> None:
        strategy = f"-Drestart-strategy.type={restart_strategy}"
        self._job_manager = self._start_flink("job-manager", _JOB_MANAGER, strategy)

    def _start_flink(self, name: str, main_class: str, *settings: str) -> psutil.Popen:
        opened = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _OPENED]
        program = ["-cp", self._jar, main_class, "--configDir", self.servers.folder, *settings]
        return self.servers.start_java(name, "-Xmx1g", *opened, *program)


@contextlib.contextmanager
def running_flink() -> Iterator[Flink]:
    with servers.servers("flink") as group:
        yield Flink(group)


def main() -> None:
    with servers.until_interrupted(), running_flink() as flink:
        print(f"Flink is at {flink.api.url}, and its logs are in {flink.servers.folder}.")
        print(f"Build on it with:\n\n{servers.build_command(flink.flags)}\n")
        print(f"or with a job server for each job:\n\n{servers.build_command(flink.jar_flags)}\n")
        print("Ctrl-C stops it.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
