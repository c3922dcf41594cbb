"""What a spec tells the mutator about the evolved function's arguments and result."""

import ast
import inspect
from collections.abc import Sequence
from typing import Any

from funsearch.code.source import parse
from funsearch.code.syntax import find_function
from funsearch.samplers.mutator._dictionaries import numeric_entries
from funsearch.samplers.mutator._scope import Interface, Kind, arguments
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.model import Spec

_MAX_READINGS = 64  # a longer observation is read through one block with an index to choose


def describe(spec: Spec) -> Interface:
    numpy, function = numpy_alias(parse(spec.prelude)), find_function(spec.seed, spec.function)
    if not (isinstance(spec.kind, PolicyTask) and arguments(function)):
        return _plain(spec, function, numpy)
    observation, kinds = arguments(function)[0], dict.fromkeys(arguments(function), Kind.OTHER)
    if spec.evolve.plan or (spec.evolve.blocks and spec.evolve.blocks.frame):
        return Interface(kinds, numpy=numpy)

    from funsearch.envs.batch import make_batch

    env = make_batch(spec.episodes("train"), 1)
    try:
        readings = _readings(observation, env.single_observation_space, env.observation_names)
        return Interface(kinds, {observation: readings}, _actions(env.single_action_space), numpy)
    finally:
        env.close()


def numpy_alias(module: ast.Module) -> str:
    """The name under which it imports NumPy, if it does."""
    imports = (node for node in module.body if isinstance(node, ast.Import))
    return next((a.asname or a.name for node in imports for a in node.names if a.name == "numpy"), "")


def _plain(spec: Spec, function: ast.FunctionDef, numpy: str) -> Interface:
    """An argument named like one of the evaluator's is taken for that input, if that is a number."""
    given = _first_input(spec)
    kinds = {name: Kind.NUMBER for name in arguments(function) if isinstance(given.get(name), int | float)}
    entries = numeric_entries(function, parse(spec.text), spec.namespace | given)
    kinds |= dict.fromkeys(entries, Kind.OTHER)
    kinds |= {entry: Kind.NUMBER for each in entries.values() for entry in each}
    return Interface(kinds, entries, numpy=numpy)


def _first_input(spec: Spec) -> dict[str, Any]:
    """The evaluator's arguments on the first training instance, by name."""
    inputs = spec.splits.get("train")
    if not (isinstance(inputs, Sequence) and inputs):
        return {}
    parameters = list(inspect.signature(spec.namespace[spec.evaluator]).parameters)
    values = inputs[0] if len(parameters) > 1 and isinstance(inputs[0], list | tuple) else [inputs[0]]
    return dict(zip(parameters, values, strict=False))


def _readings(name: str, space: Any, fields: Sequence[Any] | None = None) -> list[str]:
    """An expression for each number in an observation."""
    if fields:
        groups = [(field, ()) if isinstance(field, str) else (field[0], (field[1],)) for field in fields]
        return [text for field, shape in groups for text in _entries(f"{name}.{field}", shape)]
    parts = getattr(space, "spaces", None)
    if parts is None:
        return [] if space.shape is None else _entries(name, space.shape)
    items = parts.items() if hasattr(parts, "items") else enumerate(parts)
    return [text for index, part in items for text in _readings(f"{name}[{index!r}]", part)]


def _entries(name: str, shape: Sequence[int]) -> list[str]:
    if len(shape) == 1 and shape[0] <= _MAX_READINGS:
        return [f"{name}[{index}]" for index in range(shape[0])]
    return [name + "".join(f"[NUMBER(0, {size - 1})]" if size > 1 else "[0]" for size in shape)]


def _actions(space: Any) -> list[str]:
    """Blocks for the actions of a Gymnasium space."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        first, last = int(space.start), int(space.start + space.n - 1)
        action = f"NUMBER({first}, {last})" if last > first else str(first)
        return [
            action,
            "int(CONDITION)" if (first, last) == (0, 1) else f"({action} if CONDITION else {action})",
        ]
    if isinstance(space, spaces.Box) and len(space.shape) == 1 and space.shape[0] <= _MAX_READINGS:
        return [f"[{', '.join(['VALUE'] * space.shape[0])}]"]
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary) and len(space.shape) == 1:
        parts = space if isinstance(space, spaces.MultiDiscrete) else [spaces.Discrete(2)] * space.shape[0]
        if len(parts) <= _MAX_READINGS:
            return [f"[{', '.join(_actions(parts[i])[-1] for i in range(len(parts)))}]"]
    return []
