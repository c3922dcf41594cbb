"""The training instance on which a program did worst, as a few lines for a prompt."""

import contextlib
import re
from functools import lru_cache

from funsearch.core import Candidate, Split
from funsearch.samplers.model.inputs import abridged, listed_inputs
from funsearch.samplers.model.results import MOST_SCORES
from funsearch.spec.model import Spec

_ROWS, _COLUMNS = 32, 96
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Pictures:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._train = spec, spec.split("train")
        self._picture = lru_cache(maxsize=256)(self._draw)

    def worst(self, program: Candidate) -> str:
        """Empty if every instance is solved, or there is nothing to show."""
        fitnesses, solved = program.signature, self._spec.run.solved
        if not fitnesses or (solved is not None and min(program.scores or fitnesses) >= solved):
            return ""
        return self._picture(fitnesses.index(min(fitnesses)))

    def _draw(self, index: int) -> str:
        if index >= (self._train.episodes if isinstance(self._train, Split) else len(self._train)):
            return ""  # hardening added it, and shows its own
        if not isinstance(self._train, Split):
            count = len(self._train)
            if count == 1 or (count <= MOST_SCORES and listed_inputs(self._spec, self._train)):
                return ""  # its results name every input already
            return f"Its lowest score is on this input: {cropped(abridged(self._spec, self._train[index]))}"
        from funsearch.envs.batch import make_batch

        with contextlib.closing(make_batch(self._train, 1)) as plain:
            legend = plain.world.picture_legend
        if legend is None:
            return ""
        with contextlib.closing(make_batch(self._train, 1, render_mode="ansi")) as env:
            env.reset(seed=[self._train.seeds[index]])
            picture = cropped(_COLOURS.sub("", str((env.render() or [""])[0])))
        return f"Its worst episode starts like this{f' ({legend})' if legend else ''}:\n{picture}"


def cropped(text: str) -> str:
    lines = text.strip("\n").split("\n")
    kept = [line[:_COLUMNS].rstrip() + " ..." * (len(line) > _COLUMNS) for line in lines[:_ROWS]]
    return "\n".join(kept + ["..."] * (len(lines) > _ROWS))
