"""How much of `train` a program meets: a few instances first, then all, and for a champion fresh ones."""

import math
import statistics
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from random import Random

from funsearch.core import Candidate, Evaluation, Split, Status, UsageError
from funsearch.sandbox.jobs import Target
from funsearch.spec.model import Spec
from funsearch.strategies.settings import Settings

Run = Callable[[Target], Awaitable[Evaluation]]
_FRESH_SEEDS = (100_000, 1_000_000)  # above the usual `train`, and below the ranges that other splits get
_DROPPED = "dropped after {} of {} instances, on which it is worse than its parent"


class Stages:
    def __init__(self, spec: Spec, settings: Settings) -> None:
        self._spec, self._settings = spec, settings
        train = spec.split("train")
        self._count = train.episodes if isinstance(train, Split) else len(train)
        first = max(2, math.ceil(settings.first_stage * self._count))
        is_of_use = settings.first_stage and spec.run.reduce == "mean" and 2 * first <= self._count
        self._first = first if is_of_use else 0
        if settings.fresh and not (isinstance(train, Split) and spec.run.reduce == "mean"):
            raise UsageError(f"fresh needs a policy spec that averages its episodes, unlike {spec.name}")

    async def evaluate(
        self, run: Run, rival: Candidate | None, would_lead: Callable[[float], bool]
    ) -> Evaluation:
        """`rival` is the program that it must not be clearly worse than on the first instances."""
        spent: list[Evaluation] = []
        if self._first and rival is not None:
            spent.append(first := await self._part(run, 0, self._first))
            if not first.ok:
                return first
            if _is_clearly_worse(first, rival):
                return replace(first, dropped=True, error=_DROPPED.format(self._first, self._count))
            spent.append(rest := await self._part(run, self._first, self._count - self._first))
            result = joined(first, rest) if rest.ok else rest
            if result.fitness is None or not would_lead(result.fitness):
                return charged(result, spent)
        # A champion's score comes from one pass, as in a test: a program may keep state between instances.
        spent.append(result := await run(Target()))
        if self._settings.fresh and result.fitness is not None and would_lead(result.fitness):
            spent.append(fresh := await self._part(run, self._fresh_skip(result), self._settings.fresh))
            result = _with_fresh(result, fresh)
        return charged(result, spent)

    async def _part(self, run: Run, skip: int, count: int) -> Evaluation:
        return replace(await run(Target(skip=skip, count=count)), evaluations=count / self._count)

    def _fresh_skip(self, result: Evaluation) -> int:
        """Each behaviour meets instances of its own, so that no one set comes to be trained on."""
        rng, count = Random(f"fresh {self._settings.seed} {result.fitnesses}"), self._settings.fresh
        start = rng.randrange(_FRESH_SEEDS[0], _FRESH_SEEDS[1] - count)
        taken = [self._spec.episodes(name).seeds for name in self._spec.splits]
        for seeds in sorted(taken, key=lambda seeds: seeds.start):
            if seeds.start < start + count and start < seeds.stop:
                start = seeds.stop
        return start - self._spec.episodes("train").seeds.start


def _is_clearly_worse(first: Evaluation, rival: Candidate) -> bool:
    """By a standard error on the same instances, and with a fitness that could never be taken for best."""
    if first.fitness is None or rival.fitness is None or first.fitness >= rival.fitness:
        return False
    gaps = [own / 2 - other / 2 for own, other in zip(first.fitnesses, rival.signature, strict=False)]
    unit = max(map(abs, gaps)) or 1.0  # so that no square overflows
    mean = statistics.fmean(gap / unit for gap in gaps)
    variance = sum((gap / unit - mean) ** 2 for gap in gaps) / (len(gaps) - 1)
    return mean + math.sqrt(variance / len(gaps)) < 0


def joined(first: Evaluation, rest: Evaluation) -> Evaluation:
    """Two results of one program as one, whose score is the mean over all their instances."""
    scores, fitnesses = first.scores + rest.scores, first.fitnesses + rest.fitnesses
    share = len(first.scores) / len(scores)
    metrics = {**first.metrics, **rest.metrics}
    for name in first.metrics.keys() & rest.metrics.keys():
        metrics[name] = share * first.metrics[name] + (1 - share) * rest.metrics[name]
    try:
        means = [math.fsum(values) / len(values) for values in (scores, fitnesses)]
    except OverflowError:
        return Evaluation(Status.INVALID_OUTPUT, error="the scores are too large to add up")
    worst = min(first, rest, key=lambda part: (not part.feedback, min(part.fitnesses)))
    whole = Evaluation(Status.OK, means[0], means[1], scores, fitnesses, metrics, feedback=worst.feedback)
    return replace(
        whole,
        details=first.details + rest.details,
        trace=min(first, rest, key=lambda part: min(part.fitnesses)).trace,
        output=first.output or rest.output,
        fuel=max(first.fuel, rest.fuel),
        reads_clock=first.reads_clock or rest.reads_clock,
    )


def _with_fresh(train: Evaluation, fresh: Evaluation) -> Evaluation:
    """Fresh instances can lower a fitness, but never raise it."""
    if train.fitness is None or fresh.fitness is None:
        return replace(fresh, error=f"on fresh training instances, {fresh.error}")
    metrics = {**train.metrics, "train_fitness": train.fitness, "fresh_fitness": fresh.fitness}
    return replace(train, fitness=min(train.fitness, fresh.fitness), metrics=metrics)


def charged(evaluation: Evaluation, costs: Sequence[Evaluation]) -> Evaluation:
    """The evaluation with the summed costs of `costs` in place of its own."""
    return replace(
        evaluation,
        evaluations=round(sum(each.evaluations for each in costs), 6),
        steps=sum(each.steps for each in costs),
        cpu_seconds=sum(each.cpu_seconds for each in costs),
    )
