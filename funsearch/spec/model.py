"""A loaded spec."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

from funsearch.core import Split, UsageError, unknown
from funsearch.spec.decorators import EvolveOptions, RunOptions

Inputs = Sequence[Any]


@dataclass(frozen=True, eq=False)
class Spec:
    name: str
    path: Path
    text: str
    digest: str  # changes whenever stored scores may no longer apply
    options: Mapping[str, str]  # the values of `--option`
    function: str  # the evolved function's name
    evaluator: str  # the name of the function under `@funsearch.run`
    seed: str
    seed_end: int  # the seed's last line in the file
    preface: str  # what a model may see
    system_prompt: str
    prelude: str  # defined ahead of every candidate: no evaluator, no splits
    imports: frozenset[str]  # packages that a candidate may import beyond the usual ones
    run: RunOptions
    evolve: EvolveOptions
    splits: Mapping[str, Split | Inputs]
    namespace: dict[str, Any] = field(repr=False)
    dependents: CodeType = field(repr=False)  # the top-level statements that use the evolved function
    inputs: Inputs | None = None  # `train`, if it came from outside the spec

    @property
    def is_policy(self) -> bool:
        return isinstance(self.splits.get("train"), Split)

    def split(self, name: str) -> Split | Inputs:
        if name == "train" and name not in self.splits:
            raise UsageError(f"{self.path.name} names no inputs: give some, such as 8 or 8,9 or inputs.json")
        if name not in self.splits:
            raise UsageError(unknown("split", name, self.splits))
        return self.splits[name]

    def episodes(self, name: str) -> Split:
        """A policy spec's split."""
        if not self.is_policy:
            raise UsageError(f"{self.path.name} is not a policy spec: its splits are not episodes")
        split = self.split(name)
        assert isinstance(split, Split)
        return split

    def sized(self, size: int) -> Split:
        """Instances of one size, on seeds that no named split uses."""
        if self.run.sized is None:
            raise UsageError(f"{self.path.name} has no instance sizes: give `sized=` to @funsearch.run")
        split = self.run.sized(size)
        return split if split.first_seed is not None else split.but(first_seed=4_000_000)

    def locate(self, error: str) -> str:
        """An error of the seed program, with its line counted in the spec's file."""
        if str(self.path) in error:
            return error
        line = re.match(r"line (\d+): ", error)
        if not line:
            return f"{self.path}: {error}"
        number = self.seed_end - self.seed.count("\n") + int(line[1])
        return f"{self.path}:{number}: {error[line.end() :]}"

    def judge(self, function: Callable[..., Any] | None = None) -> Callable[[Any], Any]:
        """The evaluator as a function of one input, calling `function` in place of the evolved one."""
        if function is not None:
            self.namespace[self.function] = function
            exec(self.dependents, self.namespace)
        evaluate = self.namespace[self.evaluator]
        parameters = inspect.signature(evaluate).parameters.values()
        required = sum(
            each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            for each in parameters
        )

        def call(value: Any) -> Any:
            if isinstance(value, Mapping) and required > 1:
                return evaluate(**value)
            if isinstance(value, tuple | list) and (required > 1 or (required == 0 and not value)):
                return evaluate(*value)
            return evaluate(value)

        return call


def compile_statements(nodes: Sequence[ast.stmt], path: Path) -> CodeType:
    return compile(ast.Module(list(nodes), []), str(path), "exec", dont_inherit=True)
