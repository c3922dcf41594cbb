"""Sorting a spec's searches and trainings into methods, each with its seeds."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from funsearch.core import Notify
from funsearch.islands_db import Database, Row, queries, trainings
from funsearch.islands_db.provenance import samplers
from funsearch.learners.methods import method_named
from funsearch.spec.model import Spec
from funsearch.training.plan import task_of
from funsearch.training.results import below_paper, budget, describe, observes, stored_policy

_COSTS = """select total(steps) steps, total(tokens) tokens, total(cpu_seconds) cpu_seconds
from attempts where run = ?"""


@dataclass(frozen=True)
class Seed:
    """One independent attempt of a method: a search's best program, or one trained policy."""

    policy: str
    seed: int
    results: Mapping[str, Row]  # by split
    steps: float | None  # of the environment, if the method counts them
    tokens: float
    cpu_seconds: float
    size: int


@dataclass(frozen=True)
class Group:
    name: str
    kind: str  # "program" or "trained"
    observes: str
    budget: str
    inputs: str | None  # a plain spec's training inputs, as JSON, if they came from outside it
    seeds: Sequence[Seed]
    below_paper: bool = False  # trained for fewer steps than the paper gave
    size_unit: str = "characters"


def gather(database: Database, spec: Spec, note: Notify) -> list[Group]:
    """Whatever is left out is noted."""
    return [*_searches(database, spec, note), *_trainings(database, spec, note)]


def _searches(database: Database, spec: Spec, note: Notify) -> Iterator[Group]:
    methods: dict[str, dict[int, tuple[Row, Seed]]] = {}
    for run in queries.runs(database, spec.name):
        if run["digest"] != spec.digest:
            note(f"run {run['id']} is left out: the spec or its options have changed")
        elif run["state"] != "finished":
            note(f"run {run['id']} is left out: it is {run['state']}")
        elif run["settings"]["replay"]:
            note(f"run {run['id']} is left out: it replays run {run['settings']['replay']}")
        elif seed := _best_of(database, spec, run):
            runs = methods.setdefault(json.dumps(_search_choices(run), sort_keys=True), {})
            # The mutator repeats itself exactly from one seed, so a second such run is no new evidence.
            key = seed.seed if run["sampler"] == "mutator" else run["id"]
            if key in runs:
                note(f"run {runs[key][0]['id']} is left out: run {run['id']} repeats its seed")
            runs[key] = run, seed
    firsts = [next(iter(runs.values()))[0] for runs in methods.values()]
    names = _labels([(_search_name(run), _search_choices(run)) for run in firsts])
    for name, first, runs in zip(names, firsts, methods.values(), strict=True):
        spent = search_budget([run["samples"] for run, _ in runs.values()])
        yield Group(
            name, "program", observes(spec), spent, first["inputs"], [seed for _, seed in runs.values()]
        )


def _search_name(run: Row) -> str:
    """With everything besides its sampler that may have made its programs."""
    settings = run["settings"]
    given = f" from {', '.join(settings['from'])}" if settings.get("from") else ""
    return f"{run['strategy']} ({samplers(run)}){given}"


def _search_choices(run: Row) -> dict[str, Any]:
    """What two runs must share to be seeds of one method."""
    choices = json.loads(run["identity"]) | run["settings"]["budget"] | {"inputs": run["inputs"]}
    return {name: value for name, value in choices.items() if name != "seed"}


def search_budget(samples: Sequence[int]) -> str:
    """How many samples some runs took, in words."""
    span = f"{min(samples):,}" + f" to {max(samples):,}" * (min(samples) != max(samples))
    return f"{len(samples)} run{'s' * (len(samples) != 1)} of {span} samples"


def _best_of(database: Database, spec: Spec, run: Row) -> Seed | None:
    for best in queries.best(database, run["id"]):
        # `train` is the search's own result: a later test may have used other inputs.
        train = {"status": "ok", "score": best["measure"], "scores": best["scores"], "error": ""}
        results = queries.results(database, best["id"], spec.digest)
        results["train"] = train | {"episodes": len(best["scores"])}
        costs = database.row(_COSTS, [run["id"]]) or {}
        return Seed(str(best["id"]), run["settings"]["search"]["seed"], results, size=best["length"], **costs)
    return None


def _trainings(database: Database, spec: Spec, note: Notify) -> Iterator[Group]:
    methods: dict[str, list[Row]] = {}
    for row in trainings.trainings(database, spec.name) if spec.is_policy else ():
        if row["task"] != task_of(spec):
            note(f"training {row['id']} is left out: the spec or its options have changed")
        elif not row["finished"]:
            note(f"training {row['id']} is left out: it is unfinished")
        else:
            methods.setdefault(json.dumps([row["method"], _choices(row)], sort_keys=True), []).append(row)
    names = _labels([(rows[0]["method"], _choices(rows[0])) for rows in methods.values()])
    for name, rows in zip(names, methods.values(), strict=True):
        yield _trained_group(database, spec, rows, name, note)


def _trained_group(database: Database, spec: Spec, rows: Sequence[Row], name: str, note: Notify) -> Group:
    seeds: dict[int, Seed] = {}
    repeats: Counter[int] = Counter()
    for row in rows:
        facts = describe(database, spec, row["id"], ())
        for seed, policy in trainings.policies(database, row["id"]).items():
            results = queries.results(database, policy, spec.digest)
            cpu_seconds = row["cpu_seconds"] / row["seeds"]
            steps = row["steps"] if facts.unit == "steps" else None
            size = stored_policy(database, policy).size
            seeds[seed] = Seed(policy, seed, results, steps, 0, cpu_seconds, size)
            repeats[seed] += 1
    if repeats.total() > len(seeds):
        note(f"{name}: a seed that was trained more than once counts once, with its latest policy")
    spent = "; ".join(filter(None, [budget(spec, facts.method, len(seeds), facts.steps), facts.remark]))
    return Group(
        name,
        "trained",
        facts.observes,
        spent,
        None,
        [seeds[seed] for seed in sorted(seeds)],
        below_paper(spec, facts.method, facts.steps),
        method_named(facts.method).size_unit,
    )


def _choices(row: Row) -> dict[str, Any]:
    return {"steps": row["budget"], **row["settings"]}


def _labels(methods: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """Each method's name, with the choices that set it apart from others of that name."""
    labels = []
    for name, choices in methods:
        others = [each for other, each in methods if other == name]
        apart = [f"{k}={v}" for k, v in choices.items() if any(each.get(k) != v for each in others)]
        labels.append(" ".join([name, *apart]))
    return labels
