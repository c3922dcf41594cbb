"""A random policy as the floor of a comparison, and the marks of a network that is not worth beating."""

import copy
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funsearch.core import Status
from funsearch.evaluation import measure, results
from funsearch.evaluation.measure import Result
from funsearch.evaluation.seeds import ROUNDING, over_seeds
from funsearch.islands_db import Database, trainings
from funsearch.learners.curves import still_improving
from funsearch.learners.methods import known
from funsearch.spec.model import Spec

RANDOM = "random"  # its name in tables, and in the column `policy` of `results`
NO_BETTER, IMPROVING = "no better than random", "still improving"
_LEAST_GAIN = 0.2  # standard deviations of the random policy's episodes: Cohen's small effect


class RandomPolicy:
    """Draws each action as the action space's own `sample` does."""

    @property
    def env_options(self) -> Mapping[str, Any]:
        return {}

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        self._actions = copy.deepcopy(env.action_space)
        self._actions.seed(
            int(np.random.SeedSequence([seeds[0], 1]).generate_state(1)[0])
        )  # not the instance's

    def act(self, observations: Any, active: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        return self._actions.sample(), None


def score(spec: Spec, split: str) -> Result:
    """The random policy's result on a split of a policy spec. It is the same each time."""
    return measure.result_of(spec, measure.score_policy(spec, RandomPolicy(), split), spec.episodes(split))


def stored(database: Database, spec: Spec) -> dict[str, Result]:
    """The random policy's results that the database holds for this task, by split."""
    return results.stored_results(database, RANDOM, spec)


def complete(database: Database, spec: Spec, splits: Iterable[str]) -> dict[str, Result]:
    """The random policy's results on these splits. Those that the database lacks are measured and stored."""
    found, names = stored(database, spec), list(splits)
    for split in names:
        if split not in found:
            found[split] = score(spec, split)
            results.store(database, RANDOM, spec, split, found[split])
    return {split: found[split] for split in names}


def summaries(floor: Mapping[str, Result], spec: Spec) -> dict[str, dict[str, Any]]:
    """The floor's results in the form of a method's, which has one seed."""
    return {split: over_seeds([result], spec.run.solved) for split, result in floor.items()}


def marks(
    seeds: Sequence[Mapping[str, Result]], floor: Mapping[str, Result], *, improving: bool = False
) -> list[str]:
    """Why beating these policies would show little; empty if it would show something.

    Only `train` counts. A network that has learnt `train` and is at the floor elsewhere is a finding.

    Args:
        seeds: each policy's results, by split.
        floor: the random policy's.
        improving: whether their training's return was still rising at its end.
    """
    on_train = [each.get("train") for each in (floor, *seeds)]
    scores = [each["scores"] for each in on_train if each and each["status"] == Status.OK]
    is_at_floor = len(scores) == len(on_train) > 1 and not _beats(scores[1:], scores[0])
    return [mark for mark, applies in ((NO_BETTER, is_at_floor), (IMPROVING, improving)) if applies]


def marks_of_trainings(
    database: Database, ids: Sequence[int], seeds: Sequence[Mapping[str, Result]], floor: Mapping[str, Result]
) -> list[str]:
    """As `marks`, for one method's stored trainings. A synthesis method makes no network, and has none."""
    if not ids or known(trainings.training(database, ids[0])["method"]).synthesizes:
        return []
    rising = {id: still_improving(database, id) for id in set(ids)}
    improving = statistics.fmean(map(rising.__getitem__, ids)) >= 0.5
    return marks(seeds, floor, improving=improving)


def _beats(seeds: Sequence[Sequence[float]], floor: Sequence[float]) -> bool:
    """Whether the mean gain over the same instances is beyond a trifle, and beyond chance.

    A few instances can show little beyond chance, so it is enough to lose on none of them.
    """
    gains = [statistics.fmean(own) - random for random, *own in zip(floor, *seeds, strict=True)]
    trifle = max(_LEAST_GAIN * statistics.pstdev(floor), ROUNDING * max(map(abs, floor)))
    bounds = measure.interval(gains, wilson=False, clip=False)
    return statistics.fmean(gains) > trifle and (min(gains) >= 0 or (bounds is not None and bounds[0] > 0))
