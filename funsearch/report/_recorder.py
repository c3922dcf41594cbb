"""Playing and drawing replays, in a child process."""

import asyncio
import base64
import dataclasses
import io
import itertools
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from funsearch.core import FunsearchError, Policy
from funsearch.evaluation import measure, subjects, watch
from funsearch.evaluation.probing.saved import from_json
from funsearch.evaluation.subjects import Subject
from funsearch.evaluation.trusted import trusted_spec
from funsearch.islands_db import Database, Row, queries
from funsearch.report._trails import Trail
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.model import Spec

_FRAMES = 72
_LINE_CHARS = 300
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
    steps = 0
    async with Sandbox(spec, 1) as sandbox:
        for scene in wanted["scenes"]:
            if steps >= _ENOUGH_STEPS:
                yield "These episodes are long, so no more are replayed: use funsearch watch."
                break
            if "probe" in scene:
                target = Target(chosen=(from_json(scene["probe"]),))
            else:
                if scene["instance"] is None:
                    scene = scene | {"instance": await _first_error(sandbox, policies[0], scene["split"])}
                target = Target(scene["split"], skip=scene["instance"], count=1)
            clips: list[Row] = []
            for subject in policies:
                most = max([_NETWORK_STEPS, *(each.get("steps", 0) for each in clips)])
                clips.append(await _clip(sandbox, subject, target, most))
            steps += sum(each.get("steps", 0) for each in clips)
            yield scene | {"clips": clips}


async def _first_error(sandbox: Sandbox, subject: Subject, split: str) -> int:
    """An instance on which the policy gets no score. A split's stored result does not say which it was."""
    start, count = 0, sandbox.spec.episodes(split).episodes
    for size in itertools.count():  # stretches that double, since errors tend to be common
        if start + 2**size >= count or await _fails(
            sandbox, subject, Target(split, skip=start, count=2**size)
        ):
            count = min(count - start, 2**size)
            break
        start += 2**size
    while count > 1:
        if await _fails(sandbox, subject, Target(split, skip=start, count=count // 2)):
            count //= 2
        else:
            start, count = start + count // 2, count - count // 2
    return start


async def _fails(sandbox: Sandbox, subject: Subject, target: Target) -> bool:
    return not (await measure.evaluate(sandbox, subject, target)).ok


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
    """A policy's episode. One that ends in an error has that, and the picture of its start."""
    network = _StepLimited(subject.network, most) if subject.network else None
    clip: Row = {"title": subject.label, "id": subject.id, "score": None}
    try:
        replay = await watch.record(sandbox, dataclasses.replace(subject, network=network), target)
        if network is None or network.steps_left >= 0:
            clip |= {"score": replay.score, "ending": replay.ending, "trace": replay.trace}
    except watch.Failed as failure:
        clip |= {"status": str(failure.status), "error": failure.error, "code": _line(subject, failure.error)}
        replay = failure.start
    except FunsearchError as error:
        return clip | {"missing": str(error)}
    clip["steps"] = len(replay.actions)
    try:
        return clip | _frames(replay)
    except FunsearchError as error:  # what happened can still be told
        return clip | {"missing": str(error)}


def _line(subject: Subject, error: str) -> str:
    """The line of the program that an error names."""
    number = re.match(r"line ([0-9]{1,9}): ", error)
    lines = (subject.source or "").split("\n")[int(number[1]) - 1 :] if number else []
    return lines[0].strip()[:_LINE_CHARS] if lines else ""


def _frames(replay: watch.Replay) -> Row:
    """Each frame as its step, the pixels that changed with their place, and the trail's growth and slide.

    The last frame also comes whole, for a page without scripts.
    """
    frames: list[tuple[int, int, int, str, str, int]] = []
    before: NDArray[np.uint8] | None = None
    trail = Trail()
    for step, picture in replay.frames("rgb_array", _FRAMES, trail.follow):
        pixels = np.array(picture, np.uint8)  # a copy: an environment may draw over its last frame
        (x, y, patch), path = _changes(before, pixels), trail.take()
        if patch or path:
            frames.append((step, x, y, patch, path, trail.slide))
        before = pixels
    assert before is not None
    return {"frames": frames, "last": _png(before), "height": before.shape[0], "width": before.shape[1]}


def _changes(before: NDArray[np.uint8] | None, pixels: NDArray[np.uint8]) -> tuple[int, int, str]:
    """The corner of the box that holds all changed pixels, and those as a PNG; empty if there are none."""
    if before is None or before.shape != pixels.shape:
        return 0, 0, _png(pixels)
    if not (differs := pixels != before).any():
        return 0, 0, ""
    changed = differs[..., 0] | differs[..., 1] | differs[..., 2]
    ys, xs = (np.flatnonzero(changed.any(axis=axis)) for axis in (1, 0))
    box = np.s_[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
    patch = np.zeros((*changed[box].shape, 4), np.uint8)
    patch[changed[box]] = np.insert(pixels[box][changed[box]], 3, 255, axis=1)
    return int(xs[0]), int(ys[0]), _png(patch)


def _png(pixels: NDArray[np.uint8]) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=4)
    return base64.b64encode(file.getvalue()).decode()
