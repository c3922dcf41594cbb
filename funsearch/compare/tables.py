"""A comparison as tables of text, for every format that people read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from funsearch.compare.documents import Aggregate, Cell, Comparison, Grid, Pair, as_grid, tested_score
from funsearch.evaluation.floor import RANDOM
from funsearch.evaluation.seeds import ROUNDING, agree

NOTHING = "-"
_VARIANTS_SHOWN = 5  # of a sweep; JSON has all


class Best(str):
    """A cell that starts with the highest mean among those it is compared with."""


class NoWinner(str):
    """A verdict that names no winner. A printed table has no room for its reason."""


class Table(NamedTuple):
    name: str  # one word, for a label
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    keys: int = 0  # if the other columns are methods: how many come before them, and name the row
    footer: int = 0  # how many of the last rows summarise the others


def tables(document: Comparison | Grid) -> list[Table]:
    """The scores first; then those of the other tables that have rows."""
    grid = as_grid(document)
    if "cells" in document:
        found = [_scores_by_task(grid), _improvements(grid), _solvers(grid), _costs_by_task(grid)]
    else:
        found = [_scores(grid), _costs(grid)]
    of_study = _sweeps(grid), _published(grid)
    return [table for table in (*found, _differences(grid), *of_study, _missing(grid)) if table.rows]


def methods(grid: Grid) -> list[str]:
    return list(dict.fromkeys(cell["method"] for cell in grid["cells"]))


def score_text(result: Mapping[str, Any]) -> str:
    """A method's result on a split. If a seed failed there, its status stands in place of a mean."""
    if result["score"] is None:
        return f"{result['status']} in {result['scores'].count(None)} of {len(result['scores'])}"
    text = _estimate(result["score"], result["ci95"])
    if not result["ci95"] and len(result["scores"]) > 1 and agree(result["scores"]):
        return f"{text} (seeds agree)"
    return text


def solved_text(result: Mapping[str, Any]) -> str:
    """How many seeds solve every instance, with the exact interval for their share."""
    if result.get("solved_seeds") is None:
        return NOTHING
    low, high = result["solved_ci95"]
    return f"{result['solved_seeds']} of {len(result['scores'])} [{low:.0%}, {high:.0%}]"


def _scores(grid: Grid) -> Table:
    cells = grid["cells"]
    solvable = any(each["solved_all"] is not None for cell in cells for each in cell["splits"].values())
    header = ["Method", "Split", "Seeds", "Score"]
    if solvable:
        header.append("Seeds that solve all")
    rows = [
        (cell["method"], split, _seeds(cell), _score(cell, split, cells), _solved(cell, split))[: len(header)]
        for cell in cells
        for split in cell["splits"] or [NOTHING]
    ]
    for split, result in grid["floors"].get(grid["specs"][0], {}).items():
        rows.append((RANDOM, split, NOTHING, score_text(result), NOTHING)[: len(header)])
    return Table("scores", f"{grid['specs'][0]}: means, with 95% intervals over seeds", header, rows)


def _rows_by_task(grid: Grid) -> Iterator[tuple[str, str, list[Cell | None]]]:
    """Each task and split, with every method's cell."""
    for task in grid["specs"]:
        cells = {cell["method"]: cell for cell in grid["cells"] if cell["spec"] == task}
        splits = dict.fromkeys(split for cell in cells.values() for split in cell["splits"])
        for split in splits or [NOTHING]:
            yield task, split, [cells.get(method) for method in methods(grid)]


def _scores_by_task(grid: Grid) -> Table:
    counts = {_seeds(cell) for cell in grid["cells"]}
    uniform = len(counts) == 1 and not any(cell["missing"] for cell in grid["cells"])

    def text(cell: Cell | None, split: str, row: Sequence[Cell | None]) -> str:
        if cell is None:
            return "not run"
        score = _score(cell, split, [each for each in row if each])
        return score if uniform else type(score)(f"{score} (n={_seeds(cell)})")

    def floor(task: str, split: str) -> list[str]:
        result = grid["floors"].get(task, {}).get(split)
        return [score_text(result) if result else NOTHING] if grid["floors"] else []

    rows = [
        [task, split, *(text(cell, split, row) for cell in row), *floor(task, split)]
        for task, split, row in _rows_by_task(grid)
    ]
    rows += [
        ["IQM", each["split"], *_overall(each, methods(grid)), *floor("", "")] for each in grid["aggregate"]
    ]
    seeds = f"{counts.pop()} seed{'s' * (grid['cells'][0]['seeds'] != 1)}" if uniform else "n seeds"
    title = f"Mean scores of {seeds}, with 95% intervals"
    if grid["aggregate"]:
        title += ". IQM is the interquartile mean over tasks of scores normalised to run from 0 to 1"
    header = ["Task", "Split", *methods(grid), *([RANDOM] if grid["floors"] else [])]
    return Table("scores", title, header, rows, 2, len(grid["aggregate"]))


def _overall(aggregate: Aggregate, names: Sequence[str]) -> Iterator[str]:
    known = {each["method"]: each for each in aggregate["methods"]}
    for name in names:
        if name not in known or (value := known[name]["iqm"]) is None:
            yield NOTHING
        else:
            yield _marked(
                _estimate(value, known[name]["ci95"]), value, [each["iqm"] for each in known.values()]
            )


def _solvers(grid: Grid) -> Table:
    rows = [
        [task, split, *(_solved(cell, split) if cell else NOTHING for cell in row)]
        for task, split, row in _rows_by_task(grid)
    ]
    title = "Seeds that solve every instance, with exact 95% intervals"
    shown = [row for row in rows if set(row[2:]) - {NOTHING}]
    return Table("solved", title, ["Task", "Split", *methods(grid)], shown, 2)


def _score(cell: Cell, split: str, rivals: Sequence[Cell]) -> str:
    if not cell["seeds"]:
        return "unfinished"
    if split == cell["chosen_on"]:
        return "chosen on it"
    if split not in cell["splits"]:
        return "not tested"
    scores = [tested_score(each, split) for each in rivals]
    text = score_text(cell["splits"][split]) + "".join(f" ({mark})" for mark in cell["marks"])
    return _marked(text, tested_score(cell, split), scores)


def _marked(text: str, value: float | None, values: Sequence[float | None]) -> str:
    known = [each for each in values if each is not None]
    return Best(text) if value is not None and len(values) > 1 and agree([value, max(known)]) else text


def _solved(cell: Cell, split: str) -> str:
    return NOTHING if split == cell["chosen_on"] else solved_text(cell["splits"].get(split, {}))


def _seeds(cell: Cell) -> str:
    return (
        f"{cell['seeds']} of {cell['seeds'] + len(cell['missing'])}"
        if cell["missing"]
        else str(cell["seeds"])
    )


def _facts(cell: Cell) -> dict[str, str]:
    def number(value: float | None, form: str = ",.0f") -> str:
        return NOTHING if value is None else format(value, form)

    drop = cell["drop"]
    return {
        "Observes": cell["observes"],
        "Budget": cell["budget"],
        "Environment steps": number(cell["steps"]),
        "Tokens": number(cell["tokens"]),
        "CPU seconds": number(cell["cpu_seconds"], ",.1f"),
        "Size": NOTHING if cell["size"] is None else f"{number(cell['size'])} {cell['size_unit']}",
        "Drop from train to ood": _estimate(drop["score"], drop["ci95"]) if drop else NOTHING,
    }


_COSTS = "What each method observed, and spent on each seed"


def _costs(grid: Grid) -> Table:
    facts = {cell["method"]: _facts(cell) for cell in grid["cells"] if cell["seeds"]}
    rows = [[name, *(each[name] for each in facts.values())] for name in next(iter(facts.values()), ())]
    return Table("costs", _COSTS, ["", *facts], rows, 1)


def _costs_by_task(grid: Grid) -> Table:
    shown = ("Observes", "Budget", "Tokens", "CPU seconds", "Size")
    cells = [cell for cell in grid["cells"] if cell["seeds"]]
    rows = [[cell["spec"], cell["method"], *map(_facts(cell).__getitem__, shown)] for cell in cells]
    return Table("costs", _COSTS, ["Task", "Method", *shown], rows)


def _differences(grid: Grid) -> Table:
    header = ["Task", "Split", "First", "Second", "Difference", "p (Holm)", "Verdict"]
    rows = [
        [each["spec"], *_pair(each, _estimate(each["difference"], each["ci95"], "+"))]
        for each in grid["differences"]
    ]
    start = 0 if len(grid["specs"]) > 1 else 1
    title = (
        "Differences (first less second) on the same instances, with 95% intervals over seeds and instances"
    )
    return Table("differences", title, header[start:], [row[start:] for row in rows])


def _improvements(grid: Grid) -> Table:
    rows = [
        _pair(each, _estimate(each["probability"], each["ci95"]))
        for aggregate in grid["aggregate"]
        for each in aggregate["improvements"]
    ]
    title = (
        "Probability that a seed of the first method beats one of the second, over tasks, with 95% intervals"
    )
    return Table(
        "improvement", title, ["Split", "First", "Second", "Probability", "p (Holm)", "Verdict"], rows
    )


def _pair(pair: Pair, estimate: str) -> list[str]:
    p = pair["p_holm"]
    shown = NOTHING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
    verdict = pair["verdict"] if pair["winner"] else NoWinner(pair["verdict"])
    return [pair["split"], pair["first"], pair["second"], estimate, shown, verdict]


def _sweeps(grid: Grid) -> Table:
    rows = []
    for sweep in grid.get("sweeps", []):
        ranked = sorted(sweep["variants"], key=lambda each: (each["score"] is None, -(each["score"] or 0)))
        for rank, each in enumerate(ranked[:_VARIANTS_SHOWN], 1):
            score = NOTHING if each["score"] is None else _estimate(each["score"], None)
            place = "chosen" if each["chosen"] else NOTHING if each["score"] is None else str(rank)
            about = [sweep["spec"], sweep["method"], f"{place} of {len(ranked)}", each["settings"]]
            rows.append([*about, Best(score) if each["chosen"] else score])
    title = "The best settings of each sweep, by their mean on validation"
    return Table("sweeps", title, ["Task", "Method", "Rank", "Settings", "Score"], rows)


def _published(grid: Grid) -> Table:
    cells = {(cell["spec"], cell["method"]): cell for cell in grid["cells"]}
    rows = [
        [task, method, split, _score(cells[task, method], split, []), f"{each['score']:g}"]
        for each in grid.get("published", [])
        for task, method, split in [(each["spec"], each["method"], each["split"])]
    ]
    header = ["Task", "Method", "Split", "Ours", "Published"]
    return Table("published", "Our scores beside published ones", header, rows)


def _missing(grid: Grid) -> Table:
    rows = [
        [cell["spec"], cell["method"], str(each["seed"]), each["reason"]]
        for cell in grid["cells"]
        for each in cell["missing"]
    ]
    return Table(
        "missing", "Seeds that are missing from the means", ["Task", "Method", "Seed", "Reason"], rows
    )


def _estimate(value: float, bounds: Sequence[float] | None, sign: str = "") -> str:
    largest = max(map(abs, [value, *(bounds or ())]))
    decimals = 1 if bounds and bounds[1] - bounds[0] >= 10 else 3  # more would only be noise
    form = f"{sign}z.3g" if ROUNDING < largest < 0.005 or largest >= 1e7 else f"{sign}z.{decimals}f"
    return f"{value:{form}} [{bounds[0]:{form}}, {bounds[1]:{form}}]" if bounds else f"{value:{form}}"
