"""Playing and drawing replays, in a child process."""

import asyncio
import base64
import dataclasses
import io
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from funsearch.core import FunsearchError, Policy
from funsearch.evaluation import subjects, watch
from funsearch.evaluation.subjects import Subject
from funsearch.evaluation.trusted import trusted_spec
from funsearch.islands_db import Database, Row, queries
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.model import Spec

_FRAMES = 72
_NETWORK_STEPS = 5_000  # a lost network would wander for 100,000
_ENOUGH_STEPS = 30_000  # no further scene is begun after these


def scenes(wanted: Row) -> Iterator[Row | str]:
    """Each scene of a request as it is finished, and perhaps a note on why there are no more."""
    played = _played(wanted)
    try:
        with asyncio.Runner() as runner:
            while scene := runner.run(_next(played)):
                yield scene
    except FunsearchError:
        raise
    except Exception as error:  # environments are the user's code, and the page should name what they raised
        raise FunsearchError(f"{type(error).__name__}: {error}") from None


async def _next(played: AsyncIterator[Row | str]) -> Row | str | None:
    return await anext(played, None)


async def _played(wanted: Row) -> AsyncIterator[Row | str]:
    with Database(wanted["db"]) as database:
        spec = trusted_spec(queries.spec(database, wanted["spec"]), wanted["file"] and Path(wanted["file"]))
        policies = [_subject(database, spec, id, title) for id, title in wanted["policies"]]
    split, steps = wanted["split"], 0
    async with Sandbox(spec, 1) as sandbox:
        for instance in wanted["instances"]:
            if steps >= _ENOUGH_STEPS:
                yield "These episodes are long, so no more are replayed: use funsearch watch."
                break
            clips: list[Row] = []
            for subject in policies:
                most = max([_NETWORK_STEPS, *(each.get("steps", 0) for each in clips)])
                clips.append(await _clip(sandbox, subject, Target(split, skip=instance), most))
            steps += sum(each.get("steps", 0) for each in clips)
            yield {"split": split, "instance": instance, "clips": clips}


def _subject(database: Database, spec: Spec, id: int | str, title: str) -> Subject:
    if isinstance(id, str):
        return dataclasses.replace(subjects.trained_policy(database, id), label=title)
    return dataclasses.replace(
        subjects.program_for(database, spec, queries.candidate(database, id)), label=title
    )


class _StepLimited:
    """A policy that ends its episode after some steps."""

    def __init__(self, policy: Policy, steps: int) -> None:
        self._policy, self.steps_left = policy, steps

    @property
    def env_options(self) -> Mapping[str, Any]:
        return self._policy.env_options

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        self._policy.reset(env, seeds)

    def act(self, observations: Any, active: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        actions, stopped = self._policy.act(observations, active)
        self.steps_left -= 1
        return actions, active.copy() if self.steps_left < 0 else stopped


async def _clip(sandbox: Sandbox, subject: Subject, target: Target, most: int) -> Row:
    network = _StepLimited(subject.network, most) if subject.network else None
    try:
        replay = await watch.record(sandbox, dataclasses.replace(subject, network=network), target)
        frames = _frames(replay)
    except FunsearchError as error:
        return {"title": subject.label, "error": str(error)}
    cut = network is not None and network.steps_left < 0
    return {
        "title": subject.label,
        "score": None if cut else replay.score,
        "steps": len(replay.actions),
    } | frames


def _frames(replay: watch.Replay) -> Row:
    """Each frame as its step and the pixels that changed, with their place. The last also comes whole."""
    frames: list[tuple[int, int, int, str]] = []
    before: NDArray[np.uint8] | None = None
    for step, picture in replay.frames("rgb_array", _FRAMES):
        pixels = np.array(picture, np.uint8)  # a copy: an environment may draw over its last frame
        if before is None or before.shape != pixels.shape:
            frames.append((step, 0, 0, _png(pixels)))
        elif (differs := pixels != before).any():
            changed = differs[..., 0] | differs[..., 1] | differs[..., 2]
            ys, xs = (np.flatnonzero(changed.any(axis=axis)) for axis in (1, 0))
            box = np.s_[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
            patch = np.zeros((*changed[box].shape, 4), np.uint8)
            patch[changed[box]] = np.insert(pixels[box][changed[box]], 3, 255, axis=1)
            frames.append((step, int(xs[0]), int(ys[0]), _png(patch)))
        before = pixels
    assert before is not None
    return {"frames": frames, "last": _png(before), "height": before.shape[0], "width": before.shape[1]}


def _png(pixels: NDArray[np.uint8]) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=4)
    return base64.b64encode(file.getvalue()).decode()
