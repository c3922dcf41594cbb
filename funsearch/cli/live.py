"""What a search shows while it runs: a live panel in a terminal, plain lines elsewhere."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from funsearch.cli.common import console, notify
from funsearch.search.progress import Progress
from funsearch.util.text import visible

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 32
_SHOWN_ISLANDS = 12


@contextlib.contextmanager
def displaying(progress: Progress) -> Iterator[None]:
    if sys.stderr.isatty():
        with Live(console=console(stderr=True), get_renderable=lambda: _panel(progress), transient=True):
            yield
    else:
        done = threading.Event()
        thread = threading.Thread(target=_print_lines, args=(progress, done), daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
    if progress.run:
        notify(_line(progress))


def _print_lines(progress: Progress, done: threading.Event) -> None:
    while not done.wait(min(60, 5 + progress.tally.seconds / 20)):  # a week's log stays small
        if progress.run:
            searching = progress.phase == "searching"
            parts = [
                _line(progress) if searching else progress.phase,
                progress.baseline and progress.baseline(),
            ]
            notify("; ".join(filter(None, parts)))


def _line(progress: Progress) -> str:
    best = (
        f"best fitness {progress.tally.best.fitness:.6g}" if progress.tally.best else "no program works yet"
    )
    return f"run {progress.run} ({progress.sampler}): {_pace(progress)}; {best}; {_outcomes(progress)}"


def _pace(progress: Progress) -> str:
    tally, limit = progress.tally, progress.budget.samples
    total = "" if limit is None else f"/{limit:,}"
    parts = [f"{tally.samples:,}{total} samples in {tally.seconds:,.0f} s", f"{tally.rate:.3g}/s"]
    if tally.tokens:
        parts.append(f"{tally.tokens:,} tokens")
    if progress.streamed and progress.phase == "searching":
        parts.append(f"{progress.streamed:,} tokens streamed")
    if tally.cost:
        parts.append(f"cost {tally.cost:.4g}")
    return ", ".join(parts)


def _outcomes(progress: Progress) -> str:
    counts = [f"{count:,} {status}" for status, count in progress.tally.statuses.items() if count]
    notes = {"duplicates": progress.tally.duplicates, "dropped early": progress.tally.dropped}
    if progress.sampler != "mutator":
        notes["by the mutator"] = progress.tally.origins["mutator"]
    among = ", ".join(f"{count:,} {what}" for what, count in notes.items() if count)
    return (", ".join(counts) or "no samples") + f" ({among})" * bool(among)


def _sparkline(progress: Progress) -> str:
    gains = list(progress.tally.gains)
    low, high = gains[0][1] / 2, gains[-1][1] / 2  # halves, so that no difference overflows
    moments = (progress.tally.samples * i / (_WIDTH - 1) for i in range(_WIDTH))
    bests = (max([low, *(best / 2 for sample, best in gains if sample <= moment)]) for moment in moments)
    return "".join(_BARS[round((best - low) / (high - low or 1) * (len(_BARS) - 1))] for best in bests)


def _panel(progress: Progress) -> RenderableType:
    if not progress.run:
        return Text(f"{progress.phase}...", "dim")
    budget, islands = progress.budget, list(progress.islands)
    used = [(progress.tally.samples, budget.samples), (progress.tally.seconds, budget.time)]
    used += [(progress.tally.tokens, budget.tokens), (progress.tally.cost, budget.cost)]
    used += [(progress.tally.evaluations, budget.evaluations)]
    bar = Table.grid(padding=(0, 1))
    share = max((spent / limit for spent, limit in used if limit), default=0)
    bar.add_row(ProgressBar(1, share, width=_WIDTH), _pace(progress))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_row("progress", bar)
    if best := progress.tally.best:
        found = f" {best.fitness:.6g} (candidate {best.id})"
        grid.add_row("best fitness", Text.assemble((_sparkline(progress), "green"), found))
    more = " ..." * (len(islands) > _SHOWN_ISLANDS)
    grid.add_row("islands", "  ".join(f"{each.fitness:.4g}" for each in islands[:_SHOWN_ISLANDS]) + more)
    grid.add_row("outcomes", _outcomes(progress))
    if progress.baseline:
        grid.add_row("baseline", visible(progress.baseline()))
    return Group(
        Text(visible(f"Run {progress.run}, sampler {progress.sampler}: {progress.phase}"), "bold"), grid
    )
