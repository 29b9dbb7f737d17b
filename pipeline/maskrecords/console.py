"""Progress bars, and ways to make the libraries' start-up quick and quiet."""

import contextlib
import gc
import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import Protocol

_LOG = logging.getLogger(__name__)

_LINE_SECONDS = 30


class Advance(Protocol):
    def __call__(self, steps: int, detail: str = "", /) -> None:
        """Adds some steps. `detail` says how far the next one has come."""


@contextlib.contextmanager
def progress(title: str, total: int | None = None, *, ticks: bool = False) -> Iterator[Advance]:
    """Shows a bar, or a spinner without a total, and yields a function that advances it.

    Without a terminal, that function logs a line now and then. With `ticks`, a thread does so
    during a long step too, so the block must not fork.
    """
    if not sys.stderr.isatty():
        lines = _Lines(title, total)
        with _repeating(lines.log_if_due) if ticks else contextlib.nullcontext():
            yield lines.advance
        return

    from rich import console
    from rich import progress as bars

    columns: list[bars.ProgressColumn] = [
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        *([bars.BarColumn(), bars.MofNCompleteColumn()] if total else []),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
    ]
    terminal = console.Console(stderr=True)
    with bars.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, detail="")

        def advance(steps: int, detail: str = "") -> None:
            bar.update(task, advance=steps, detail=detail)

        yield advance


class _Lines:
    def __init__(self, title: str, total: int | None) -> None:
        self._title, self._total = title, total
        self._start = self._last_line = time.monotonic()
        self._done, self._detail = 0, ""
        self._lock = threading.Lock()

    def advance(self, steps: int, detail: str = "") -> None:
        self._done, self._detail = self._done + steps, detail
        self.log_if_due()

    def log_if_due(self) -> None:
        with self._lock:
            now, done, total = time.monotonic(), self._done, self._total
            # The lines thin out, so that a day's job leaves some hundreds.
            pause = min(max(_LINE_SECONDS, (now - self._start) / 10), 10 * _LINE_SECONDS)
            if now - self._last_line < pause:
                return
            self._last_line = now
        count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else "still at work"
        detail = f", now at {self._detail}" if self._detail else ""
        _LOG.info("%s: %s after %d s%s.", self._title, count, now - self._start, detail)


@contextlib.contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    has_ended = threading.Event()

    def repeat() -> None:
        while not has_ended.wait(_LINE_SECONDS / 30):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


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
