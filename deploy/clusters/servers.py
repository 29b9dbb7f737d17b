"""What the clusters on this machine share: their jars, their processes and their ports."""

import contextlib
import fcntl
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
HOST = "127.0.0.1"
# These JVMs mostly start up and pass messages on, so the optimizing compiler would only cost time.
JVM_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true")
# Beam's jars include Google's libraries, which would otherwise look for a cloud's metadata server.
ENVIRONMENT = {"NO_GCE_CHECK": "true", "OPENBLAS_NUM_THREADS": "1"}

_START_SECONDS = 240


def missing_tools() -> str:
    """Says what must be installed to run Flink or Spark, or returns an empty string."""
    missing = [name for name in ("java", "javac", "mvn") if not shutil.which(name)]
    if not missing:
        return ""
    return f"Expected a JDK 17 and Maven, found no {' or '.join(missing)} on PATH. Install them."


def job_server_jar(name: str, main_class: str) -> Path:
    """Returns a jar that stands for the libraries in `deploy/<name>/pom.xml`, made if outdated."""
    folder = ROOT / f".venv-{name}"
    jar, ready = folder / "job-server.jar", folder / ".ready"
    pom, program = ROOT / "deploy" / name / "pom.xml", ROOT / "deploy/clusters/JobServerJar.java"
    inputs = pom.read_text() + program.read_text()
    folder.mkdir(exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists() or ready.read_text() != inputs:
            ready.unlink(missing_ok=True)
            shutil.rmtree(folder / "lib", ignore_errors=True)
            copy = ["dependency:copy-dependencies", f"-DoutputDirectory={folder / 'lib'}"]
            quick = {"MAVEN_OPTS": " ".join(JVM_FLAGS)} | os.environ
            subprocess.run(["mvn", "-q", "-B", "-f", pom, *copy], check=True, env=quick)
            java = ["java", *JVM_FLAGS, "-cp", folder / "lib" / "*"]
            subprocess.run([*java, program, jar, main_class], check=True)
            ready.write_text(inputs)
    return jar


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def is_listening(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((HOST, port), timeout=5):
        return True
    return False


class Servers:
    """Processes that end together, with a folder for their logs and temporary files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._processes: dict[str, psutil.Popen] = {}

    def start(self, name: str, *command: object, **environment: str) -> psutil.Popen:
        with open(self.folder / f"{name}.log", "a") as log:
            process = psutil.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=ROOT,
                env=os.environ | ENVIRONMENT | environment,
            )
        self._processes[name] = process
        return process

    def start_java(self, name: str, *arguments: object, **environment: str) -> psutil.Popen:
        temporary = f"-Djava.io.tmpdir={self.folder}"
        return self.start(name, "java", *JVM_FLAGS, temporary, *arguments, **environment)

    def start_worker_pool(self, port: int) -> list[str]:
        """Returns the flags that make a job use the pool's Python workers."""
        self.start("python", sys.executable, "-m", "deploy.clusters.worker_pool", port)
        return ["--environment_type=EXTERNAL", f"--environment_config={HOST}:{port}"]

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        """Raises if that takes too long, or if a server ends that was not killed."""
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            for name, process in self._processes.items():
                if process.poll() not in (None, -signal.SIGKILL):
                    log = (self.folder / f"{name}.log").read_text(errors="replace")
                    raise RuntimeError(f"The server {name} ended:\n{log[-4000:]}")
            if time.monotonic() > deadline:
                raise RuntimeError(f"The cluster was not ready after {_START_SECONDS} s.")
            time.sleep(0.2)

    def processes(self) -> list[psutil.Process]:
        """Returns the servers that are running, and all that they have started."""
        found = []
        for process in self._processes.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.poll() is None:
                    found += [process, *process.children(recursive=True)]
        return found

    def addresses(self) -> set[str]:
        """Returns the IP addresses on which any of the processes listens."""
        found = set()
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                sockets = process.net_connections()
                found |= {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}
        return {address.removeprefix("::ffff:") for address in found}

    def stop(self) -> None:
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self._processes.values():
            process.wait()


@contextlib.contextmanager
def servers(name: str) -> Iterator[Servers]:
    with tempfile.TemporaryDirectory(prefix=f"{name}-", ignore_cleanup_errors=True) as folder:
        group = Servers(Path(folder))
        try:
            yield group
        finally:
            group.stop()


@contextlib.contextmanager
def until_interrupted() -> Iterator[None]:
    """Wraps a script that starts a cluster, so that Ctrl-C and SIGTERM end it quietly."""
    if problem := missing_tools():
        sys.exit(problem)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield


def build_command(flags: Sequence[str]) -> str:
    return " \\\n        ".join(["    maskrecords build SRC OUT", *map(shlex.quote, flags)])
