"""What `train` and `reproduce` show while they run."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from funsearch.cli.common import console, notify
from funsearch.util.text import visible

_LINE_SECONDS = 15


@contextlib.contextmanager
def showing_progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar in a terminal, and a line now and then elsewhere. What an environment prints joins them."""
    # More of JAX's threads cost these small networks more than they gain.
    os.environ.setdefault("PJRT_NPROC", "1")
    try:
        with contextlib.redirect_stdout(sys.stderr), _bar() if sys.stderr.isatty() else _lines() as show:
            yield show
    except KeyboardInterrupt:
        notify("Stopped. Repeat the command to resume from the last checkpoint.")
        raise


@contextlib.contextmanager
def _bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), "{task.completed:,}/{task.total:,}"
    with Progress(*columns, TimeElapsedColumn(), console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=1)

        def show(label: str, done: int, total: int) -> None:
            if done < bar.tasks[0].completed:
                bar.reset(task)
            bar.update(task, description=visible(label), completed=done, total=total)

        yield show


@contextlib.contextmanager
def _lines() -> Iterator[Callable[[str, int, int], None]]:
    due, latest = 0.0, ""

    def show(label: str, done: int, total: int) -> None:
        nonlocal due, latest
        job = label.partition(":")[0]
        if job != latest or time.monotonic() >= due:
            due, latest = time.monotonic() + _LINE_SECONDS, job
            notify(f"{label} ({done:,}/{total:,})" if done else label)

    yield show
