"""Makes one child: edits a parent, tidies the result, and tries again if that is plainly of no use."""

import ast
import builtins
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from random import Random

from funsearch.core import FunsearchError
from funsearch.samplers.mutator._edits import Editor
from funsearch.samplers.mutator._grammar import Grammar
from funsearch.samplers.mutator._logic import count_idle_loops
from funsearch.samplers.mutator._scope import Interface, infer_kinds
from funsearch.samplers.mutator._sites import Sites
from funsearch.samplers.mutator._tidy import defined, drop_dead_code, drop_unread, drop_unused, fold_constants
from funsearch.samplers.mutator._trees import (
    Filled,
    Gap,
    contains,
    has_docstring,
    match_body,
    names,
    walk,
)
from funsearch.spec.blocks import Blocks, is_gap, parse_block

_ATTEMPTS = 60
_NODES = 5  # in a typical block
# How often a child is a new random program in the frame, by whether its parent is the seed and is framed.
_RESTART = {(True, False): 1.0, (True, True): 0.7, (False, False): 0.3, (False, True): 0.03}
_ANOTHER_EDIT = 0.4
_BALANCED = r"""(?:[^()'"\n]|\([^()'"\n]*\))*"""
_BRACKETED = re.compile(
    rf"^( *\w+ = (?=\(yield )| *\w+(?:, \w+)+ = (?!.* for |.*:=))\(({_BALANCED})\)$", re.M
)


@dataclass(frozen=True)
class _Traits:
    """What a child is compared with its parent by."""

    text: str
    size: int
    idle_loops: int
    avoided: int
    unbound: frozenset[str]
    is_generator: bool
    is_framed: bool


class Breeder:
    def __init__(
        self, function: str, seed: str, prelude: str, blocks: Blocks | None, interface: Interface
    ) -> None:
        blocks = blocks or Blocks()
        self._function, self._seed, self._interface = function, seed, interface
        self._offered = Grammar(
            tuple(blocks.statements),
            tuple(blocks.conditions),
            tuple(blocks.values),
            loops=blocks.loops,
            arithmetic=0.25 * blocks.arithmetic,
        )
        self._frame = parse_block(blocks.frame).body
        self._avoided = [_pattern(run) for run in blocks.avoid]
        ahead = ast.parse(prelude)
        self._used_ahead = frozenset(names(ahead, ast.Load))
        self._known = frozenset([*dir(builtins), *(name for node in ahead.body for name in defined(node))])
        self._parent_traits = lru_cache(maxsize=256)(self._read_traits)
        self._size_limit = (
            self._parent_traits(seed).size + len(walk(ast.Module(self._frame, []))) + _NODES * blocks.size
        )

    def breed(self, parents: Sequence[str], seed: int) -> str:
        """A child of the last (best) parent; the others give material for crossover."""
        rng = Random(seed)
        for source in (*reversed(parents), self._seed):
            try:
                for _ in range(_ATTEMPTS):
                    if child := self._attempt(source, parents or [source], rng):
                        return child
            except (RecursionError, SyntaxError, LookupError):
                continue  # nested too deeply to walk, or without the function as a plain `def`
        raise FunsearchError(
            f"the mutator finds nothing to change in {self._function}: give it a number, an argument "
            "or building blocks to work with, or name a model with --base-url"
        )

    def _attempt(self, source: str, parents: Sequence[str], rng: Random) -> str | None:
        before = self._parent_traits(source)
        module = ast.parse(source)
        if self._frame and rng.random() < _RESTART[source == self._seed, before.is_framed]:
            self._start_from_frame(module, rng)
            before = replace(before, is_generator=_is_generator(self._main(module)), is_framed=True)
        else:
            kin = [other for other in parents if other != source and self._is_kin(other, before)]
            self._edit(module, rng.choice(kin or [source]), rng)
        self._tidy(module, before.is_framed)
        after = self._traits(module)
        is_useful = (
            after.text != before.text
            and after.size <= max(before.size, self._size_limit)
            and after.idle_loops <= before.idle_loops
            and after.avoided <= before.avoided
            and after.unbound <= before.unbound
            and after.is_generator == before.is_generator
            and after.is_framed >= before.is_framed
        )
        is_valid = is_useful and after.text != source and (after.is_framed or _compiles(after.text))
        return after.text if is_valid else None

    def _is_kin(self, source: str, traits: _Traits) -> bool:
        """Code from outside the frame means nothing inside it, and the reverse."""
        return not self._frame or self._parent_traits(source).is_framed == traits.is_framed

    def _edit(self, module: ast.Module, donor_source: str, rng: Random) -> None:
        @cache
        def donor() -> Sites:
            other = ast.parse(donor_source)
            taken = {name for node in module.body for name in defined(node)}
            # The graft may call the donor's helpers. Those that it does not are dropped again.
            module.body[:0] = [n for n in other.body if defined(n) and taken.isdisjoint(defined(n))]
            return self._sites(other, rng)

        for _ in range(_ATTEMPTS):
            if Editor(self._sites(module, rng), donor, rng).edit() and rng.random() >= _ANOTHER_EDIT:
                return

    def _start_from_frame(self, module: ast.Module, rng: Random) -> None:
        function = self._main(module)
        frame = self._offered.fill(ast.Module(self._frame, []), rng, 1)
        holders = [node for node in walk(frame) if isinstance(node, ast.Module | ast.stmt)]
        bodies = [getattr(node, field, []) for node in holders for field in ("body", "orelse")]
        gaps = [(body, i) for body in bodies for i, node in enumerate(body) if is_gap(node)]
        for body, index in gaps:
            is_prologue = body is frame.body and len(gaps) > 1
            count = 0 if is_prologue else rng.randint(1, 4)
            body[index : index + 1] = [
                self._offered.statement(rng, rng.choice((1, 1, 2))) for _ in range(count)
            ]
        function.body[has_docstring(function.body) :] = frame.body

    def _main(self, module: ast.Module) -> ast.FunctionDef:
        return [node for node in _functions(module) if node.name == self._function][-1]

    def _match_frame(self, function: ast.FunctionDef) -> list[Filled | Gap] | None:
        found: list[Filled | Gap] = []
        is_framed = self._frame and match_body(
            self._frame, function.body, found, has_docstring(function.body)
        )
        return found if is_framed else None

    def _sites(self, module: ast.Module, rng: Random) -> Sites:
        """The sites of one function of the program; a long one is chosen more often."""
        main = self._main(module)
        if (found := self._match_frame(main)) is not None:
            sites = Sites(self._offered, self._interface)
            sites.add_frame(main, found)
            return sites
        functions = _functions(module)
        (function,) = rng.choices(functions, [len(walk(function)) for function in functions])
        interface = self._interface if function is main else Interface(numpy=self._interface.numpy)
        offered = self._offered if function is main else Grammar()
        sites = Sites(offered, interface, infer_kinds(function, interface, rng), _exits(function, interface))
        sites.add_function(function)
        for node in module.body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                sites.add_constant(node)
        return sites

    def _tidy(self, module: ast.Module, is_framed: bool) -> None:
        for function in _functions(module):
            if not is_framed or self._offered.values:
                fold_constants(function)
            if not is_framed:  # a frame's variables stay, even while nothing reads them
                drop_unread(function)
            drop_dead_code(function, is_framed)
        drop_unused(module, self._function, self._used_ahead)

    def _read_traits(self, source: str) -> _Traits:
        module = ast.parse(source)
        is_framed = self._match_frame(self._main(module)) is not None
        self._tidy(module, is_framed)
        return self._traits(module)

    def _traits(self, module: ast.Module) -> _Traits:
        main = self._main(module)
        is_framed = self._match_frame(main) is not None
        # Blocks use the frame's variables, so only free code can come to read one too early.
        unbound = frozenset[str]().union(*map(_read_early, [] if is_framed else _functions(module)))
        return _Traits(
            text=(text := _unparse(module)),
            avoided=sum(len(pattern.findall(text)) for pattern in self._avoided),
            size=len(walk(module)),
            idle_loops=sum(map(count_idle_loops, _functions(module))),
            unbound=unbound.difference(self._known, *map(defined, module.body)),
            is_generator=_is_generator(main),
            is_framed=is_framed,
        )


def _functions(module: ast.Module) -> list[ast.FunctionDef]:
    return [node for node in module.body if isinstance(node, ast.FunctionDef)]


def _is_generator(function: ast.FunctionDef) -> bool:
    return contains(function, ast.Yield, ast.YieldFrom)


def _exits(function: ast.FunctionDef, interface: Interface) -> list[str]:
    """The statements by which this function acts or answers."""
    if _is_generator(function):
        arguments = function.args.posonlyargs + function.args.args
        return [
            f"{argument.arg} = yield {action}" for argument in arguments[:1] for action in interface.actions
        ]
    return [f"return {action}" for action in interface.actions or ["VALUE"]]


def _read_early(function: ast.FunctionDef) -> set[str]:
    """The names that are read before any line above could have bound them."""
    bound = {node.arg for node in walk(function) if isinstance(node, ast.arg)}
    early: set[str] = set()
    pending: list[ast.AST] = list(reversed(function.body))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If | ast.While):
            pending += reversed([node.test, *node.body, *node.orelse])
        elif isinstance(node, ast.For):
            pending += reversed([node.iter, node.target, *node.body, *node.orelse])
        else:
            found = [below for below in walk(node) if isinstance(below, ast.Name)]
            stored = {name.id for name in found if isinstance(name.ctx, ast.Store)}
            read = {name.id for name in found if isinstance(name.ctx, ast.Load)}
            if isinstance(node, ast.AugAssign):
                read |= set(names(node.target))
            elif not isinstance(node, ast.Assign) or contains(node, ast.comprehension):
                read -= stored
            early |= read - bound
            bound |= stored | set(defined(node) if isinstance(node, ast.stmt) else ())
    return early


def _pattern(run: Sequence[str]) -> re.Pattern[str]:
    """Finds these statements in a row, at one indentation, in a program's text."""
    lines = [line for text in run for line in _unparse(parse_block(text)).splitlines()]
    parts = [r"(?:\1.*\n)*" if line == "..." else rf"\1{re.escape(line)}\n" for line in lines]
    return re.compile(f"^(?=( +))(?={''.join(parts)})", re.M)


def _compiles(source: str) -> bool:
    """An edit can strand a `break` outside its loop, which only the compiler notices."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<child>", "exec")
    except SyntaxError:
        return False
    return True


def _unparse(module: ast.Module) -> str:
    """As `ast.unparse`, without its brackets in `obs = (yield action)` and `a, b = (1, 2)`."""
    text = _BRACKETED.sub(r"\1\2", ast.unparse(module))
    return re.sub(r"\n\n(?=(def|class) )", "\n\n\n", text) + "\n" if len(module.body) > 1 else text + "\n"
