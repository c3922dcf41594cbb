"""`funsearch watch`: one episode, played through the usual rollout and then drawn."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, Notify, Split, Status, UsageError
from funsearch.evaluation import measure, subjects
from funsearch.evaluation.probing.saved import read_instance
from funsearch.evaluation.subjects import PolicyName, Subject
from funsearch.islands_db import DEFAULT_PATH
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.gym_ids.names import with_ood
from funsearch.spec.model import Spec
from funsearch.util import files
from funsearch.util.blocking import to_stderr, wait_for

MAX_FRAMES = 300  # a longer episode is shown at even intervals


@dataclass(frozen=True)
class Replay:
    policy: str
    instance: int  # its place in the split, from 0
    split: Split  # of this one episode, with the policy's own environment options
    score: float
    actions: Sequence[Any]
    trace: str = ""  # how the episode ended, and some of its steps, as a model would be told

    @property
    def ending(self) -> str:
        """The first sentences of the trace: how it ended, and whether in a loop."""
        first, *rest = self.trace.split("\n")
        return " ".join([first, *(line for line in rest[:1] if line.startswith("It was"))])

    def frames(
        self, mode: str, most: int = MAX_FRAMES, follow: Callable[[Any], None] = lambda env: None
    ) -> Iterator[tuple[int, Any]]:
        """Step numbers and pictures, as text (`ansi`) or pixels (`rgb_array`), from the start to the end.

        An environment that cannot draw text is shown by its observations. `follow` is given the
        environment at every step, drawn or not.
        """
        import gymnasium
        import numpy as np

        from funsearch.envs.batch import make_batch

        stride = max(1, math.ceil(len(self.actions) / (most - 1)))
        with contextlib.closing(make_batch(self.split, 1)) as plain:
            draws = mode in plain.render_modes
        if not draws and mode != "ansi":
            raise FunsearchError("this environment cannot draw pictures")
        with contextlib.closing(make_batch(self.split, 1, **({"render_mode": mode} if draws else {}))) as env:
            observations, _ = env.reset(seed=list(self.split.seeds))
            for step, action in enumerate(itertools.chain(self.actions, [None])):
                follow(env)
                if step % stride == 0 or action is None:
                    try:
                        yield step, (env.render() or ())[0] if draws else f"observation {observations}"
                    except gymnasium.error.DependencyNotInstalled as error:
                        raise FunsearchError(f"cannot draw this environment: {error}") from None
                if action is not None:
                    observations = env.step(np.array([action]))[0]

    def save_gif(self, path: str | Path, fps: float = 15) -> None:
        from PIL import Image

        first, *rest = images = [Image.fromarray(frame) for _, frame in self.frames("rgb_array")]
        durations = [max(20, 1000 / fps)] * (len(images) - 1) + [1500]  # linger on the outcome
        with files.writing(Path(path)):
            first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


class Failed(FunsearchError):
    """The policy got no score on the instance. `start` is a replay of no steps, which shows the instance."""

    def __init__(self, status: Status, error: str, start: Replay) -> None:
        super().__init__(f"{start.policy} fails on this instance ({status}): {error}")
        self.status, self.error, self.start = status, error, start


def watch(
    spec: str | Path,
    policy: PolicyName = None,
    *,
    db: str | Path = DEFAULT_PATH,
    split: str = "train",
    size: int | None = None,
    instance: int | str | Path = 0,
    ood: str | Sequence[str] | None = None,
    options: Mapping[str, str] | None = None,
    notify: Notify = to_stderr,
) -> Replay:
    """Play one episode, and return what it takes to draw it.

    Args:
        spec: a policy spec's file or bundled name, or a Gymnasium id.
        policy: as `test` takes it.
        db: the database.
        split: where the instance comes from.
        size: take an instance of this size instead.
        instance: its place there, as `test` lists those that failed; or a file that `probe` saved.
        ood: for a Gymnasium id, the values of `--ood`.
        options: the values of `--option`.
        notify: is given each line that is meant for the user.

    Raises:
        FunsearchError: there is no such policy or instance, or the policy fails with an error on it.
    """
    loaded, (subject,) = subjects.find(spec, policy, db, notify, options=with_ood(options, ood))
    available = loaded.episodes(split).episodes
    if isinstance(instance, str | Path):
        return wait_for(_record(loaded, subject, Target(chosen=(read_instance(loaded, instance),))))
    if instance < 0 or (size is None and instance >= available):
        raise UsageError(f"{split} has the instances 0 to {available - 1}")
    return wait_for(_record(loaded, subject, Target(split, size, skip=instance)))


async def record(sandbox: Sandbox, subject: Subject, target: Target) -> Replay:
    """The first instance of `target`, played by `subject`. Raises `Failed` if it gets no score there."""
    target = replace(target, count=1, record=True, trace=True)
    result, split = await measure.evaluate(sandbox, subject, target), target.instances(sandbox.spec)
    assert isinstance(split, Split)
    split = split.but(**(subject.network.env_options if subject.network else {}))
    if result.score is None:
        raise Failed(result.status, result.error, Replay(subject.label, target.skip, split, math.nan, []))
    actions = result.details[0].get("actions", [])
    return Replay(subject.label, target.skip, split, result.score, actions, result.trace)


async def _record(spec: Spec, subject: Subject, target: Target) -> Replay:
    async with Sandbox(spec, 1) as sandbox:
        return await record(sandbox, subject, target)
