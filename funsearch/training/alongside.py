"""The baseline that `evolve` trains in another process while the search runs.

The child computes and never opens the database. This side stores.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from typing import Self

from funsearch.core import FunsearchError, Notify, UsageError
from funsearch.evaluation import floor, results
from funsearch.evaluation.measure import Result
from funsearch.islands_db import Database, InUse, trainings
from funsearch.learners import methods
from funsearch.learners.contract import Learner
from funsearch.sandbox.process import ONE_THREAD
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import load_recipe
from funsearch.spec.model import Recipe, Spec
from funsearch.training import session, shards
from funsearch.training.plan import Plan, make_plan, released_plan
from funsearch.training.results import Training, describe
from funsearch.util.child import Child

_WAIT_SECONDS = 1.0
_in_child: dict[str, Spec] = {}


class Alongside:
    """`async with Alongside(...) as baseline:` starts the training, and leaving the block stops it.

    The same arguments resume a stopped training and reuse a finished one. A failure is only notified.
    """

    def __init__(
        self,
        spec: Spec,
        method: str | Learner,
        database: Database,
        *,
        seed: int = 0,
        steps: int | None = None,
        test: bool = True,
        notify: Notify = lambda _: None,
    ) -> None:
        self.method = methods.AUTO if method == methods.AUTO else methods.register(method)
        if not isinstance(spec.kind, PolicyTask):
            raise UsageError(f"{spec.path.name} is not a policy spec, so it has no baseline to train")
        self.progress = f"{'network' if self.method == methods.AUTO else self.method} starting"
        self._spec, self._database, self._notify = spec, database, notify
        self._seed, self._steps = seed, steps
        self._splits = list(spec.splits) if test else ["train"]

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._supervise())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    @property
    def running(self) -> bool:
        return not self._task.done()

    async def result(self) -> Training | None:
        """Wait for the training and its tests. None if it failed, or the extra is missing."""
        return await asyncio.shield(self._task)

    async def _supervise(self) -> Training | None:
        try:
            with Child(_environment()) as child:
                plan = await self._plan(child)
                async with self._claimed(plan):
                    result = await self._test(child, plan, await self._train(child, plan))
        except (FunsearchError, OSError) as error:
            self.progress = ""
            self._notify(f"no baseline: {error}")
            return None
        self.progress = f"{self.method} done"
        return result

    async def _plan(self, child: Child) -> Plan:
        """Checking the settings imports JAX, so the child makes the plan."""
        method = None if self.method == methods.AUTO else methods.portable(self.method)
        plan: Plan
        plan, released = await child.call(_plans, self._spec.recipe, method, self._steps, self._seed)
        if released and session.has_only(self._database, self._spec, released, plan):
            plan = released
        self.method = plan.method
        return plan

    @contextlib.asynccontextmanager
    async def _claimed(self, plan: Plan) -> AsyncIterator[None]:
        """Searches with one seed share their baseline, so the second waits for the first's."""
        with contextlib.ExitStack() as stack:
            while True:
                try:
                    stack.enter_context(trainings.claimed(self._database, vars(plan)))
                    break
                except InUse:
                    self.progress = f"{self.method} is being trained by another command"
                    await asyncio.sleep(_WAIT_SECONDS)
            yield

    async def _train(self, child: Child, plan: Plan) -> int:
        spec, database = self._spec, self._database
        training = session.find(database, spec, plan)
        if training is not None:
            if trainings.policies(database, training):
                return training
            self._show_share(trainings.training(database, training)["steps"], plan)
        async for update in child.stream(_updates, plan, trainings.checkpoint(database, training)):
            training = training or session.add(database, spec, plan)
            session.store(database, spec, training, plan, update)
            self._show_share(update.steps, plan)
        assert training is not None
        return training

    async def _test(self, child: Child, plan: Plan, training: int) -> Training:
        spec, database = self._spec, self._database
        todo = session.untested(database, spec, training, self._splits)
        for done, (name, split) in enumerate(todo):
            self.progress = f"{self.method} testing {done}/{len(todo)}"
            result = await child.call(_result, plan.method, trainings.policy(database, name)["data"], split)
            results.store(database, name, spec, split, result)
        for split in self._splits:  # in the child too, so that the search does not wait for it
            if split not in floor.stored(database, spec):
                results.store(database, floor.RANDOM, spec, split, await child.call(_floor, split))
        return describe(database, spec, training, self._splits)

    def _show_share(self, steps: int, plan: Plan) -> None:
        self.progress = f"{self.method} {min(steps / plan.budget, 1):.0%}"


def _environment() -> dict[str, str]:
    """One thread, and no GPU: JAX would take three quarters of the one that a local model server needs."""
    threads = {name: value for name, value in ONE_THREAD.items() if name not in os.environ}
    return (
        threads
        if os.environ.get("JAX_PLATFORMS")
        else threads | {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    )


# The rest runs in the child.


def _plans(
    recipe: Recipe, method: methods.Portable | None, steps: int | None, seed: int
) -> tuple[Plan, Plan | None]:
    spec = _in_child["spec"] = load_recipe(recipe)
    choices = spec, methods.adopt(method) if method else methods.AUTO, None, steps, seed
    return make_plan(*choices, alongside=True), released_plan(*choices, alongside=True)


def _updates(plan: Plan, checkpoint: bytes | None) -> Iterator[session.Update]:
    yield from shards.updates(_in_child["spec"], plan, checkpoint)


def _floor(split: str) -> Result:
    return floor.score(_in_child["spec"], split)


def _result(method: str, policy: bytes, split: str) -> Result:
    return session.test(_in_child["spec"], methods.load(method, policy).policy, split)
