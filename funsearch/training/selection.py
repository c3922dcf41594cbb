"""`train --select validation`: of each seed's checkpoints, keep the one that does best on `validation`."""

import dataclasses

import msgpack

from funsearch.core import FunsearchError
from funsearch.evaluation.measure import score_policy
from funsearch.learners.contract import Progress
from funsearch.learners.methods import load
from funsearch.spec.model import Spec
from funsearch.training.plan import Plan

_TRIALS = 10  # evenly spaced over the budget, the last at its end

Kept = tuple[tuple[float, float], bytes]  # a policy's score and fitness, and the policy


class Selection:
    """Stands between a learner and its storage. What it has kept travels in the learner's checkpoint."""

    def __init__(self, spec: Spec, plan: Plan, checkpoint: bytes | None) -> None:
        self._spec, self._plan = spec, plan
        self.learners_checkpoint: bytes | None = None
        self._trials = 0
        self._kept: list[Kept] = []
        if checkpoint is not None:
            self.learners_checkpoint, self._trials, self._kept = msgpack.unpackb(checkpoint, use_list=False)

    def after(self, progress: Progress) -> Progress:
        """The learner's report, with the best policies so far in place of the latest."""
        due = progress.steps * _TRIALS // self._plan.budget
        if due > self._trials or progress.finished:
            tried = [self._tried(policy) for policy in progress.policies()]
            pairs = zip(tried, self._kept or tried, strict=True)
            self._trials, self._kept = due, [new if new[0] >= old[0] else old for new, old in pairs]
        return dataclasses.replace(
            progress,
            checkpoint=lambda: msgpack.packb([progress.checkpoint(), self._trials, self._kept]),
            policies=lambda: [policy for _, policy in self._kept],
        )

    def _tried(self, policy: bytes) -> Kept:
        result = score_policy(self._spec, load(self._plan.method, policy).policy, "validation")
        if result.score is None or result.fitness is None:
            raise FunsearchError(f"cannot select on validation, where the policy fails: {result.error}")
        return (result.score, result.fitness), policy
