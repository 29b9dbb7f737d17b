"""A helper process that imports a heavy library while the build goes on, then runs calls.

It leads a process group of its own, which dies with the build however the build ends, and its
output, that of C libraries included, stays out of the user's terminal. Only what it logs about
its job is passed on. If it has a job on a cluster, it cancels that before it dies. Its temporary
files are all in one folder, which is deleted however the build ends.
"""

import contextlib
import importlib
import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self

import cloudpickle

from maskrecords import console
from maskrecords.building.runners import current_sample, supervision
from maskrecords.errors import MaskRecordsError

_LOG = logging.getLogger(__name__)
_MOST_KEPT_BYTES = 32 << 20
_POLL_SECONDS = 0.25
_STOP_SECONDS = supervision.CANCEL_SECONDS + 15

WORKER_DIED = 70
"""The exit status of a helper process that lost one of its own workers."""


class HelperProcess:
    """Calls one function, in a helper process or, if `inline`, in this one.

    `function` is `module:name`, and the module is imported only where the function runs. `task`
    says in messages what the function does. `needs` names further modules to import ahead, and
    `environment` has variables for a helper process.
    """

    def __init__(
        self,
        task: str,
        function: str,
        inline: bool,
        needs: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._task = task
        self._function = function
        self._inline = inline
        self._environment = environment or {}
        self._modules = [function.partition(":")[0], *needs]
        self._process: subprocess.Popen[bytes] | None = None
        self._job = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Starts the imports, ahead of a call."""
        if self._inline or self._process:
            return
        self._connection, theirs = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        is_verbose = _LOG.isEnabledFor(logging.DEBUG)
        with theirs, open(os.dup(2), "wb") as terminal:
            descriptors = [theirs.fileno(), terminal.fileno()]
            arguments = [self._function, *map(str, descriptors), *self._modules]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments],
                stdin=subprocess.PIPE,
                stdout=2 if is_verbose else self._output,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
                env={
                    # Workers are processes already; a thread pool in each would only contend.
                    "OPENBLAS_NUM_THREADS": "1",
                    # With an arena for each of gRPC's threads, freed shuffle data is never reused.
                    "MALLOC_ARENA_MAX": "1",
                    # Otherwise each image's buffers are given back, and faulted in again.
                    "MALLOC_MMAP_THRESHOLD_": str(_MOST_KEPT_BYTES // 4),
                    "MALLOC_TRIM_THRESHOLD_": str(_MOST_KEPT_BYTES),
                    **os.environ,
                    **self._environment,
                    current_sample.FOLDER_VARIABLE: self._scratch.name,
                    "TMPDIR": self._scratch.name,
                    "PYTHONPATH": os.pathsep.join([*filter(None, sys.path), os.getcwd()]),
                },
            )

    def stop(self) -> None:
        if self._process is None:
            return
        with self._connection, self._output, self._scratch:
            try:
                self._wait_for_cancellation()
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                assert self._process.stdin is not None
                self._process.stdin.close()
                self._process.wait()
                self._process = None
                if job := self._job:
                    self._job = ""
                    supervision.warn_of(job, "the process that watched it ended first")

    def _wait_for_cancellation(self) -> None:
        assert self._process is not None
        assert self._process.stdin is not None
        deadline = time.monotonic() + _STOP_SECONDS
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while self._connection.poll():
                self._receive()
            self._process.stdin.close()
            while self._job and self._connection.poll(max(0, deadline - time.monotonic())):
                self._receive()

    def _receive(self) -> Any:
        """Handles one message, and returns it if it is the call's outcome."""
        kind, *content = self._connection.recv()
        if kind == "log":
            _LOG.log(content[0], "%s", content[1])
        elif kind == "job":
            (self._job,) = content
        return content if kind == "outcome" else None

    def call(self, *arguments: Any, while_waiting: Callable[[], None] = lambda: None) -> Any:
        """Returns the function's result. A helper process ends with the call."""
        if self._inline:
            with supervision.observed_by(supervision.Observer(while_waiting=while_waiting)):
                return _run(self._task, self._function, arguments)
        self.start()
        assert self._process is not None
        try:
            self._connection.send_bytes(cloudpickle.dumps((self._task, arguments)))
            outcome = None
            while outcome is None:
                if self._connection.poll(_POLL_SECONDS):
                    outcome = self._receive()
                elif self._process.poll() is not None and not self._connection.poll():
                    raise EOFError
                else:
                    while_waiting()
            result, error, details = outcome
        except (EOFError, ConnectionError):
            raise self._died() from None
        finally:
            self.stop()
        if error:
            error.add_note(details)
            raise error
        return result

    def _died(self) -> MaskRecordsError:
        assert self._process is not None
        status = self._process.wait()
        self._output.seek(0)
        last_lines = self._output.read().decode(errors="replace").strip().splitlines()[-1:]
        cause = f"was killed by signal {-status}" if status < 0 else f"ended: {''.join(last_lines)}"
        if status == WORKER_DIED:
            cause = "ended because a worker died"
        if key := current_sample.of_process(self._scratch.name, self._process.pid):
            cause += f", while on the sample {key}. If that happens again, look at its files"
        return MaskRecordsError(
            f"The process for {self._task} {cause}. If memory ran out, give fewer --workers. "
            "Nothing was published; run the command again to go on from the finished work."
        )


def _run(task: str, function: str, arguments: tuple[Any, ...]) -> Any:
    module, _, name = function.partition(":")
    try:
        return getattr(importlib.import_module(module), name)(*arguments)
    except MaskRecordsError:
        raise
    except Exception as error:
        # A runner hands on a worker's whole traceback as the message; its end says what happened.
        cause = "".join(traceback.format_exception_only(error)).strip().splitlines()[-1]
        raise MaskRecordsError(
            f"{task.capitalize()} failed: {cause}. Nothing was published; mend the cause "
            "(--verbose shows more), then run the command again to go on from the finished work."
        ) from error


def die_with_parent(first: Callable[[], None] = lambda: None) -> None:
    """Ends this process group once the build's end of standard input closes."""

    def watch() -> None:
        os.read(0, 1)
        try:
            first()
            shutil.rmtree(os.environ[current_sample.FOLDER_VARIABLE], ignore_errors=True)
        finally:
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


class _Uplink(logging.Handler):
    """The helper's end of the connection, which tells the build about its job."""

    def __init__(self, connection: Connection, terminal: int) -> None:
        super().__init__(logging.INFO)
        self._connection = connection
        self._terminal = terminal
        self._job = ""
        self._has_no_job = threading.Event()
        self._has_no_job.set()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._connection.send(("log", record.levelno, record.getMessage()))
        except OSError:
            # The build was killed, but someone may still read its standard error.
            with contextlib.suppress(OSError):
                os.write(self._terminal, f"{record.getMessage()}\n".encode())

    def on_job(self, description: str) -> None:
        if description == self._job:
            return
        self._job = description
        if description:
            self._has_no_job.clear()
        with contextlib.suppress(OSError):
            self._connection.send(("job", description))
        if not description:
            self._has_no_job.set()

    def cancel_job(self) -> None:
        """Interrupts the main thread, which cancels its job just as it would in the build."""
        if job := self._job:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            if not self._has_no_job.wait(_STOP_SECONDS + 1):
                supervision.warn_of(job, "the runner did not answer")


def _serve(function: str, descriptor: str, terminal: str, *modules: str) -> None:
    connection = Connection(int(descriptor))
    uplink = _Uplink(connection, int(terminal))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    die_with_parent(first=uplink.cancel_job)
    console.collect_garbage_seldom()
    logging.basicConfig(level=logging.INFO)
    log = logging.getLogger("maskrecords.building.runners")
    log.addHandler(uplink)
    log.propagate = False
    with console.fast_imports():
        for module in modules:
            importlib.import_module(module)
    task, arguments = pickle.loads(connection.recv_bytes())
    try:
        with supervision.observed_by(supervision.Observer(on_job=uplink.on_job)):
            connection.send(("outcome", _run(task, function, arguments), None, ""))
    except MaskRecordsError as error:
        connection.send(("outcome", None, error, traceback.format_exc()))
    except KeyboardInterrupt:
        pass  # The build has ended, and the job is cancelled.
    # The build kills this process; an orderly exit of TensorFlow or gRPC would only take time.
    threading.Event().wait()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
