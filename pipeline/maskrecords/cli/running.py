"""What all commands share: exit statuses, logs, quiet imports and `--json`."""

import contextlib
import errno
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import click

from maskrecords import console
from maskrecords.errors import MaskRecordsError, UsageError
from maskrecords.text import json_pieces

_LOG = logging.getLogger("maskrecords")

_ADVICE = {
    errno.ENOSPC: ". Free some space, and run the command again.",
    errno.EACCES: ". Check its permissions.",
    errno.EROFS: ". Name a folder that can be written to.",
    errno.ENOTDIR: ". Name a folder, not a path through a file.",
}


def run_command(command: click.Command, arguments: Sequence[str] | None = None) -> None:
    """Runs a command with logs on standard error, and a user's mistakes as plain messages."""
    console.collect_garbage_seldom()
    # Pillow warns of large images and of damaged metadata, and names no file that a user could fix.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    _LOG.addHandler(_Echo())
    _LOG.setLevel(logging.INFO)
    _LOG.propagate = False
    try:
        with _interruptible():
            command(arguments, help_option_names=["-h", "--help"], max_content_width=100)
    except (MaskRecordsError, OSError) as error:
        if is_verbose():
            _LOG.exception("Traceback:")
        advice = _ADVICE.get(getattr(error, "errno", None) or 0, "")
        click.echo(f"Error: {error}{advice}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Gives a scheduler's request to stop the same orderly end as Ctrl-C.

    TensorFlow catches every exception in places, and raises another or goes on. The command must
    then neither succeed nor blame the user's files.
    """
    received = []

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    is_ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    numbers = [signal.SIGTERM] if is_ignored else [signal.SIGTERM, signal.SIGINT]
    earlier = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    except (Exception, SystemExit) as error:
        if not received or (isinstance(error, SystemExit) and error.code):
            raise
        click.echo("Aborted!", err=True)
        sys.exit(1)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class _Echo(logging.Handler):
    """Looks up standard error for each line, so that lines appear above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr)


def is_verbose() -> bool:
    return _LOG.isEnabledFor(logging.DEBUG)


def _set_verbose(context: click.Context, parameter: click.Parameter, verbose: bool) -> None:
    if verbose:
        _LOG.setLevel(logging.DEBUG)


_verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_set_verbose,
    help="Show the logs of TensorFlow and Beam, and tracebacks.",
)
version_option = click.option(
    "--version", type=int, metavar="N", help="Use an earlier version of the data set."
)


def output_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--json` and `--verbose`, which every command takes."""
    text = "Print the result as one JSON object."
    return click.option("--json", "as_json", is_flag=True, help=text)(_verbose_option(function))


def print_result(lines: Iterable[str], result: Any, as_json: bool) -> None:
    """Prints lines for people. With `--json` they go to standard error, and the result follows."""
    for line in lines:
        click.echo(line, err=as_json)
    if as_json:
        for piece in json_pieces(result):
            click.echo(piece, nl=False)
        click.echo()


@contextlib.contextmanager
def loading_tensorflow() -> Iterator[None]:
    """Wraps imports of TensorFlow: speeds them up, and hides their logs by default."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(console.fast_imports())
        if not is_verbose():
            os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
            warnings.simplefilter("ignore")
            stack.enter_context(console.hidden_stderr())
        yield
        if not is_verbose():
            import tensorflow as tf

            # Looking for devices is the last step that writes past TensorFlow's log level.
            tf.config.list_physical_devices()
            for name in ("tensorflow", "absl"):
                logging.getLogger(name).setLevel(logging.ERROR)
