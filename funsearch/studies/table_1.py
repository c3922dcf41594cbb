"""The paper's Table 1 for a study of TORCS: lap times, crash distances and the seeds that generalize."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.evaluation.results import stored_results
from funsearch.islands_db import Database
from funsearch.learners.methods import METHODS
from funsearch.spec.loader import load_spec

_Row = dict[str, Any]

# For NDPS, which also stands beside our other programs, and for DDPG by beta.
# CR: all crashed, on average there.
_PAPER: dict[str, dict[float | None, str]] = {
    "g-track-1": {None: "1:01", 1.0: "0:54", 0.5: "1:17"},
    "g-track-2": {None: "1:40", 1.0: "CR 1608 m", 0.5: "1:48 (76%)"},
    "eroad": {None: "1:51", 1.0: "CR 1902 m", 0.5: "1:54 (69%)"},
    "aalborg": {None: "2:38", 1.0: "1:49", 0.5: "2:24"},
    "alpine-2": {None: "3:16", 1.0: "CR 1688 m", 0.5: "3:13 (100%)"},
    "ruudskogen": {None: "3:19", 1.0: "CR 3232 m", 0.5: "2:46 (100%)"},
}
_HEADERS = ("track", "method", "lap", "finish", "crash at", "generalize", "paper")
_MARKS = {"sketch": "given a sketch", "clone": "cloned oracle"}  # by a word in a training's remark
_LEGEND = (
    "lap: the mean of three laps, over the seeds that finish.",
    "crash at: the mean distance of the others.",
    "generalize: of the seeds that finish the training track, those that finish this unseen one.",
    "paper: NDPS beside programs, and CR where all seeds crashed.",
    "--json lists every seed.",
)


def table_1(results: Sequence[Mapping[str, Any]], db: str | Path) -> list[_Row]:
    """One row for each track and method, in the paper's order, from the study's finished experiments."""
    with Database(db) as database:
        rows = [row for result in results for row in _rows(result, _variant(result, results), database)]
    return sorted(rows, key=lambda row: list(_PAPER).index(row["track"]))


def _variant(result: Mapping[str, Any], results: Sequence[Mapping[str, Any]]) -> str:
    """The options and the budget that tell this result from others of its method and track."""

    def method_and_track(each: Mapping[str, Any]) -> tuple[str, str]:
        return each["method"], each["options"]["track"]

    peers = [each for each in results if method_and_track(each) == method_and_track(result)]
    words = [
        f"{name}={value}"
        for name, value in result["options"].items()
        if any(each["options"].get(name) != value for each in peers)
    ]
    if any(each.get("steps") != result.get("steps") for each in peers):
        words.append(f"steps={result['steps']}")
    return " ".join(words)


def _rows(result: Mapping[str, Any], variant: str, database: Database) -> Iterator[_Row]:
    spec = load_spec("torcs", options=result["options"])
    trained_on = result["options"]["track"]
    beta = result["settings"]["beta"] if result["method"] == "ddpg" else None
    stored = [stored_results(database, policy, spec) for policy in result["policies"]]
    learnt = ["lap_time" in splits["train"]["metrics"] for splits in stored]
    for track in (trained_on, *spec.episodes("ood").options["track"]):
        unseen = track != trained_on
        races = [splits[track if unseen else "train"]["metrics"] for splits in stored]
        yield {
            "track": track,
            "trained_on": trained_on,
            "method": result["method"],
            "beta": beta,
            "budget": result["budget"],
            "remark": result.get("remark", ""),
            "variant": variant,
            **_summary(races, learnt if unseen else None),
            "seeds": [{"policy": each, **race} for each, race in zip(result["policies"], races, strict=True)],
            "paper": _PAPER[track][beta],
        }


def _summary(races: Sequence[Mapping[str, float]], learnt: Sequence[bool] | None) -> _Row:
    """A program that raises an error has neither a lap time nor a crash distance, and has not finished."""

    def mean(name: str) -> float | None:
        values = [race[name] for race in races if name in race]
        return statistics.fmean(values) if values else None

    finished = ["lap_time" in race for race in races]
    return {
        "lap_time": mean("lap_time"),
        "crash_distance": mean("crash_distance"),
        "finished": sum(finished),
        "learnt": None if learnt is None else sum(learnt),
        "generalized": None if learnt is None else sum(map(all, zip(learnt, finished, strict=True))),
    }


def table_1_text(rows: Sequence[_Row]) -> tuple[Sequence[str], list[list[str]], str]:
    """Headers, cells, and a caption with a line for each experiment and each column that needs one."""
    cells = [
        [
            row["track"],
            _label(row),
            "" if row["lap_time"] is None else _minutes(row["lap_time"]),
            f"{row['finished']}/{len(row['seeds'])}",
            "" if row["crash_distance"] is None else f"{row['crash_distance']:.0f} m",
            "" if row["learnt"] is None else f"{row['generalized']}/{row['learnt']}",
            row["paper"],
        ]
        for row in rows
    ]
    return _HEADERS, cells, "\n".join(["", *dict.fromkeys(map(_footnote, rows)), "", *_LEGEND])


def _footnote(row: _Row) -> str:
    maker = "" if row["method"] in METHODS else row["method"]  # a search's strategy and sampler
    facts = "; ".join(filter(None, [maker, row["budget"], row["remark"]]))
    return f"{_label(row)} on {row['trained_on']}: {facts}."


def _label(row: _Row) -> str:
    return " ".join(filter(None, [_method(row), row.get("variant")]))


def _method(row: _Row) -> str:
    if row["beta"] is not None:
        return f"ddpg β={row['beta']:.1f}"
    if row["method"] not in METHODS:
        return "programs"
    marks = [mark for word, mark in _MARKS.items() if word in row["remark"]]
    return f"{row['method']} ({', '.join(marks)})" if marks else str(row["method"])


def _minutes(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
