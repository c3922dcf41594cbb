"""Train a method's policies for a spec, store them, and measure them as programs are measured."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from funsearch.cluster import Cluster
from funsearch.core import Notify
from funsearch.evaluation.export_trained import export_source
from funsearch.evaluation.measure import Result
from funsearch.evaluation.results import store
from funsearch.islands_db import DEFAULT_PATH, Database, trainings
from funsearch.islands_db.results import label_training
from funsearch.learners.contract import Learner, Trained
from funsearch.learners.methods import METHODS
from funsearch.learners.stored import load_policy
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Spec
from funsearch.training import oracle, remote, session, shards
from funsearch.training.plan import Plan, make_plan, released_plan
from funsearch.training.results import Training, describe
from funsearch.util.blocking import to_stderr, wait_for

__all__ = ["OnProgress", "Training", "export_source", "load_policy", "train"]

OnProgress = Callable[[str, int, int], None]
"""Receives what is being done, how much of it is done, and how much there is."""


def train(
    spec: str | Path,
    method: str | Learner | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    db: str | Path = DEFAULT_PATH,
    *,
    options: Mapping[str, str] | None = None,
    ood: str | Sequence[str] | None = None,
    test: bool = True,
    new: bool = False,
    label: str | None = None,
    select: str | None = None,
    harden: bool = False,
    ray: str | None = None,
    notify: Notify = to_stderr,
    progress: OnProgress = lambda *_: None,
) -> dict[str, Any]:
    """Train some policies for a spec, store them and test them.

    Repeating a call resumes its training, or returns the finished one with any results that it lacked.

    Args:
        spec: a policy spec's file or bundled name, or a Gymnasium id.
        method: a built-in method's name, a `Learner`, or where one is as `module:attr`. By default the
            spec's baseline, or else the one that suits the spaces, which `auto` also asks for.
        seeds: how many policies to train.
        steps: the budget for each, in environment steps or the method's own unit.
        seed: the first policy's seed.
        settings: changes to the method's hyperparameters.
        db: the database.
        options: the values of `--option`.
        ood: for a Gymnasium id, what differs out of distribution: `NAME=VALUE`, or another id.
        test: if false, no split but `train` is touched.
        new: start another training instead of resuming.
        label: the method's name in comparisons.
        select: `validation` keeps each seed's checkpoint that does best on that split, not its last.
        harden: train on instances from the spec's `harden=` ranges as often as on those of `train`.
        ray: the address of a cluster to spread the seeds and tests over.
        notify: is given each line that is meant for the user.
        progress: is kept up to date for a display.

    Returns:
        The fields of `Training`, which is what `--json` prints.

    Raises:
        FunsearchError: an argument is wrong, the method does not fit the task, or another process is writing
            the same training.
    """
    loaded = load_spec(spec, options=with_ood(options, ood))
    with session.blaming(loaded):  # the defaults may depend on the spaces, so this makes the environment
        plan = make_plan(loaded, method, seeds, steps, seed, settings, select=select, harden=harden)
    splits = list(loaded.splits) if test else ["train"]
    cluster = None if ray is None else Cluster(ray, loaded, None, notify)
    with Database(db, write=True) as database, session.blaming(loaded):
        if not (new or plan.selects or plan.hardens):
            released = released_plan(loaded, method, seeds, steps, seed, settings)
            if released and session.has_only(database, loaded, released, plan):
                notify("This training was begun with the paper's PPO. For today's defaults, add --new.")
                plan = released
        plan, load_oracle = oracle.resolve(database, loaded, plan)
        with trainings.claimed(database, vars(plan)):
            found = None if new else session.find(database, loaded, plan)
            if found and label:
                label_training(database, found, label)
            if found and plan.method not in METHODS:
                notify(
                    f"This is training {found} again. If the code of {plan.method} has changed, add --new."
                )
            work = _Work(database, loaded, plan, found, splits, load_oracle, progress, label)
            if cluster is None:
                work.here()
            else:
                wait_for(work.on(cluster))
        assert work.training is not None
        return dataclasses.asdict(describe(database, loaded, work.training, splits))


@dataclasses.dataclass
class _Work:
    """Whatever the database lacks of one training and its tests."""

    database: Database
    spec: Spec
    plan: Plan
    training: int | None
    splits: Sequence[str]
    load_oracle: Callable[[], Trained | None]
    progress: OnProgress
    label: str | None

    def here(self) -> None:
        if self._begin():
            checkpoint = trainings.checkpoint(self.database, self.training)
            for update in shards.updates(self.spec, self.plan, checkpoint, self.load_oracle()):
                self._store(update)
        for name, split in self._untested():
            self._tested(name, split, session.test(self.spec, load_policy(self.database, name), split))

    async def on(self, cluster: Cluster) -> None:
        async def test(name: str, split: str) -> None:
            policy = trainings.policy(self.database, name)["data"]
            self._tested(name, split, await remote.test(cluster, self.plan.method, policy, split))

        async with cluster:
            if self._begin():
                checkpoint = trainings.checkpoint(self.database, self.training)
                await remote.learn(cluster, self.plan, checkpoint, self.load_oracle(), self._store)
            await remote.together(test(*each) for each in self._untested())

    def _show(self, news: str, done: int, total: int) -> None:
        title = f"{self.plan.method} on {self.spec.name}"
        self.progress(f"{title}: {news}" if news else title, done, total)

    def _begin(self) -> bool:
        """Whether anything is left to learn."""
        if self.training is None:
            self._show("starting", 0, self.plan.budget)
            return True
        row = trainings.training(self.database, self.training)
        if not row["finished"]:
            self._show("resuming", row["steps"], self.plan.budget)
        return not row["finished"]

    def _store(self, update: session.Update) -> None:
        self.training = self.training or session.add(self.database, self.spec, self.plan, self.label)
        session.store(self.database, self.spec, self.training, self.plan, update)
        recent = "" if update.mean_return is None else f"return {update.mean_return:.4g}"
        self._show(update.note or recent, min(update.steps, self.plan.budget), self.plan.budget)

    def _untested(self) -> list[tuple[str, str]]:
        assert self.training is not None
        todo = session.untested(self.database, self.spec, self.training, self.splits)
        self._tests, self._done = len(todo), 0
        if todo:
            self._show("testing", 0, len(todo))
        return todo

    def _tested(self, name: str, split: str, result: Result) -> None:
        store(self.database, name, self.spec, split, result)
        self._done += 1
        self._show("testing", self._done, self._tests)
