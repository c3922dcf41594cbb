"""The edge of a policy's competence along each range, as numbers and in words."""

import itertools
from collections import Counter
from typing import Any

from funsearch.evaluation.probing.prober import on_line
from funsearch.evaluation.probing.space import Space
from funsearch.evaluation.probing.trials import Trials

_BANDS = 12


def edge(trials: Trials, axis: int) -> dict[str, Any] | None:
    """One of the `edges` of `probe --json`; None if nothing was tried along this range."""
    values, name = trials.space.ranges[axis], trials.space.names[axis]
    line = [each for each in trials.done.values() if on_line(axis, each.point)]
    tried = Counter(each.point[axis] for each in line)
    solved = Counter(each.point[axis] for each in line if not each.failed)
    if not (places := sorted(tried)):
        return None
    clean = list(itertools.takewhile(lambda place: solved[place] == tried[place], places))
    hopeless = [place for place in places if place > max(solved, default=-1)]
    mixed = places[len(clean) : len(places) - len(hopeless)]
    width = (places[-1] - places[0]) // _BANDS + 1 if values.ordered else 1
    runs = [
        list(run)
        for part in (clean, mixed, hopeless)
        for _, run in itertools.groupby(part, lambda place: (place - places[0]) // width)
    ]
    bands = [
        {"from": values.values[run[0]], "to": values.values[run[-1]]}
        | {"tried": sum(tried[place] for place in run), "solved": sum(solved[place] for place in run)}
        for run in runs
    ]
    marks = {"solves_to": clean[-1:], "fails_from": [*mixed, *hopeless][:1], "none_from": hopeless[:1]}
    found = {key: values.values[mark[0]] if mark and values.ordered else None for key, mark in marks.items()}
    return {"name": name, "ordered": values.ordered, **found, "bands": bands}


def in_words(space: Space, found: dict[str, Any]) -> str:
    name, bands = found["name"], found["bands"]
    if not found["ordered"]:
        failed = [str(band["from"]) for band in bands if band["solved"] < band["tried"]]
        passed = (
            f"Solves every instance tried with {len(bands) - len(failed)} of {len(bands)} values of {name}"
        )
        return passed + (f"; fails with {', '.join(failed)}." if failed else ".")
    values = space.ranges[space.names.index(name)].values
    said = {key: space.label(name, found[key]) for key in ("solves_to", "fails_from", "none_from")}
    clauses = []
    if found["solves_to"] is not None:
        direction = "up" if values[0] < values[-1] else "down"
        clauses.append(f"solves every instance tried {direction} to {said['solves_to']}")
    if found["fails_from"] != found["none_from"]:
        clauses.append(f"fails on some from {said['fails_from']}")
    if found["none_from"] is not None:
        last = "" if bands[-1]["to"] == found["none_from"] else f" to {space.label(name, bands[-1]['to'])}"
        verb = "" if len(clauses) == 1 and found["solves_to"] is not None else "solves "
        clauses.append(f"{verb}none {'from' if last else 'at'} {said['none_from']}{last}")
    *first, final = clauses
    sentence = f"{', '.join(first)}, and {final}." if first else f"{final}."
    return sentence[0].upper() + sentence[1:]
