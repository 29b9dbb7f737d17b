"""Progress bars, and ways to make the libraries' start-up quick and quiet."""

import contextlib
import gc
import os
import sys
import tempfile
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Shows a bar, or a spinner without a total, and yields a function that advances it."""
    if not sys.stderr.isatty():
        yield lambda steps: None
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
