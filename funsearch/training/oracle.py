"""The policy that NDPS and PROPEL imitate, from their setting `oracle`.

A plan names its oracle by content, as in `ddpg-3fa9c2d1e0ab`, since ids differ between databases.
"""

import hashlib
import inspect
import math
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from funsearch.core import FunsearchError, Status, UsageError
from funsearch.evaluation import results
from funsearch.evaluation.measure import Result
from funsearch.evaluation.seeds import is_solved
from funsearch.islands_db import Database, Row, trainings
from funsearch.learners import methods
from funsearch.learners.contract import Trained
from funsearch.sandbox.driver import Driver
from funsearch.spec.loader import bundled
from funsearch.spec.model import Spec
from funsearch.training import session
from funsearch.training.plan import Plan

_WHOLE_RACE = 1.0  # the score of a car that finishes
_PAPER_BETA = 1.0  # the reward that the paper's oracle was trained on


@dataclass(frozen=True)
class _Oracle:
    name: str
    remark: str
    make: Callable[[], Trained]


def resolve(database: Database, spec: Spec, plan: Plan) -> tuple[Plan, Callable[[], Trained | None]]:
    """The plan with its oracle's name, and a function that loads or clones that oracle, if it takes one."""
    if "oracle" not in plan.settings:
        return plan, lambda: None
    from funsearch.synthesis.pid.racing import require_torcs

    require_torcs(spec.episodes("train"), plan.method)
    oracle = _chosen(database, spec, plan)
    named = replace(plan, settings={**plan.settings, "oracle": oracle.name})
    return named, lambda: replace(oracle.make(), remark=f"oracle: {oracle.remark}")


def _chosen(database: Database, spec: Spec, plan: Plan) -> _Oracle:
    choice, clone = plan.settings["oracle"], _clone(spec)
    if choice in ("reference", clone.name):
        return clone
    if choice == "auto":
        return _best_ddpg(database, spec, plan) or clone
    if trainings.is_trained(choice):
        row = trainings.policy(database, choice)
        if row["training"]["task"] != plan.task:  # it may have learnt on a track that is meant to be unseen
            raise UsageError(f"{choice} was trained on another task or track, so it cannot be the oracle")
        return _stored(row)
    for oracle in map(_stored, _policies(database, spec, plan)):
        if oracle.name == choice:
            return oracle
    raise UsageError(
        f"oracle must be auto, reference, or a policy such as t12 of this task in {database.path}, "
        f"not {choice!r}"
    )


def _policies(database: Database, spec: Spec, plan: Plan) -> Iterator[Row]:
    for training in trainings.trainings(database, spec.name):
        if training["task"] == plan.task:
            yield from map(
                partial(trainings.policy, database), trainings.policies(database, training["id"]).values()
            )


def _best_ddpg(database: Database, spec: Spec, plan: Plan) -> _Oracle | None:
    """The quickest that finishes the training track, of those with the paper's reward if there are any."""
    rows = [row for row in _policies(database, spec, plan) if row["training"]["method"] == "ddpg"]
    if not rows:
        options = (word for name, value in spec.options.items() for word in ("--option", f"{name}={value}"))
        where = spec.name if spec.path in bundled().values() else str(spec.path)
        command = ["funsearch", "train", where, "--method", "ddpg", *options, "--db", str(database.path)]
        raise FunsearchError(
            f"{plan.method} imitates DDPG, and no training of it on this task has finished. "
            f"Run `{shlex.join(command)}` first, or imitate the reference driver with --set oracle=reference"
        )
    ranked = []
    for row in rows:
        result, oracle = _training_result(database, spec, row), _stored(row)
        if result["status"] == Status.OK and is_solved(min(result["scores"]), _WHOLE_RACE):
            other_reward = row["training"]["settings"]["beta"] != _PAPER_BETA
            lap = result["metrics"].get("lap_time", math.inf)
            ranked.append(((other_reward, lap, -(result["score"] or 0), oracle.name), oracle))
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


def _training_result(database: Database, spec: Spec, row: Row) -> Result:
    result = results.stored_results(database, row["id"], spec).get("train")
    if result is None:
        result = session.test(spec, methods.load(row["training"]["method"], row["data"]).policy, "train")
        results.store(database, row["id"], spec, "train", result)
    return result


def _stored(row: Row) -> _Oracle:
    method, settings = row["training"]["method"], row["training"]["settings"]
    load = partial(methods.load, method, row["data"])
    if method == "ddpg":
        remark = f"ddpg with beta {settings['beta']}"
    else:  # a clone stays on the label, however many programs lie between
        remark = ", ".join(filter(None, [method, load().remark]))
    return _Oracle(_name(method, row["data"]), remark, load)


def _clone(spec: Spec) -> _Oracle:
    from funsearch.training import _reference  # a link to examples/torcs.py, which takes it into the wheel

    def make() -> Trained:
        from funsearch.envs.torcs import TorcsEnv
        from funsearch.synthesis.pid.clone import clone
        from funsearch.synthesis.pid.racing import Track

        split = spec.episodes("train")
        if unfit := [name for name in ("brakes", "scaled") if split.options.get(name)]:
            raise UsageError(f"the reference driver cannot be the oracle of a task with {unfit[0]}=True")
        with closing(Track(split)) as track:
            return clone(track, lambda: Driver(_reference.policy, TorcsEnv.observation_names).act)

    return _Oracle(
        _name("reference", inspect.getsource(_reference.policy).encode()),
        "clone of the reference driver",
        make,
    )


def _name(kind: str, content: bytes) -> str:
    return f"{kind}-{hashlib.sha256(content).hexdigest()[:12]}"
