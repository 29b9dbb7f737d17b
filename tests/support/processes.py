"""Real processes for tests: commands, servers on loopback, and waiting for either."""

import contextlib
import multiprocessing
import socket
import subprocess
import sys
import time

import psutil

MASKRECORDS = [sys.executable, "-m", "maskrecords"]
SPAWN = multiprocessing.get_context("spawn")


def in_a_process(function, *arguments):
    """Starts a module's function in a new interpreter, which has this one's environment."""
    process = SPAWN.Process(target=function, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join(180)
    process.kill()
    return process.exitcode


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return result


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in sockets]


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def running(*command, **options):
    """Starts a command with its output piped, and kills it when the block ends."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    process = psutil.Popen([str(part) for part in command], **options)
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        process.communicate()
