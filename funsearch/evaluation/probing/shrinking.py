"""Taking walls, markers or events out of a failing instance, for as long as it fails in the same way."""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass

from funsearch.core.instances import Instance
from funsearch.envs.catalogues import Catalogue, Layout
from funsearch.evaluation.probing.trials import Budget, Trial, Trials

_BATCH = 32


@dataclass(frozen=True)
class Shrunk:
    unit: str  # what was counted, such as walls
    before: int
    after: int
    minimal: bool  # no single one can go as well; False if the budget ran out first


async def shrink(found: Trials, failure: Trial, budget: Budget) -> tuple[Instance, Shrunk | None]:
    """Delta debugging: try to remove ever smaller runs of parts. The instance comes back written out."""
    catalogue, instance = found.space.catalogue(failure.point), failure.instance
    layout = json.loads(instance.layout) if instance.layout else catalogue.layout(instance.seed)
    if layout is None:
        return instance, None
    trials = Trials(found.sandbox, found.subject, found.space, found.solved, budget)
    before = run = len(catalogue.parts(layout))
    while run and not trials.is_spent:
        smaller = (_with(instance, each) for each in _cuts(catalogue, layout, run))
        if simpler := await _first_like(trials, smaller, failure):
            layout = json.loads(simpler.layout)
        else:
            run //= 2
    shrunk = Shrunk(catalogue.unit, before, len(catalogue.parts(layout)), minimal=not trials.is_spent)
    return _with(instance, layout), shrunk if before else None


def _with(instance: Instance, layout: Layout) -> Instance:
    return dataclasses.replace(instance, layout=json.dumps(layout))


def _cuts(catalogue: Catalogue, layout: Layout, run: int) -> Iterator[Layout]:
    parts = catalogue.parts(layout)
    cuts = (catalogue.without(layout, parts[start : start + run]) for start in range(0, len(parts), run))
    return filter(None, cuts)


async def _first_like(trials: Trials, instances: Iterator[Instance], failure: Trial) -> Instance | None:
    while batch := list(itertools.islice(instances, _BATCH)):
        for each in batch:
            if each not in trials.done and not trials.is_spent:  # a run ends early at an exception
                await trials.run(batch)
            if each not in trials.done:
                return None
            if _kind(trials.done[each]) == _kind(failure):
                return each
    return None


def _kind(trial: Trial) -> object:
    """An error counts by its line and type, since its message may quote the instance."""
    return trial.failed, trial.status, trial.error.split(":")[:2]
