"""Blocks for a function that has none, from its arguments, its locals and the environment's spaces."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random

from funsearch.samplers.mutator._grammar import Grammar
from funsearch.samplers.mutator._trees import contains, names, number, walk

_REDUCTIONS = ("len", "sum", "min", "max", "sorted", "enumerate", "zip")
_SCALARS = ("len", "sum", "min", "max", "int", "float", "round", "mean", "std", "count", "index", "dot")
_SEQUENCE_TYPES = ("tuple", "list", "Tuple", "List", "Sequence")


class Kind(Enum):
    NUMBER = auto()
    SEQUENCE = auto()  # of numbers
    ARRAY = auto()  # a sequence with elementwise arithmetic
    OTHER = auto()


@dataclass(frozen=True)
class Interface:
    """What a spec tells about the evolved function, beyond its text."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of its arguments, and their entries
    readings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # an argument's numeric parts
    actions: Sequence[str] = ()  # expressions that are actions, as blocks
    numpy: str = ""  # the name under which the spec imports NumPy


def infer_kinds(function: ast.FunctionDef, interface: Interface, rng: Random) -> dict[str, Kind]:
    """The kind of each variable. An argument that nothing describes is guessed, and selection decides."""
    nodes = walk(function)
    used = _kinds_from_use(nodes)
    kinds = {entry: kind for entry, kind in interface.kinds.items() if "[" in entry}
    for argument in function.args.posonlyargs + function.args.args:
        name = argument.arg
        guess = rng.choice((Kind.NUMBER, Kind.NUMBER, Kind.SEQUENCE, Kind.SEQUENCE, Kind.ARRAY))
        kinds[name] = interface.kinds.get(name) or _annotated(argument.annotation) or used.get(name, guess)
    for node in sorted((n for n in nodes if isinstance(n, ast.Assign | ast.For)), key=lambda n: n.lineno):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if not isinstance(target, ast.Name):
            for name in names(target, ast.Store):
                kinds.setdefault(name, used.get(name, Kind.OTHER))
        elif isinstance(node, ast.Assign):
            kinds.setdefault(target.id, kind_of(node.value, kinds) or used.get(target.id, Kind.OTHER))
        else:
            counted = kind_of(node.iter, kinds) in (Kind.SEQUENCE, Kind.ARRAY)
            kinds.setdefault(target.id, used.get(target.id, Kind.NUMBER if counted else Kind.OTHER))
    return kinds


def exits(function: ast.FunctionDef, kinds: Mapping[str, Kind], interface: Interface) -> list[str]:
    """The statements by which a function acts or answers."""
    if contains(function, ast.Yield, ast.YieldFrom):
        return [
            f"{name} = yield {action}" for name in arguments(function)[:1] for action in interface.actions
        ]
    if interface.actions:
        return [f"return {action}" for action in interface.actions]
    result = next((node.value for node in function.body[-1:] if isinstance(node, ast.Return)), None)
    declared = ast.unparse(function.returns) if function.returns else ""
    if declared == "bool" or isinstance(getattr(result, "value", None), bool):
        return ["return CONDITION"]
    kind = (kind_of(result, kinds) if result else None) or _annotated(function.returns)
    is_computed = kind is Kind.NUMBER or (
        kind is Kind.ARRAY and Kind.ARRAY in map(kinds.get, arguments(function))
    )
    return ["return VALUE"] if is_computed else []


def arguments(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in function.args.posonlyargs + function.args.args]


def _annotated(annotation: ast.expr | None) -> Kind | None:
    if annotation is None:
        return None
    text = ast.unparse(annotation).strip("'")
    outer = text.partition("[")[0].rpartition(".")[2]
    if outer in ("int", "float", "bool"):
        return Kind.NUMBER
    if outer in ("ndarray", "NDArray"):
        return Kind.ARRAY
    if outer in _SEQUENCE_TYPES:
        return Kind.SEQUENCE if text.count("[") <= 1 else Kind.OTHER
    return None if outer in ("Any", "object") else Kind.OTHER


def _kinds_from_use(nodes: Iterable[ast.AST]) -> dict[str, Kind]:
    indexed: list[ast.expr] = []
    computed: list[ast.expr] = []
    objects: list[ast.expr] = []
    shaped: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Subscript(value, ast.Constant(str()) | ast.JoinedStr()):
                objects.append(value)
            case ast.Compare(ast.Constant(str()), [ast.In() | ast.NotIn()], [value]):
                objects.append(value)
            case ast.For(ast.Name(key), ast.Name(name) as value) if _is_looked_up(node, name, key):
                objects.append(value)
            case ast.Subscript(value) | ast.For(iter=value) | ast.comprehension(iter=value):
                indexed.append(value)
            case ast.Call(ast.Name(name), [value]) if name in _REDUCTIONS:
                indexed.append(value)
            case ast.Call(ast.Attribute(attr=name), [value, *_]) if name.endswith("_like"):
                shaped.append(value)
            case ast.Attribute(value, name):
                is_array = name in ("shape", "size", "max", "min", "mean", "sum", "astype")
                (shaped if is_array else indexed if name in ("count", "index") else objects).append(value)
            case ast.BinOp(left, _, right) | ast.Compare(
                left, [ast.Lt() | ast.Gt() | ast.LtE() | ast.GtE()], [right]
            ):
                computed += [left, right]
            case ast.UnaryOp(ast.USub(), value) | ast.AugAssign(value) | ast.Call(ast.Name("range"), [value]):
                computed.append(value)
    kinds: dict[str, Kind] = {}
    groups = (computed, Kind.NUMBER), (indexed, Kind.SEQUENCE), (objects, Kind.OTHER), (shaped, Kind.ARRAY)
    for group, kind in groups:
        for name in (node.id for node in group if isinstance(node, ast.Name)):
            both = kind is Kind.SEQUENCE and kinds.get(name) in (Kind.NUMBER, Kind.ARRAY)
            kinds[name] = Kind.ARRAY if both else kind
    return kinds


def _is_looked_up(loop: ast.AST, name: str, key: str) -> bool:
    """Whether a loop over `name` reads `name[key]`, as one over a dictionary does."""
    return any(
        isinstance(node, ast.Subscript) and ast.unparse(node) == f"{name}[{key}]" for node in walk(loop)
    )


def kind_of(node: ast.expr, kinds: Mapping[str, Kind]) -> Kind | None:
    """What an expression gives, where that is plain to see."""
    if number(node) is not None:
        return Kind.NUMBER
    match node:
        case ast.Name(name):
            return kinds.get(name)
        case ast.UnaryOp(_, value) | ast.IfExp(body=value) | ast.Call(ast.Name("abs"), [value]):
            return kind_of(value, kinds)
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
            sides = kind_of(left, kinds), kind_of(right, kinds)
            return next(
                (kind for kind in (Kind.ARRAY, Kind.OTHER, Kind.SEQUENCE) if kind in sides), Kind.NUMBER
            )
        case ast.Subscript(ast.Name(name), ast.Constant(str(key))):
            return kinds.get(f"{name}[{key!r}]")
        case ast.Subscript(value, index):
            whole = kind_of(value, kinds)
            is_part = isinstance(index, ast.Slice) or kind_of(index, kinds) is Kind.ARRAY
            return (whole if is_part else Kind.NUMBER) if whole in (Kind.SEQUENCE, Kind.ARRAY) else None
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), operands):
            if name in _SCALARS or name == "range":
                return Kind.SEQUENCE if name == "range" else Kind.NUMBER
            is_array = name in ("array", "zeros", "ones", "arange")
            return Kind.ARRAY if is_array or any(kind_of(a, kinds) is Kind.ARRAY for a in operands) else None
        case ast.List() | ast.Tuple() | ast.Dict() | ast.Set() | ast.Constant() | ast.JoinedStr():
            return Kind.OTHER
    return None


def derived_grammar(
    scope: Sequence[str],
    kinds: Mapping[str, Kind],
    interface: Interface,
    offered: Grammar,
    exits: Sequence[str],
) -> Grammar:
    """The offered blocks, and others made from the variables in `scope`. `exits` act or return."""
    values, arrays, statements = list(offered.values), [], [*offered.statements, *exits]
    for name in scope:
        kind = kinds.get(name)
        if name in interface.readings:
            values += interface.readings[name]
        elif kind is Kind.NUMBER:
            values += [name] * 3
        elif kind in (Kind.SEQUENCE, Kind.ARRAY):
            values += _readings(name, kind)
        if kind is Kind.ARRAY and name not in interface.readings:
            arrays += [name] * 6
    functions = ["abs(VALUE)", "VALUE ** 2", "VALUE / (1 + abs(VALUE))", "VALUE % NUMBER(2, 5)"]
    if arrays:
        arrays += [*functions, "(VALUE > VALUE) * VALUE", "VALUE / (1 + abs(VALUE))", "VALUE - VALUE"]
        if np := interface.numpy:
            arrays += [f"{np}.minimum(VALUE, VALUE)", f"{np}.where(VALUE > VALUE, VALUE, VALUE)"]
    if not values:
        values = ["NUMBER(0, 10)", "NUMBER(-1.0, 1.0)"]
    else:
        functions += ["min(VALUE, VALUE)", "max(VALUE, VALUE)", "(VALUE if CONDITION else VALUE)"]
        values = values * -(-2 * len(functions) // len(values)) + functions
    return Grammar(tuple(statements), offered.conditions, tuple(values), tuple(arrays), offered.loops, 0.4)


def _readings(name: str, kind: Kind) -> list[str]:
    """Numbers that can be read off a sequence whose length is unknown."""
    readings = [f"{name}[NUMBER(-2, 1)]", f"{name}[NUMBER(-4, 3)]", f"sum({name})", f"max({name})"]
    if kind is Kind.ARRAY:
        return [f"{name}[NUMBER(-1, 0)]", f"{name}.max()", f"{name}.mean()", f"{name}.min()"]
    return [
        *readings,
        f"{name}.count(NUMBER(0, 2))",
        f"({name}[NUMBER(0, 3)] == {name}[NUMBER(-4, -1)])",
        f"sum(entry * entry for entry in {name})",
    ]
