"""What a spec calls: `run`, `evolve` and `option`. The decorators return the function unchanged."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal, TypeVar, get_args, overload

from funsearch.core import CandidateFailure, Split, Status, unknown
from funsearch.core.instances import read_ranges
from funsearch.spec.blocks import Blocks

F = TypeVar("F", bound=Callable[..., Any])
Reduction = Literal["mean", "sum", "last"]
Isolation = Literal["separate", "shared"]


class InvalidOutput(CandidateFailure):
    """An evaluator raises this to refuse a candidate's answer, which then has that status and no score."""

    def __init__(self, message: str) -> None:
        super().__init__(Status.INVALID_OUTPUT, message)


@dataclass(frozen=True)
class RunOptions:
    """Keywords of `@funsearch.run`: how programs are judged."""

    splits: Mapping[str, Split | Sequence[Any]] = field(default_factory=dict)  # episodes, or plain inputs
    reduce: Reduction = "mean"  # how the scores of a split's inputs become one
    sized: Callable[[int], Split | Sequence[Any]] | None = None  # instances of a size, for curves and memory
    sizes: Sequence[int] = ()
    baseline: str | None = None  # the method that `evolve` trains alongside
    methods: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each method's settings here
    search: Mapping[str, Any] = field(default_factory=dict)  # search settings that suit the mutator here
    features: Sequence[str] = ()  # the evaluator's other numbers that span a quality-diversity archive
    imports: Sequence[str] = ()  # further packages that a candidate may import
    fuel: int | Literal[False] | None = None  # loop turns and calls for each instance; False counts none
    cpu_seconds: float | None = None  # for each instance: the backstop for work that burns no fuel
    memory_mb: int | None = None
    isolation: Isolation = "separate"  # "shared" runs the evaluator in the candidate's process, for speed
    meaning: str = ""  # what the score means, in words for a model
    optimum: float | None = None  # the best possible score on `train`, at which a search stops
    solved: float | None = None  # an instance counts as solved at or above this score
    ranges: Mapping[str, Any] = field(default_factory=dict)  # where `probe` looks for a failure
    harden: Mapping[str, Any] = field(default_factory=dict)  # where `evolve --harden` does
    generate: Callable[..., Any] | None = None  # a plain spec's input, from a `random.Random` and the ranges

    def __post_init__(self) -> None:
        if self.reduce not in get_args(Reduction):
            raise ValueError(unknown("reduction", self.reduce, get_args(Reduction)))
        if self.isolation not in get_args(Isolation):
            raise ValueError(unknown("isolation", self.isolation, get_args(Isolation)))
        if not isinstance(self.meaning, str):
            raise TypeError(f"meaning must be text, not {self.meaning!r}")
        for name in ("optimum", "solved"):
            score = getattr(self, name)
            if score is not None and not (isinstance(score, Real) and math.isfinite(score)):
                raise ValueError(f"{name} must be a finite number, not {score!r}")
        for name in ("imports", "features"):
            if isinstance(names := getattr(self, name), str):
                raise TypeError(f"{name} must be a list, such as [{names!r}]")
            if not isinstance(names, Collection) or not all(isinstance(each, str) for each in names):
                raise TypeError(f"{name} must be a list of names, not {names!r}")
        for name in ("fuel", "cpu_seconds", "memory_mb"):
            limit = getattr(self, name)
            if limit is None or (name == "fuel" and limit is False):
                continue
            if not (isinstance(limit, int | float) and 0 < limit < 2**62):
                raise ValueError(f"{name} must be a positive number, not {limit!r}")
        if self.fuel and self.fuel < 1:
            raise ValueError(f"fuel must be at least 1, not {self.fuel!r}")
        if self.sized is not None and not callable(self.sized):
            raise TypeError(f"sized must be a function from a size to a Split, not {self.sized!r}")
        if self.generate is not None and not callable(self.generate):
            raise TypeError(f"generate must be a function that makes an input, not {self.generate!r}")
        read_ranges("ranges", self.ranges)
        read_ranges("harden", self.harden)
        if not isinstance(self.sizes, Collection) or not all(isinstance(each, Real) for each in self.sizes):
            raise TypeError(f"sizes must be a list of numbers, not {self.sizes!r}")
        for name, values in (("splits", "splits"), ("search", "values"), ("methods", "their settings")):
            if not isinstance(getattr(self, name), Mapping):
                raise TypeError(f"{name} must be a dictionary from names to {values}")
        for name, split in self.splits.items():
            if not isinstance(split, Split) and not (isinstance(split, list | tuple | range) and split):
                raise TypeError(f"split {name!r} must be a funsearch.Split or a non-empty list of inputs")
        episodic = [isinstance(split, Split) for split in self.splits.values()]
        if any(episodic) and not (all(episodic) and "train" in self.splits):
            raise ValueError("a policy spec needs a split named 'train', and every split must be a Split")
        if any(episodic) and self.isolation == "shared":
            raise ValueError("a policy never shares a process with its environment: leave isolation out")


@dataclass(frozen=True)
class EvolveOptions:
    """Keywords of `@funsearch.evolve`: what a program is."""

    blocks: Blocks | None = None
    plan: bool = False  # called once with the whole maze, it returns every action

    def __post_init__(self) -> None:
        if not isinstance(self.blocks, Blocks | None):
            raise TypeError(f"blocks must be a funsearch.Blocks, not {self.blocks!r}")


@dataclass
class Declarations:
    """What a spec declares while it is being loaded."""

    given: Mapping[str, str]  # the values of `--option`
    asked: list[str] = field(default_factory=list)
    run: RunOptions = field(default_factory=RunOptions)
    evolve: EvolveOptions = field(default_factory=EvolveOptions)
    described: str = ""  # the function that `evolve` is about


LOADING: ContextVar[Declarations] = ContextVar("loading")


def _declare(role: str, kind: type, function: F | None, options: dict[str, Any]) -> F | Callable[[F], F]:
    known = [each.name for each in fields(kind)]
    for name in options.keys() - known:
        raise TypeError(unknown(f"@funsearch.{role} keyword", name, known))
    declarations = LOADING.get(Declarations({}))
    if options:
        setattr(declarations, role, kind(**options))

    def mark(marked: F) -> F:
        if options and role == "evolve":
            if declarations.described:
                raise TypeError(
                    f"only one evolved function may have keywords, and {declarations.described} has"
                )
            declarations.described = getattr(marked, "__name__", "")
        return marked

    return mark if function is None else function


def option(name: str, default: str) -> str:
    """The value of `--option name=value` on the command line, or `default`."""
    declarations = LOADING.get(Declarations({}))
    declarations.asked.append(name)
    return declarations.given.get(name, default)


@overload
def run(function: F, /) -> F: ...
@overload
def run(**options: Any) -> Callable[[F], F]: ...
def run(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Mark the evaluator: it takes one input (or `Episode`) and returns a number to maximise.

    It may instead return a dictionary with `score`, and any of `fitness`, `feedback` and other numbers.
    The keywords are the fields of `RunOptions`.
    """
    return _declare("run", RunOptions, function, options)


@overload
def evolve(function: F, /) -> F: ...
@overload
def evolve(**options: Any) -> Callable[[F], F]: ...
def evolve(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Mark a function to evolve; its body is the seed. The keywords are the fields of `EvolveOptions`."""
    return _declare("evolve", EvolveOptions, function, options)
