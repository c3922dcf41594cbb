"""A plain spec's training inputs in words: in full if they are short, and otherwise by their shape."""

import inspect
import itertools
import numbers
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from funsearch.spec.model import Spec

_LISTED_CHARS = 600  # for all inputs together
_LISTED_INPUTS = 30
_INSPECTED = 10_000  # values, at each level of a shape
_FIELDS = 8  # a tuple or dictionary with more is described as a collection
_DEPTH = 4
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")

_repr = reprlib.Repr()
_repr.maxlist = _repr.maxtuple = _repr.maxset = _repr.maxdict = 16
_repr.maxstring = _repr.maxother = 120
_repr.maxlevel = 3


def short_repr(value: Any) -> str:
    """One line, with `...` for whatever is left out."""
    return re.sub(r"\n\s*", " ", _ADDRESS.sub("", _repr.repr(value)))


def abridged(spec: Spec, value: Any) -> str:
    """One input under the names of the evaluator's parameters, such as `n=4`."""
    return ", ".join(f"{name}={short_repr(each)}" for name, each in _arguments(spec, value).items())


def listed_inputs(spec: Spec, inputs: Sequence[Any]) -> list[str]:
    """Each input in full; or nothing, if they are too many or too long."""
    texts = [abridged(spec, each) for each in inputs] if len(inputs) <= _LISTED_INPUTS else []
    return texts if sum(map(len, texts)) <= _LISTED_CHARS and "..." not in "".join(texts) else []


def describe_inputs(spec: Spec, inputs: Sequence[Any]) -> str:
    """A sentence on what the evaluator is given. It is empty if the evaluator takes no arguments."""
    calls = [_arguments(spec, each) for each in inputs[:_INSPECTED]]
    if not any(calls):
        return ""
    count = f"{len(inputs):,} training input{'s' * (len(inputs) > 1)}"
    if listed := listed_inputs(spec, inputs):
        return f"The evaluator scores the program on {count}: {'; '.join(listed)}."
    names = dict.fromkeys(name for call in calls for name in call)
    shapes = [f"`{name}` is {_shape([call[name] for call in calls if name in call])}" for name in names]
    return f"The evaluator scores the program on {count}, in which {'; '.join(shapes)}."


def _arguments(spec: Spec, value: Any) -> Mapping[str, Any]:
    """The input as `Spec.judge` spreads it over the evaluator's parameters."""
    evaluate = spec.namespace.get(spec.evaluator)
    parameters = inspect.signature(evaluate).parameters.values() if evaluate else []
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    required = sum(each.default is each.empty and each.name in names for each in parameters)
    if isinstance(value, Mapping) and required > 1:
        return value
    if isinstance(value, tuple | list) and (required > 1 or (required == 0 and not value)):
        return dict(zip(names, value, strict=False))
    return {next(iter(names), "input"): value}


def _shape(values: Sequence[Any], depth: int = 0) -> str:
    """What the values have in common."""
    first = values[0]
    if all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in values):
        whole = all(isinstance(each, numbers.Integral) for each in values)
        low, high = (_number(pick(values)) for pick in (min, max))
        return low if low == high else f"{'an integer' if whole else 'a number'} from {low} to {high}"
    if len(kinds := {type(each).__name__ for each in values}) > 1 or depth == _DEPTH:
        return f"of type {' or '.join(sorted(kinds))}"
    if isinstance(first, str):
        return f"a string of {_lengths(values)} characters, such as {short_repr(first)}"
    if isinstance(first, np.ndarray):
        shapes = sorted({each.shape for each in values}, key=np.prod)
        return f"a {first.dtype} array of shape {shapes[0]}" + (f" to {shapes[-1]}" if shapes[1:] else "")
    if isinstance(first, Mapping):
        return _mapping_shape(values, depth + 1)
    if isinstance(first, tuple) and 0 < len(first) <= _FIELDS and len({*map(len, values)}) == 1:
        return f"a tuple ({'; '.join(_shape(column, depth + 1) for column in zip(*values, strict=True))})"
    if isinstance(first, list | tuple | set | frozenset):
        return f"a {type(first).__name__} of {_lengths(values)} items{_each(values, depth + 1, 'each')}"
    return f"of type {type(first).__name__}"


def _mapping_shape(values: Sequence[Mapping[Any, Any]], depth: int) -> str:
    keys = values[0].keys()
    if len(keys) <= _FIELDS and all(each.keys() == keys for each in values):
        fields = (f"{short_repr(key)}: {_shape([each[key] for each in values], depth)}" for key in keys)
        return f"a dictionary {{{'; '.join(fields)}}}"
    contents = _each(values, depth, "each key") + _each(
        (each.values() for each in values), depth, "each value"
    )
    return f"a dictionary of {_lengths(values)} entries{contents}"


def _each(collections: Iterable[Iterable[Any]], depth: int, subject: str) -> str:
    items = list(itertools.islice(itertools.chain.from_iterable(collections), _INSPECTED))
    return f", {subject} {_shape(items, depth)}" if items else ""


def _lengths(values: Sequence[Any]) -> str:
    low, high = min(map(len, values)), max(map(len, values))
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _number(value: Any) -> str:
    return short_repr(int(value)) if isinstance(value, numbers.Integral) else f"{float(value):.6g}"
