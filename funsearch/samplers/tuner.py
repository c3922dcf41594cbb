"""A sampler that tunes the numeric constants of a program with CMA-ES, at no cost in tokens."""

import ast
import asyncio
import math
import warnings
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from funsearch.code.source import parse
from funsearch.core import Ask, Evaluation, Reply, Sampler
from funsearch.spec.model import Spec

_MAX_CONSTANTS = 16  # of a program with more, each call tunes a random choice
_POPULATION = 8
_GENERATIONS = 10
_PATIENCE = 4  # generations without a better program
_STEP = 0.3  # the first step, as a share of a constant's size
_COUNTING_CALLS = (
    "range",
    "round",
    "enumerate",
    "zeros",
    "ones",
    "full",
    "empty",
    "arange",
    "reshape",
    "seed",
)


@dataclass(frozen=True)
class _Constant:
    start: int  # in the source's UTF-8 bytes
    end: int
    value: float
    is_integer: bool
    needs_brackets: bool  # if it is negative, as the base of a power

    def at(self, offset: float) -> str:
        """The text of the constant after a step of `offset` times its size."""
        if self.is_integer:
            moved: float = round(self.value + offset * max(abs(self.value), 3))
        else:
            moved = (
                float(f"{self.value + offset * (abs(self.value) or 1):.4g}") if offset else float(self.value)
            )
        return f"({moved!r})" if moved < 0 and self.needs_brackets else repr(moved)


class Tuner(Sampler):
    """Returns the best parent with better constants, or unchanged if it finds none.

    `evaluate` scores a source on the training split. One sample calls it at most 82 times.
    """

    name = origin = "tune"
    repeatable = True

    def __init__(self, spec: Spec, evaluate: Callable[[str], Awaitable[Evaluation]]) -> None:
        self._spec, self._evaluate = spec, evaluate

    def tunable(self, source: str) -> bool:
        return bool(self._editable(source))

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        source = ask.parents[-1].source
        constants = self._editable(source)
        if len(constants) > _MAX_CONSTANTS:
            constants = sorted(Random(seed).sample(constants, _MAX_CONSTANTS), key=lambda each: each.start)
        return await self._tune(source, constants, seed) if constants else Reply(source)

    def _editable(self, source: str) -> list[_Constant]:
        spans = [[len(source[:end].encode()) for end in span] for span in self._spec.form.editable(source)]
        constants = _constants(source) if self._spec.form.language == "python" else []
        return [each for each in constants if any(low <= each.start < high for low, high in spans)]

    async def _tune(self, source: str, constants: list[_Constant], seed: int) -> Reply:
        costs: dict[str, float] = {}
        trials: list[Evaluation] = []

        async def measure(sources: Sequence[str]) -> list[float]:
            new = [each for each in dict.fromkeys(sources) if each not in costs]
            for each, result in zip(new, await asyncio.gather(*map(self._evaluate, new)), strict=True):
                costs[each] = math.inf if result.fitness is None else -result.fitness
                trials.append(result)
            return [costs[each] for each in sources]

        # In `2 * x`, the 2 may be a weight or part of an index. If floats do as well, they are weights.
        floats = [replace(each, is_integer=False) for each in constants]
        as_floats = _rewrite(source, floats, [0.0] * len(floats)) if floats != constants else source
        before, after = await measure([source, as_floats])
        constants = floats if after == before else constants

        strategy, stalled = _strategy(len(constants), seed), 0
        for _ in range(_GENERATIONS):
            best, points = min(costs.values()), strategy.ask()
            results = await measure([_rewrite(source, constants, point.tolist()) for point in points])
            stalled = 0 if min(results) < best else stalled + 1
            if stalled == _PATIENCE:
                break
            # CMA-ES uses only the order, and ranks spare it the infinite cost of a failure.
            strategy.tell(points, [float(sum(other < cost for other in results)) for cost in results])
        return Reply(min(costs, key=costs.__getitem__), trials=tuple(trials))


def _strategy(dimensions: int, seed: int) -> Any:
    import numpy as np

    with warnings.catch_warnings(action="ignore"):
        import cma

    generator = np.random.default_rng(abs(seed))
    options = {
        "popsize": _POPULATION,
        "randn": lambda *shape: generator.standard_normal(shape),
        "seed": math.nan,  # leaves NumPy's global generator alone
        "CMA_mirrors": 0,
        "verbose": -9,
        "signals_filename": "",
    }
    # `cma` does not support one dimension, so a lone constant gets an idle companion.
    return cma.CMAEvolutionStrategy([0.0] * max(dimensions, 2), _STEP, options)


def _rewrite(source: str, constants: Sequence[_Constant], offsets: Sequence[float]) -> str:
    """Only the constants change: comments and layout stay."""
    text = source.encode()
    for constant, offset in reversed(list(zip(constants, offsets, strict=False))):
        text = text[: constant.start] + constant.at(offset).encode() + text[constant.end :]
    return text.decode()


def _constants(source: str) -> list[_Constant]:
    try:
        tree = parse(source)
    except SyntaxError:
        return []
    starts = [0]
    for line in source.encode().splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    found = [
        _Constant(
            start=starts[node.lineno - 1] + node.col_offset,
            end=starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0),
            value=value,
            is_integer=isinstance(value, int) and not isinstance(parent, ast.Compare),
            needs_brackets=isinstance(getattr(parent, "op", None), ast.Pow),
        )
        for node, parent, value in _literals(tree, is_exact=False)
    ]
    return sorted(found, key=lambda each: each.start)


def _literals(parent: ast.AST, is_exact: bool) -> Iterator[tuple[ast.expr, ast.AST, float]]:
    """The numbers below a node, but for integers where only that very one makes sense."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.JoinedStr | ast.pattern | ast.arg):
            continue
        exact = is_exact or _wants_exact_integer(parent, node)
        match node:
            case ast.Constant(int() | float() as value) | ast.UnaryOp(
                ast.USub(), ast.Constant(int() | float() as value)
            ):
                if not (isinstance(value, bool) or value > 1e100 or (exact and isinstance(value, int))):
                    yield node, parent, value if isinstance(node, ast.Constant) else -value
            case _:
                yield from _literals(node, exact)


def _wants_exact_integer(parent: ast.AST, node: ast.AST) -> bool:
    """Indices, counts, exponents, moduli and tests of equality."""
    match parent:
        case ast.Subscript(_, index):
            return node is index
        case ast.BinOp(_, ast.Pow() | ast.Mod() | ast.LShift() | ast.RShift() | ast.BitAnd(), right):
            return node is right
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
            return True
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments):
            is_rounded = name == "round" and arguments[:1] == [node]
            return (name in _COUNTING_CALLS and not is_rounded) or getattr(node, "arg", None) == "axis"
    return False
