"""Sorting a spec's searches and trainings into methods, each with its seeds."""

import dataclasses
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from funsearch.core import Notify
from funsearch.evaluation import comparable
from funsearch.evaluation.catch_up import CatchUp
from funsearch.evaluation.measure import Result
from funsearch.islands_db import Database, Row, queries, steering
from funsearch.islands_db import trainings as stored_trainings
from funsearch.islands_db.provenance import regimen, samplers
from funsearch.islands_db.results import costs
from funsearch.learners.methods import ADDED, known, unit_of
from funsearch.spec.identity import identity_of
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec
from funsearch.training.results import below_paper, budget, observes, policy_facts
from funsearch.util.hashing import short_hash

_LONGEST_VALUE = 30  # characters of a choice in a method's name


@dataclass(frozen=True)
class Seed:
    """One independent attempt of a method: a search's best program, or one trained policy."""

    policy: str
    seed: int
    results: Mapping[str, Result]  # by split
    steps: float | None  # of the environment, if the method counts them
    tokens: float
    cpu_seconds: float | None  # these two are not known of a policy that was trained elsewhere
    size: int | None
    run: int | None = None  # None for a trained policy


@dataclass(frozen=True)
class Group:
    """One method. It has no `seeds` if none of its runs or trainings has finished."""

    name: str
    kind: str  # "program" or "trained"
    observes: str
    budget: str
    inputs: str | None  # tells a plain spec's training inputs apart, if they came from outside it
    seeds: Sequence[Seed]
    below_paper: bool = False  # trained for fewer steps than the paper gave
    size_unit: str = "characters"
    missing: Sequence[tuple[int, str]] = ()  # each seed that was begun but has not finished, and why
    chosen_on: str | None = None  # the split that chose among its policies, if not `train`
    marks: Sequence[str] = ()  # why beating it shows little; see `evaluation.floor`


def gather(
    database: Database,
    spec: Spec,
    note: Notify,
    *,
    runs: Collection[int] | None = None,
    trainings: Collection[int] | None = None,
    seeds: Collection[int] | None = None,
    score_lacking: Notify | None = None,
) -> list[Group]:
    """The methods whose results are comparable with those of `spec`.

    Args:
        database: where they are stored.
        spec: the task.
        note: is told of whatever is left out, and why.
        runs: the ids to look at; by default all of this spec's.
        trainings: likewise.
        seeds: those of a training to look at; by default all.
        score_lacking: if given, a policy that lacks a result because the spec has changed since is scored
            now, and this is told so. Otherwise nothing is run, and the database is only read.
    """
    catch_up = CatchUp(database, spec, score_lacking)
    searched = [run for run in queries.runs(database, spec.name) if runs is None or run["id"] in runs]
    rows = stored_trainings.trainings(database, spec.name) if isinstance(spec.kind, PolicyTask) else []
    trained = [row for row in rows if trainings is None or row["id"] in trainings]
    return [*_searches(catch_up, searched, note), *_trainings(catch_up, trained, seeds, note)]


def search_budget(samples: Sequence[int]) -> str:
    """How many samples some runs took, in words."""
    if not samples:
        return "no finished run"
    span = f"{min(samples):,}" + f" to {max(samples):,}" * (min(samples) != max(samples))
    return f"{len(samples)} run{'s' * (len(samples) != 1)} of {span} samples"


def _searches(catch_up: CatchUp, runs: Sequence[Row], note: Notify) -> Iterator[Group]:
    database, spec = catch_up.database, catch_up.spec
    methods = [
        (run["label"] or _search_name(run), _search_choices(database, spec, run), run)
        for run in _comparable_runs(catch_up, runs, note)
    ]
    for name, own in _by_method(methods):
        seeds: dict[int, tuple[Row, Seed]] = {}
        unfinished = {}
        for run in own:
            if run["state"] != "finished":
                note(f"run {run['id']} is left out: it is {run['state']}")
                unfinished[run["seed"]] = f"run {run['id']} is {run['state']}"
            elif seed := _best_of(catch_up, run):
                # The mutator repeats itself exactly from one seed, so a second such run is no new evidence.
                key = seed.seed if run["sampler"] == "mutator" else run["id"]
                if key in seeds:
                    note(f"run {seeds[key][0]['id']} is left out: run {run['id']} repeats its seed")
                seeds[key] = run, seed
        finished = [seed for _, seed in seeds.values()]
        spent = search_budget([run["samples"] for run, _ in seeds.values()])
        missing = _missing(unfinished, finished)
        settings = own[0]["settings"]["search"]
        if settings.get("harden"):
            spent += ", hardened"  # a label may not say so
            if plain := sum(not queries.was_hardened(database, run["id"]) for run, _ in seeds.values()):
                note(f"{name} added no instance in {plain} of its {len(seeds)} runs, which are plain ones")
        group = Group(name, "program", observes(spec), spent, _inputs(own[0]), finished, missing=missing)
        yield dataclasses.replace(group, chosen_on=settings.get("select"))


def _comparable_runs(catch_up: CatchUp, runs: Sequence[Row], note: Notify) -> list[Row]:
    reasons = {}
    contents: dict[str, tuple[str, int]] = {}  # of each data file by its bare name, and the run that read it
    for run in reversed(runs):
        reason = comparable.why_not_comparable(catch_up.database, run, catch_up.spec)
        if run["settings"]["replay"]:
            reason = reason or f"it replays run {run['settings']['replay']}"
        reason = reason or catch_up.why_data_may_differ(run)
        # A path that is relative to the working directory leads to another file from another directory.
        for path, content in {} if reason or run["inputs"] else comparable.recorded_data(run).items():
            if PurePath(path).is_absolute():
                known, other = contents.setdefault(PurePath(path).name, (content, run["id"]))
                if known != content and other != run["id"]:
                    reason = f"its data differs from that of run {other} ({path})"
        reasons[run["id"]] = reason
    for run in runs:
        if reasons[run["id"]]:
            note(f"run {run['id']} is left out: {reasons[run['id']]}")
    return [run for run in runs if not reasons[run["id"]]]


def _search_name(run: Row) -> str:
    """With everything besides its sampler that may have made its programs."""
    settings = run["settings"]
    given = f" from {', '.join(settings['from'])}" if settings.get("from") else ""
    return f"{run['strategy']} ({samplers(run)}){given}{regimen(settings['search'])}"


def _inputs(run: Row) -> str | None:
    """A file of inputs counts by its contents, which the run's identity has a hash of."""
    if run["inputs"] is not None and run["inputs"].startswith("["):
        return str(run["inputs"])
    hashed: str | None = json.loads(run["identity"]).get("inputs")
    return hashed


def _search_choices(database: Database, spec: Spec, run: Row) -> dict[str, Any]:
    """What two runs must share to be seeds of one method."""
    choices: dict[str, Any] = (
        json.loads(run["identity"]) | run["settings"]["budget"] | {"inputs": _inputs(run)}
    )
    for name in ("seed", "options"):  # options count by what they change, which follows
        choices.pop(name, None)
    theirs, present = comparable.identity_of_run(database, run, spec), identity_of(spec)
    by_model, released = run["sampler"] != "mutator", comparable.is_released(database, run)
    for part in ["program", "blocks", *(["wording"] if by_model else [])]:
        if getattr(theirs, part) != getattr(present, part):
            choices[part] = (run["digest"] if released else getattr(theirs, part))[:6]
    if by_model and released:
        choices["prompts"] = run["version"]  # that release's told a model less
    if events := [(each["kind"], each["text"]) for each in steering.events(database, run["id"])]:
        choices["steered"] = short_hash(events)[:6]
    return choices


def _best_of(catch_up: CatchUp, run: Row) -> Seed | None:
    for best in queries.best(catch_up.database, run["id"]):
        spent = costs(catch_up.database, run["id"])
        results = catch_up.program_results(run, best)
        return Seed(str(best["id"]), run["seed"], results, size=best["length"], run=run["id"], **spent)
    return None


def _trainings(
    catch_up: CatchUp, rows: Sequence[Row], wanted: Collection[int] | None, note: Notify
) -> Iterator[Group]:
    methods = []
    for row in rows:
        if reason := comparable.why_not_this_task(catch_up.database, row, catch_up.spec):
            note(f"training {row['id']} is left out: {reason}")
        else:
            choices = {"method": row["method"], "steps": row["budget"], **row["settings"]}
            methods.append((row["label"] or row["method"] + regimen(row["settings"]), choices, row))
    for name, own in _by_method(methods):
        yield _trained_group(catch_up, own, name, wanted, note)


def _trained_group(
    catch_up: CatchUp, rows: Sequence[Row], name: str, wanted: Collection[int] | None, note: Notify
) -> Group:
    database, spec, method = catch_up.database, catch_up.spec, rows[0]["method"]
    seeds: dict[int, Seed] = {}
    repeats: Counter[int] = Counter()
    unfinished: dict[int, str] = {}
    seen, remark, steps = "", "", rows[0]["budget"]
    for row in rows:
        if not row["finished"]:
            note(f"training {row['id']} is left out: it is unfinished")
            begun = range(row["first_seed"], row["first_seed"] + row["seeds"])
            unfinished |= dict.fromkeys(begun, f"training {row['id']} is unfinished")
        for seed, policy in stored_trainings.policies(database, row["id"]).items():
            if wanted is not None and seed not in wanted:
                continue
            facts, steps = policy_facts(database, spec, policy), row["steps"]
            seen, remark, counted = (
                facts.observes,
                facts.remark,
                steps if unit_of(method) == "steps" else None,
            )
            results = catch_up.trained_results(row, policy)
            cost = (None, None) if method == ADDED else (row["cpu_seconds"] / row["seeds"], facts.size)
            seeds[seed] = Seed(policy, seed, results, counted, 0, *cost)
            repeats[seed] += 1
    if repeats.total() > len(seeds):
        done = "added" if method == ADDED else "trained"
        note(f"{name}: a seed that was {done} more than once counts once, with its latest policy")
    finished = [seeds[seed] for seed in sorted(seeds)]
    return Group(
        name,
        "trained",
        seen,
        "; ".join(filter(None, [budget(spec, method, len(seeds), steps), remark])),
        None,
        finished,
        below_paper(spec, method, steps),
        known(method).size_unit,
        _missing(unfinished, finished),
        chosen_on=rows[0]["settings"].get("select"),
    )


def _missing(unfinished: Mapping[int, str], finished: Sequence[Seed]) -> list[tuple[int, str]]:
    done = {each.seed for each in finished}
    return [(seed, reason) for seed, reason in sorted(unfinished.items()) if seed not in done]


def _by_method(rows: Sequence[tuple[str, Mapping[str, Any], Row]]) -> Iterator[tuple[str, list[Row]]]:
    """The rows that share a label and all choices, under a name with the choices that set them apart."""
    methods: dict[str, tuple[str, Mapping[str, Any], list[Row]]] = {}
    for name, choices, row in rows:
        key = json.dumps([row["label"], choices], sort_keys=True)
        methods.setdefault(key, (name, choices, []))[2].append(row)
    for name, choices, own in methods.values():
        others = [each for other, each, _ in methods.values() if other == name]
        apart = [k for k, v in choices.items() if any(each.get(k) != v for each in others)]
        yield " ".join([name, *(f"{key}={shortened(choices[key])}" for key in apart)]), own


def shortened(value: Any) -> str:
    """A setting's value as it stands in a method's name."""
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 8]}...{short_hash(value)[:5]}"
