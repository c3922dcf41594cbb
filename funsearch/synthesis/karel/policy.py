"""A stored Karel program as a policy."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from funsearch.core import CandidateFailure, FunsearchError, Status
from funsearch.envs.karel.rules import Array
from funsearch.learners.contract import Trained
from funsearch.neural.loops import loops_in
from funsearch.synthesis.karel.interpreter import CONTROL, advance, link
from funsearch.synthesis.karel.language import FLAGS, Program
from funsearch.synthesis.karel.parser import parse
from funsearch.synthesis.karel.python import to_python


def dump(program: Program, *, plan: bool = False, remark: str = "") -> bytes:
    return json.dumps({"program": " ".join(str(program).split()), "plan": plan, "remark": remark}).encode()


def load(data: bytes) -> Trained:
    """The policy that `dump` stored."""
    try:
        stored = json.loads(data)
        program, plan, remark = parse(stored["program"]), bool(stored["plan"]), str(stored["remark"])
    except (ValueError, KeyError, TypeError, FunsearchError) as error:
        raise FunsearchError(f"the stored program is damaged: {error}") from error
    return Trained(
        _Policy(program),
        "place in the program",
        program.size,
        text=str(program),
        program=to_python(program, plan=plan),
        remark=remark,
    )


class _Policy:
    def __init__(self, program: Program, cuts_loops: bool = False) -> None:
        self._program, self._cuts_loops = program, cuts_loops

    @property
    def env_options(self) -> Mapping[str, Any]:
        return {}

    def cutting_loops(self) -> Self:
        """This policy, but ending endless loops early: the return is the same, the steps are not."""
        return type(self)(self._program, True)

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        if env.observation_names != FLAGS:
            raise CandidateFailure(
                Status.ERROR, "a Karel program can act only in a Karel task, on its four perceptions"
            )
        self._symbols = np.array(list(self._program.symbols), np.uint8)
        self._jumps = link(self._symbols)
        self._control = np.zeros((len(seeds), CONTROL), np.int64)
        self._actions = np.zeros(len(seeds), np.int64)
        self._loops = loops_in(env) if self._cuts_loops else None

    def act(self, observations: Array, active: Array) -> tuple[Array, Array | None]:
        going = active.copy()
        if self._loops:
            going &= ~self._loops.may_end(self._control[:, 0], self._control.copy(), active)
        count = advance(self._symbols, self._jumps, self._control, observations, going, self._actions)
        return self._actions, ~going if count < np.count_nonzero(active) else None
