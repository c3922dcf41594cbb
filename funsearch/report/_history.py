"""The course of a run: gains, islands and failures. Rows are only ever added, so each is read once."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from funsearch.islands_db import Database, Row, views
from funsearch.report import _charts, _text
from funsearch.report._charts import Chart, Line

_TOTALLED = ("samples", "tokens", "steps")
_LANES, _SLICES, _MESSAGES = 40, 300, 3
_MEANINGS = {
    "timeout": "ran out of fuel or time",
    "memory": "ran out of memory",
    "denied": "tried something that the sandbox forbids",
    "error": "raised an exception",
    "invalid_output": "returned something unusable",
    "unparsed": "the reply held no program",
}


@dataclass(frozen=True)
class Failure:
    status: str
    meaning: str
    count: int
    examples: Sequence[tuple[int, str, int]]  # a candidate, its message, and how many messages are like it


class History:
    def __init__(self, run: int) -> None:
        self.run = run
        self._table = np.empty((0, len(views.HISTORY)))  # NULL is NaN
        self._failed: dict[str, Counter[str]] = defaultdict(Counter)
        self._examples: dict[tuple[str, str], tuple[int, str]] = {}
        self._failed_up_to = 0

    def update(self, database: Database) -> None:
        new = views.history(database, self.run, self._last)
        if new:
            self._table = np.concatenate([self._table, np.array(new, float)])

    @property
    def _last(self) -> int:
        return int(self._table[-1, 0]) if len(self._table) else 0

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        """A column, in the order of storing. Samples, tokens and steps are running totals."""
        column = self._table[:, views.HISTORY.index(name)]
        return column.cumsum() if name in _TOTALLED else column

    def total(self, name: str) -> int:
        return int(self._table[:, views.HISTORY.index(name)].sum())

    def gains(self) -> NDArray[np.intp]:
        """The places of the candidates that beat all before them."""
        best = np.maximum.accumulate(np.nan_to_num(self["fitness"], nan=-np.inf))
        return np.flatnonzero(best > np.concatenate([[-np.inf], best[:-1]]))

    def best_so_far(self, x: str, y: str = "fitness", unit: int = 1) -> tuple[tuple[float, ...], ...]:
        """The points of a staircase that reaches to the end of the run."""
        gains = self.gains()
        along = np.minimum.accumulate(self[x][::-1])[::-1] / unit  # a clock may have been set back
        if not len(gains):
            return ()
        return _charts.points([*along[gains], along[-1]], self[y][[*gains, gains[-1]]])

    def best_after(self, samples: Sequence[int], x: str, unit: int) -> tuple[tuple[float, ...], ...]:
        """Where the staircase of fitness stood after so many samples."""
        places = np.maximum(self["samples"].searchsorted(samples, side="right") - 1, self.gains()[0])
        return _charts.points(self[x][places] / unit, np.fmax.accumulate(self["fitness"])[places])

    def is_shaped(self) -> bool:
        return not np.array_equal(self["fitness"], self["score"], equal_nan=True)

    def failures(self, database: Database) -> list[Failure]:
        """Each status, commonest first, with its commonest messages; their numbers may differ."""
        for id, status, error in views.failures(database, self.run, self._failed_up_to, self._last):
            message = error.partition("\n")[0]
            kind = re.sub(r"\d+", "0", message)
            self._failed[status][kind] += 1
            self._examples.setdefault((status, kind), (id, message))
        self._failed_up_to = self._last
        found = [
            Failure(
                status,
                _MEANINGS.get(status, ""),
                kinds.total(),
                [(*self._examples[status, kind], count) for kind, count in kinds.most_common(_MESSAGES)],
            )
            for status, kinds in self._failed.items()
        ]
        return sorted(found, key=lambda failure: -failure.count)


def progress(history: History, steered: Sequence[int] = ()) -> list[Chart]:
    """The best fitness against samples, tokens (or environment steps, without a model) and time.

    `steered` has the samples after which the user changed the run.
    """
    unit, name = _text.time_unit(history["elapsed"].max(initial=0))
    axes = [("samples", "samples", "samples", 1), ("elapsed", "time", name, unit)]
    if history.total("tokens"):
        axes.insert(1, ("tokens", "tokens", "prompt and completion tokens", 1))
    elif history.total("steps"):
        axes.insert(1, ("steps", "environment steps", "environment steps (no tokens were counted)", 1))
    charts = []
    for column, title, label, scale in axes:
        lines = [Line("best fitness", 0, history.best_so_far(column, unit=scale), "steps")]
        if history.is_shaped():
            scores = history.best_so_far(column, "score", scale)
            lines.append(Line("its score on train", 2, scores, "steps", faint=True))
        if steered and lines[0].points:
            lines.append(Line("steered", 1, history.best_after(steered, column, scale), "dots"))
        charts.append(_charts.plot(f"Against {title}", label, lines))
    return [chart for chart in charts if chart]


@dataclass(frozen=True)
class Islands:
    chart: Chart
    rows: Sequence[Row]  # island, samples, resets, and the best since the last reset: its id and fitness
    more: int


def islands(history: History, events: Sequence[Row]) -> Islands | None:
    """Each island's best through the run. A reset replaces its programs, and a migration adds one."""
    resets, moves = ([each for each in events if each["kind"] == kind] for kind in ("reset", "migration"))
    ids, samples, homes = history["id"], history["samples"], history["island"]
    scores = np.nan_to_num(history["fitness"], nan=-np.inf)
    if np.isnan(homes).all() or not len(history.gains()):
        return None
    count, total = int(np.nanmax(homes)) + 1, int(samples[-1])
    seed = int(np.where(np.isnan(homes), scores, -np.inf).argmax())
    slices, rows, bests = np.linspace(0, total, min(total, _SLICES) + 1)[1:], [], []
    for island in range(min(count, _LANES)):
        members = np.flatnonzero(homes == island)
        own = [each for each in resets if each["data"]["island"] == island]
        starts = [0, *(each["sample"] for each in own)]
        founders = [seed, *(int(ids.searchsorted(each["data"]["founder"])) for each in own)]
        joined = [each for each in moves if each["data"]["island"] == island]
        times = np.r_[samples[members], [each["sample"] for each in joined]]
        arrivals = np.r_[members, ids.searchsorted([each["data"]["migrant"] for each in joined])]
        order = times.argsort(kind="stable")
        eras = np.split(order, times[order].searchsorted(starts[1:], side="right"))
        lines = [np.r_[founder, arrivals[era]] for founder, era in zip(founders, eras, strict=True)]
        when = np.concatenate([np.r_[start, times[era]] for start, era in zip(starts, eras, strict=True)])
        best = np.concatenate([np.maximum.accumulate(scores[line]) for line in lines])
        bests.append(best[when.searchsorted(slices, side="right") - 1])
        leader = lines[-1][scores[lines[-1]].argmax()]
        facts = {"samples": len(members), "resets": len(own), "id": int(ids[leader])}
        rows.append({"island": island, "fitness": float(scores[leader]), **facts})
    levels, ranks = np.unique(bests, return_inverse=True)
    shades = ranks.reshape(len(rows), -1) / max(1, len(levels) - 1)
    marks = [(each["sample"], each["data"]["island"]) for each in resets if each["data"]["island"] < _LANES]
    title = "Each island's best fitness"
    ends = " to ".join(dict.fromkeys(_text.number(float(level), 4) for level in levels[[0, -1]]))
    legend = [(f"stronger is fitter, by rank: {ends}", 0), *([("reset", 1)] if marks else [])]
    changes = (
        (island, slices[place], best[place])
        for island, best in enumerate(bests)
        for place in np.flatnonzero(np.r_[True, best[1:] != best[:-1]])
    )
    data = _charts.as_csv(("island", "from sample", "best fitness"), changes)
    chart = Chart(title, _charts.lanes(title, shades, total, marks), legend, csv=data)
    return Islands(chart, rows, count - len(rows))
