"""Progress bars, and ways to make the libraries' start-up quick and quiet."""

import contextlib
import gc
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

_LOG = logging.getLogger(__name__)

_LINE_SECONDS = 30


@contextlib.contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Shows a bar, or a spinner without a total, and yields a function that advances it.

    Without a terminal, that function logs a line now and then.
    """
    if not sys.stderr.isatty():
        yield _in_lines(title, total)
        return

    from rich import console
    from rich import progress as bars

    columns: list[bars.ProgressColumn] = [
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        *([bars.BarColumn(), bars.MofNCompleteColumn()] if total else []),
        bars.TimeElapsedColumn(),
    ]
    terminal = console.Console(stderr=True)
    with bars.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)


def _in_lines(title: str, total: int | None) -> Callable[[int], None]:
    start = last_line = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        now = time.monotonic()
        # The lines thin out, so that a day's job leaves some hundreds.
        if now - last_line >= min(max(_LINE_SECONDS, (now - start) / 10), 10 * _LINE_SECONDS):
            last_line = now
            count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else "still at work"
            _LOG.info("%s: %s after %d s.", title, count, now - start)

    return advance


@contextlib.contextmanager
def fast_imports() -> Iterator[None]:
    """Pauses the garbage collector, which otherwise takes 40% of TensorFlow's import time.

    Objects that exist afterwards are never collected, so use it only in our own processes.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_garbage_seldom() -> None:
    """Speeds up our own processes, which make millions of objects but hardly any cycles."""
    gc.set_threshold(100_000, 20, 100)


@contextlib.contextmanager
def hidden_stderr() -> Iterator[None]:
    """Hides what Python and C libraries write to standard error, unless the block fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
