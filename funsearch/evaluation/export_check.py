"""Checks an export by running it alone, in the sandbox, beside the policy that it was made from."""

import ast
import dataclasses
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from funsearch.code.source import parse
from funsearch.core import Evaluation, FunsearchError, Split, Status
from funsearch.evaluation import measure
from funsearch.evaluation.export_repairs import is_installed, packages_imported
from funsearch.evaluation.subjects import Subject, read_inputs
from funsearch.evaluation.trusted import ADVICE, trusted_spec
from funsearch.islands_db import Row
from funsearch.sandbox.adapter import ADAPTER_MARK
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.limits import allowed_packages
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.loader import load_spec
from funsearch.spec.model import Spec, is_from_python
from funsearch.util.blocking import wait_for

INSTANCES = 5
_HASH_SEEDS = (1, 2, 3)  # the sandbox's own is 0
_HASHING = frozenset({"set", "frozenset", "hash", "keys", "items"})


@dataclasses.dataclass(frozen=True)
class Check:
    """What became of the check. `passed` is None if it could not be made."""

    passed: bool | None
    finding: str
    caveats: tuple[str, ...] = ()

    @property
    def sentences(self) -> list[str]:
        outcome = {True: "passed", False: "FAILED", None: "not made"}[self.passed]
        return [f"{outcome}: {self.finding}.", *self.caveats]


def check_export(stored_spec: Row, inputs: str | None, subject: Subject, text: str) -> Check:
    """Whether `text` alone scores as `subject` does on the first training instances of its spec."""
    try:
        if is_from_python(stored_spec["path"]):
            return Check(None, "the run's evaluator was given in Python, and is not stored")
        spec = trusted_spec(stored_spec)
        if inputs is not None:
            spec = load_spec(spec.path, read_inputs(inputs), options=spec.options)
        if subject.network and ADAPTER_MARK not in text:
            return _check_network(spec, subject, text)
        if subject.network and (spec.kind.interface != "step" or subject.network.env_options):
            return Check(None, "the spec does not play programs of its form")
        return wait_for(_check_program(spec, subject, text.partition(ADAPTER_MARK)[0]))
    except FunsearchError as error:
        return Check(None, str(error).removesuffix(ADVICE).rstrip("."))


def _first_instances(spec: Spec) -> tuple[Target, str]:
    if isinstance(spec.kind, ForeignTask):
        return Target(), "in its task's evaluator"
    train = spec.split("train")
    count = min(train.episodes if isinstance(train, Split) else len(train), INSTANCES)
    return Target(count=count), f"on {count} training instance{'s' * (count > 1)}"


async def _check_program(spec: Spec, subject: Subject, text: str) -> Check:
    target, where = _first_instances(spec)
    is_own = not isinstance(spec.kind, ForeignTask)  # another tool's program is a whole file already
    if is_own and (missing := _missing_module(spec, text)):
        return Check(False, missing)
    alone = dataclasses.replace(target, alone=True, detailed=True)
    async with Sandbox(spec, 1) as sandbox:
        if is_own:
            await measure.prepare(sandbox, target)
        expected = await measure.evaluate(sandbox, subject, target)
        if not expected.ok:
            return Check(None, f"the program itself gives no score ({_outcome(expected)})")
        found = await sandbox.evaluate(text, alone)
        if not _agree(expected, found):
            again = await measure.evaluate(sandbox, subject, target)
            return _difference(expected, found, where, not expected.reads_clock and _agree(expected, again))
        caveats = _refused_imports(spec, text) if is_own else []
        if expected.reads_clock:
            caveats.append("It reads the clock, so its score may differ from run to run.")
        elif is_own and _may_hash(text):
            caveats += await _hash_dependence(sandbox, text, alone, found)
    return Check(True, f"run alone, it gave the same scores {where}", tuple(caveats))


async def _hash_dependence(sandbox: Sandbox, text: str, target: Target, usual: Evaluation) -> list[str]:
    for seed in _HASH_SEEDS:
        other = await sandbox.evaluate(text, dataclasses.replace(target, hash_seed=seed))
        if not _agree(usual, other):
            return [
                f"Its score depends on the hash seed: {_outcome(usual)} with PYTHONHASHSEED=0, as in the"
                f" search, and {_outcome(other)} with PYTHONHASHSEED={seed}."
            ]
    return []


def _refused_imports(spec: Spec, text: str) -> list[str]:
    _, tried = packages_imported(text)
    return [
        f"It tries to import `{name}`, which the search did not allow. With `{name}` it may act otherwise."
        for name in tried
        if name not in allowed_packages(spec.imports) and name != "os"
    ]


def _difference(expected: Evaluation, found: Evaluation, where: str, repeats: bool) -> Check:
    if found.status in (Status.DENIED, Status.TIMEOUT, Status.MEMORY, Status.UNPARSED):
        return Check(None, f"the sandbox does not let the file run alone ({_outcome(found)})")
    if found.ok and not repeats:
        return Check(None, "the program's own score changes from run to run")
    return Check(
        False, f"run alone {where}, it gave {_outcome(found)}, where the policy gives {_outcome(expected)}"
    )


def _missing_module(spec: Spec, text: str) -> str | None:
    needed, _ = packages_imported(text)
    for name in sorted(set(needed) - sys.stdlib_module_names):
        if any(spec.path.with_name(each).exists() for each in (f"{name}.py", name)):
            return f"it imports `{name}` from beside the spec, so it runs only with that module at hand"
        if not is_installed(name):
            return f"it imports `{name}`, which is not installed"
    return None


def _may_hash(text: str) -> bool:
    """Only the order of a set, or a hash itself, changes with the seed."""
    return any(
        isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", getattr(node, "attr", "")) in _HASHING
        for node in ast.walk(parse(text))
    )


def _agree(first: Evaluation, second: Evaluation) -> bool:
    ours, theirs = ((*each.scores, *each.fitnesses) for each in (first, second))
    pairs = zip(ours, theirs, strict=False)
    return second.ok and len(ours) == len(theirs) and all(math.isclose(a, b, rel_tol=1e-9) for a, b in pairs)


def _outcome(evaluation: Evaluation) -> str:
    if not evaluation.ok:
        return f"{evaluation.status}: {evaluation.error[:200]}"
    shaped = f" (fitness {evaluation.fitness:.9g})" if evaluation.fitness != evaluation.score else ""
    return f"{evaluation.score:.9g}{shaped}"


class _Agents:
    """A network's export as a `Policy`: one of its agents for each episode."""

    def __init__(self, text: str) -> None:
        self._names: dict[str, Any] = {"__name__": "export"}
        exec(text, self._names)  # our own code around the weights, and no candidate's
        self.env_options: Mapping[str, Any] = self._names.get("ENV_OPTIONS", {})

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        self._agents = [self._names["Agent"]() for _ in seeds]

    def act(self, observations: Any, active: Any) -> tuple[Any, None]:
        return np.array([each.act(seen) for each, seen in zip(self._agents, observations, strict=True)]), None


def _check_network(spec: Spec, subject: Subject, text: str) -> Check:
    target, where = _first_instances(spec)
    split = target.instances(spec)
    assert subject.network is not None and isinstance(split, Split)
    expected, found = (measure.score_policy(spec, each, split) for each in (subject.network, _Agents(text)))
    if not expected.ok:
        return Check(None, f"the policy itself gives no score ({_outcome(expected)})")
    # Sums of 32-bit numbers differ in their last digits between a batch and a single observation.
    if found.ok and np.allclose(expected.scores, found.scores, rtol=1e-3, atol=1e-6):
        return Check(True, f"run alone, it gave the same scores {where}")
    return _difference(expected, found, where, repeats=True)
