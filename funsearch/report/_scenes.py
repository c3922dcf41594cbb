"""Choosing the episodes to replay: what the user picked, or else those that show why a policy fails."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.core import UsageError, unknown
from funsearch.evaluation import measure
from funsearch.evaluation.probing.stored import stored_probe
from funsearch.evaluation.results import results_as_run
from funsearch.evaluation.seeds import is_solved
from funsearch.islands_db import Database, Row, queries, views
from funsearch.report import _text
from funsearch.report._study import Study, Tested

_ORDER = ("ood", "validation", "heldout")  # other tested splits follow, and `train` comes last


@dataclass(frozen=True)
class Pick:
    """The fields of the Behaviour form, which are also the parameters of its address."""

    split: str = ""
    instance: int | None = None
    candidate: int | None = None  # in place of the run's best

    @classmethod
    def read(cls, query: Mapping[str, str]) -> "Pick":
        numbers = {name: query[name] for name in ("instance", "candidate") if query.get(name)}
        for name, text in numbers.items():
            if not (text.isascii() and text.isdecimal() and len(text) < 19):
                raise UsageError(f"the {name} must be a whole number, not {text!r}")
        return cls(query.get("split", ""), **{name: int(text) for name, text in numbers.items()})


@dataclass(frozen=True)
class Player:
    id: int | str
    title: str
    splits: Mapping[str, Row]  # `status`, `score`, `scores`, `episodes` and `error` of each, in order
    probe: Row | None


def players(database: Database, study: Study, candidate: int | None = None) -> list[Player]:
    """The best program or this candidate, and the trained policy with the best score on train."""
    found = []
    if row := _program(database, study, candidate):
        # Until its tests have run, only the search's own result exists.
        searched = {key: row[key] for key in ("status", "scores", "error")} | {"score": row["measure"]}
        tested = Tested(row["id"], results_as_run(database, row["id"], study.spec["id"]))
        count = len(row["scores"] or (study.best or row)["scores"])
        title = f"Program #{row['id']} ({row['sampler']})"
        found.append(_player(database, study, tested, title, {"train": searched | {"episodes": count}}))
    trained = [(policy, each.training) for each in study.baselines for policy in each.policies]
    if trained:
        policy, training = max(trained, key=lambda pair: _score_on_train(pair[0]))
        title = f"Trained policy {policy.id} ({_text.name_of(training)})"
        found.append(_player(database, study, policy, title, {}))
    return found


def _program(database: Database, study: Study, candidate: int | None) -> Row | None:
    if candidate is None:
        return study.best
    row = queries.candidate(database, candidate) if views.exists(database, "candidates", candidate) else None
    if not (row and row["source"] and study.run and row["run"] == study.run["id"]):
        raise UsageError(f"this run has no program {candidate}")
    return row


def _score_on_train(policy: Tested) -> float:
    score = policy.results["train"]["score"] if "train" in policy.results else None
    return -math.inf if score is None else score


def _player(database: Database, study: Study, tested: Tested, title: str, known: Mapping[str, Row]) -> Player:
    splits = {**known, **{name: dict(row) for name, row in measure.named_splits(tested.results).items()}}
    order = sorted(splits, key=lambda name: (name == "train", (*_ORDER, name).index(name), name))
    return Player(
        tested.id, title, {name: splits[name] for name in order}, probe_of(database, study, tested.id)
    )


def probe_of(database: Database, study: Study, policy: int | str) -> Row | None:
    """What `probe` last found of a policy on this spec."""
    probe = stored_probe(database, policy)
    return probe if probe and probe["spec"] == study.spec["name"] else None


def request(
    study: Study, playing: Sequence[Player], pick: Pick, db: Path, count: int, spec: Path | None
) -> Row | str:
    """What the recorder is to play, or else the reason that there is nothing."""
    if not study.is_policy:
        return "This spec scores a function, so it has no episodes to replay."
    if not count:
        return "Replays were turned off with --replays 0."
    if not playing:
        return "There is no program or trained policy to replay yet."
    return {
        "db": str(db),
        "spec": study.spec["id"],
        "file": spec and str(spec),
        "scenes": list(itertools.islice(_scenes(playing, pick, study.spec["solved"]), count)),
        "policies": [(each.id, each.title) for each in playing],
    }


def _scenes(playing: Sequence[Player], pick: Pick, solved: float | None) -> Iterator[Row]:
    """An `instance` of None asks the recorder to find one on which the policy fails with an error."""
    first = playing[0]
    # Not a split that is yet to be tested: a search may still be running, or was told to keep off it.
    splits = dict(first.splits) or {"train": {"score": 0, "scores": [], "episodes": 1}}
    if pick.split and pick.split not in splits:
        raise UsageError(unknown("tested split", pick.split, splits))
    if pick.instance is not None:
        split = pick.split or next(iter(splits))
        if pick.instance >= (count := splits[split]["episodes"]):
            raise UsageError(f"{split} has the instances 0 to {count - 1}")
        yield {"split": split, "instance": pick.instance}
        return
    splits = {pick.split: splits[pick.split]} if pick.split else splits
    yield from ({"split": name, "instance": None} for name, row in splits.items() if row["score"] is None)
    if not pick.split and first.probe and (failure := first.probe["failure"]):
        yield {"probe": {key: failure[key] for key in ("parameters", "seed", "layout", "where")}}
    scores: dict[str, list[Any]] = {
        name: [each.splits[name]["scores"] if name in each.splits else [] for each in playing]
        for name, row in splits.items()
        if row["score"] is not None
    }
    yield from ({"split": name, "instance": place} for name, place in in_turn(scores, solved))


def in_turn(
    scores: Mapping[str, Sequence[Sequence[float]]], solved: float | None
) -> Iterable[tuple[str, int]]:
    """Splits and instances: the first policy's failures, then the second's, then the rest.

    Within each of these the splits take turns, so that a few replays show every split that has a failure.
    """
    ranked = []
    for position, (name, own) in enumerate(scores.items()):
        turns = [itertools.count() for _ in range(len(own) + 1)]
        for place in failed_first(own, solved):
            failed = (
                len(each) > place and (solved is None or not is_solved(each[place], solved)) for each in own
            )
            who = next(itertools.compress(itertools.count(), failed), len(own))
            ranked.append((who, next(turns[who]), position, name, place))
    return [each[-2:] for each in sorted(ranked)]


def failed_first(scores: Sequence[Sequence[float]], solved: float | None) -> list[int]:
    """Instances that the first policy failed, worst first; then the second's failures; then the rest.

    Where the spec does not say what solved means, they are simply in the order of their scores.
    """
    count = max(1, *map(len, scores))

    def rank(score: float) -> float:
        return math.inf if solved is not None and is_solved(score, solved) else score

    return sorted(range(count), key=lambda i: [rank(each[i]) for each in scores if len(each) == count])
