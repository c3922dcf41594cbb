"""The training instance on which a program did worst, as a few lines for a prompt."""

import contextlib
import math
import re
import reprlib
from functools import lru_cache

from funsearch.core import Candidate, Split
from funsearch.spec.model import Spec

_ROWS, _COLUMNS = 32, 96
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")  # it would keep a run from being replayed


class Pictures:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._train = spec, spec.split("train")
        self._picture = lru_cache(maxsize=256)(self._draw)
        self._draws = True

    def worst(self, program: Candidate) -> str:
        """Empty if there is no failure to show."""
        fitnesses, policy = program.signature, self._spec.is_policy
        is_solved = math.isclose(program.measure or 0, 1)  # a score beyond 1 is no success rate
        if is_solved if policy else len(fitnesses) < 2:
            return ""
        index = fitnesses.index(lowest := min(fitnesses))
        count = fitnesses.count(lowest)
        text = f"Its lowest score is {lowest:.6g}, on {count} of {len(fitnesses)} training instances."
        picture = self._picture(index) if self._draws else ""
        return text + f" One of them{' starts like this' * policy}:\n{picture}" * bool(picture)

    def _draw(self, index: int) -> str:
        if not isinstance(self._train, Split):
            return _cropped(_ADDRESS.sub("", reprlib.repr(self._train[index])))
        from funsearch.envs.batch import make_batch

        with contextlib.closing(make_batch(self._train, 1)) as plain:
            self._draws = "ansi" in plain.render_modes
        if not self._draws:
            return ""
        with contextlib.closing(make_batch(self._train, 1, render_mode="ansi")) as env:
            env.reset(seed=[self._train.seeds[index]])
            return _cropped(_COLOURS.sub("", str((env.render() or [""])[0])))


def _cropped(text: str) -> str:
    lines = text.strip("\n").split("\n")
    kept = [line[:_COLUMNS].rstrip() + " ..." * (len(line) > _COLUMNS) for line in lines[:_ROWS]]
    return "\n".join(kept + ["..."] * (len(lines) > _ROWS))
