"""`@funsearch.run` and `@funsearch.evolve`. Both return the function unchanged, with their options on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, overload

from funsearch.core import Split
from funsearch.spec.blocks import Blocks

F = TypeVar("F", bound=Callable[..., Any])
OPTIONS = "funsearch_options"
Reduction = Literal["mean", "sum", "last"]


@dataclass(frozen=True)
class RunOptions:
    """Keywords of `@funsearch.run`: how programs are judged."""

    splits: Mapping[str, Split | Sequence[Any]] = field(default_factory=dict)  # episodes, or plain inputs
    reduce: Reduction = "mean"  # how the scores of a split's inputs become one
    sized: Callable[[int], Split] | None = None  # a split of the given size, for curves and memory
    sizes: Sequence[int] = ()
    baseline: str | None = None  # the method that `evolve` trains alongside
    methods: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each method's settings here
    search: Mapping[str, Any] = field(default_factory=dict)  # search settings that suit the mutator here
    imports: Sequence[str] = ()  # further packages that a candidate may import
    fuel: int | None = None  # loop turns and calls for each instance
    cpu_seconds: float | None = None  # for each instance: the backstop for work that burns no fuel
    memory_mb: int | None = None


@dataclass(frozen=True)
class EvolveOptions:
    """Keywords of `@funsearch.evolve`: what a program is."""

    blocks: Blocks | None = None
    plan: bool = False  # called once with the whole maze, it returns every action


def _decorator(function: F | None, options: RunOptions | EvolveOptions) -> F | Callable[[F], F]:
    def mark(marked: F) -> F:
        setattr(marked, OPTIONS, options)
        return marked

    return mark if function is None else mark(function)


@overload
def run(function: F, /) -> F: ...
@overload
def run(**options: Any) -> Callable[[F], F]: ...
def run(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Mark the evaluator: it takes one input (or `Episode`) and returns a number to maximise.

    It may instead return a dictionary with `score`, and any of `fitness`, `feedback` and other numbers.
    The keywords are the fields of `RunOptions`.
    """
    return _decorator(function, RunOptions(**options))


@overload
def evolve(function: F, /) -> F: ...
@overload
def evolve(**options: Any) -> Callable[[F], F]: ...
def evolve(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Mark the function to evolve; its body is the seed. The keywords are the fields of `EvolveOptions`."""
    return _decorator(function, EvolveOptions(**options))
