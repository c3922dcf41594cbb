"""A loaded spec."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

from funsearch.code.source import is_bare_constant
from funsearch.core import FunsearchError, Split, UsageError, unknown
from funsearch.spec.decorators import EvolveOptions, RunOptions
from funsearch.spec.forms import ProgramForm
from funsearch.spec.gym_ids.names import id_of
from funsearch.spec.kinds import ForeignTask as ForeignTask
from funsearch.spec.kinds import PolicyTask, TaskKind

Inputs = Sequence[Any]
PRIVATE = "private."  # starts the name of a metric that is stored and reported, but never shown to a model
NO_FOLDER = "<python {}>"  # the folder in the path of a spec that has no file


@dataclass(frozen=True)
class Recipe:
    """All that another process needs to load a spec as it was when the command began; see `load_recipe`."""

    path: Path
    text: str
    options: Mapping[str, str]
    inputs: Inputs | None = None
    pickled: bytes | None = None  # with no file: the callable evaluator and the inputs. It is never stored.

    @property
    def folders(self) -> list[Path]:
        """Where the spec's modules and data lie: nowhere, if it has no file."""
        return [] if is_fileless(self.path) else [self.path.parent]


@dataclass(frozen=True, eq=False)
class Spec:
    """A task (`kind`), the programs that may solve it (`form`), and what the spec says of both."""

    name: str
    path: Path
    text: str
    digest: str  # changes whenever stored scores may no longer apply
    options: Mapping[str, str]  # the values of `--option`
    form: ProgramForm
    kind: TaskKind
    evaluator: str  # the name of the function under `@funsearch.run`
    seed: str
    seed_lines: tuple[int, ...]  # where in the file each line of the seed stands
    preface: str  # what a model may see
    system_prompt: str
    prelude: str  # defined ahead of every candidate: no evaluator, no splits
    imports: frozenset[str]  # packages that a candidate may import beyond the usual ones
    run: RunOptions
    evolve: EvolveOptions
    splits: Mapping[str, Split | Inputs]
    namespace: dict[str, Any] = field(repr=False)
    dependents: CodeType = field(repr=False)  # the top-level statements that use the evolved functions
    inputs: Inputs | None = None  # `train`, if it came from outside the spec
    modules: tuple[str, ...] = field(
        default=(), repr=False
    )  # the code of those that it imports from beside it
    # Each data file that loading read, with the top-level lines that read it.
    reads: Mapping[str, set[int]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # what the user should be told before a search or a test
    pickled: bytes | None = field(default=None, repr=False)  # see `Recipe`

    @property
    def recipe(self) -> Recipe:
        inputs = None if self.pickled else self.inputs
        return Recipe(self.path, self.text, dict(self.options), inputs, self.pickled)

    @property
    def function(self) -> str:
        """The program's main name: the function that plays, say. It is empty for another tool's task."""
        return next(iter(self.form.names), "")

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.run.features)

    @property
    def has_seed_body(self) -> bool:
        """False if the seed is only a signature, with a docstring, `...`, `pass` or a `raise`."""
        tree = self.form.tree(self.seed)
        return not (tree and tree.body and all(map(_is_signature, tree.body)))

    @property
    def task(self) -> ForeignTask | None:
        return self.kind if isinstance(self.kind, ForeignTask) else None

    def split(self, name: str) -> Split | Inputs:
        if name == "train" and name not in self.splits:
            example = "inputs=[8, 9]" if self.pickled else "8 or 8,9 or inputs.json"
            raise UsageError(f"{self.path.name} names no inputs: give some, such as {example}")
        if name not in self.splits:
            raise UsageError(unknown("split", name, self.splits))
        return self.splits[name]

    def episodes(self, name: str) -> Split:
        """A policy spec's split."""
        self.kind.check_has_episodes(self.path.name)
        split = self.split(name)
        assert isinstance(split, Split)
        return split

    def sized(self, size: int) -> Split | Inputs:
        """Instances of one size: a plain spec's inputs, or episodes on seeds that no named split uses."""
        if self.run.sized is None:
            raise UsageError(f"{self.path.name} has no instance sizes: give `sized=` to @funsearch.run")
        split = self.run.sized(size)
        if isinstance(self.kind, PolicyTask) and isinstance(split, Split):
            return split if split.first_seed is not None else split.but(first_seed=4_000_000)
        if isinstance(self.kind, PolicyTask) or not (isinstance(split, list | tuple | range) and split):
            wanted = "a funsearch.Split" if isinstance(self.kind, PolicyTask) else "a list of inputs"
            raise FunsearchError(f"{self.path.name}: `sized` must return {wanted}, not {split!r:.80}")
        return list(split)

    def locate(self, error: str) -> str:
        """An error of the seed program, with its line counted in the spec's file."""
        path = self.kind.program if isinstance(self.kind, ForeignTask) else self.path
        if str(path) in error:
            return error
        line = re.match(r"line (\d+): ", error)
        if not line:
            return f"{path}: {error}"
        number = dict(enumerate(self.seed_lines, 1)).get(int(line[1]), line[1])
        return f"{path}:{number}: {error[line.end() :]}"

    def judge(self, function: Callable[..., Any] | Mapping[str, Any] | None = None) -> Callable[[Any], Any]:
        """The evaluator as a function of one input, calling `function` in place of the evolved one.

        A mapping gives something in place of each of `functions` and `values`.
        """
        if function is not None:
            self.namespace.update({self.function: function} if callable(function) else function)
            exec(self.dependents, self.namespace)
        return call_with_input(self.namespace[self.evaluator])


def call_with_input(evaluate: Callable[..., Any]) -> Callable[[Any], Any]:
    """An evaluator as a function of one input, which is unpacked if it has several required parameters."""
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


def is_fileless(path: str | Path) -> bool:
    """Whether a spec with this path, loaded or stored, was made from Python or from a Gymnasium id."""
    return is_from_python(path) or id_of(path) is not None


def is_from_python(path: str | Path) -> bool:
    """Whether a spec with this path, loaded or stored, was made from a function and a callable evaluator."""
    return Path(path).parent.match(NO_FOLDER.format("*"))


def _is_signature(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and all(
        isinstance(each, ast.Pass | ast.Raise) or is_bare_constant(each) for each in node.body
    )


def compile_statements(nodes: Sequence[ast.stmt], path: Path) -> CodeType:
    return compile(ast.Module(list(nodes), []), str(path), "exec", dont_inherit=True)
