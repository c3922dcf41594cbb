"""Makes one child: edits a parent, tidies the result, and tries again if that is plainly of no use."""

import ast
import builtins
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from random import Random

from funsearch.code.source import parse, text_of
from funsearch.core import FunsearchError
from funsearch.samplers.mutator._edits import Editor
from funsearch.samplers.mutator._grammar import Grammar
from funsearch.samplers.mutator._logic import count_idle_loops, read_early
from funsearch.samplers.mutator._scope import Interface, exits, infer_kinds
from funsearch.samplers.mutator._sites import Sites
from funsearch.samplers.mutator._tidy import defined, drop_dead_code, drop_unread, drop_unused, fold_constants
from funsearch.samplers.mutator._trees import (
    Filled,
    Gap,
    clone,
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
_TEST = re.compile(r"""^ *(?:if|elif|while) [^'"\n]*:$""", re.M)
_NEGATION = re.compile(r"(?:(?<= and )|(?<= or ))\((not [\w.]+(?:\([\w.]*\))?)\)(?=:| and | or )")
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
        ahead = parse(prelude)
        self._used_ahead = frozenset(names(ahead, ast.Load))
        self._known = frozenset([*dir(builtins), *(name for node in ahead.body for name in defined(node))])
        self._parent_traits = lru_cache(maxsize=256)(self._read_traits)
        self._size_limit = _NODES * blocks.size + len(walk(ast.Module(self._frame, [])))
        self._size_limit += len(walk(start := parse(seed)))
        self._signature = self._main(start).args
        # The last resort, where the seed has nothing to work on, as in `pass`.
        self._main(start).body[has_docstring(self._main(start).body) :] = [ast.Return(ast.Constant(0))]
        self._blank = _unparse(start) if text_of(start) else seed

    def breed(self, parents: Sequence[str], seed: int, cross: bool = False) -> str:
        """A child of the last (best) parent. The others give material for crossover; `cross` forces it.

        A parent that cannot be read, or has nothing to change, gives way to the one before, then to the seed.
        """
        rng = Random(seed)
        with warnings.catch_warnings(action="ignore"):  # about a parent's escape sequences, say
            readable = [source for source in parents if self._parent_traits(source)]
            for source in dict.fromkeys([*reversed(readable), self._seed, self._blank]):
                before = self._parent_traits(source)
                for _ in range(_ATTEMPTS if before else 0):
                    with suppress(RecursionError):  # an edit can deepen a tree that was only just readable
                        if before and (child := self._attempt(source, before, readable, rng, cross)):
                            return child
        raise FunsearchError(f"the mutator can make no new program from the blocks of {self._function}")

    def _attempt(
        self, source: str, before: _Traits, parents: Sequence[str], rng: Random, cross: bool
    ) -> str | None:
        module = ast.parse(source)
        if self._frame and rng.random() < _RESTART[source == self._seed, before.is_framed]:
            self._start_from_frame(module, rng)
            before = replace(before, is_generator=_is_generator(self._main(module)), is_framed=True)
        else:
            kin = [other for other in parents if other != source and self._is_kin(other, before)]
            self._edit(module, rng.choice(kin or [source]), rng, cross and bool(kin))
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
        return after.text if is_useful and after.text != source and _compiles(after.text) else None

    def _is_kin(self, source: str, traits: _Traits) -> bool:
        """Code from outside the frame means nothing inside it, and the reverse."""
        other = self._parent_traits(source)
        return other is not None and other.is_framed == traits.is_framed

    def _edit(self, module: ast.Module, donor_source: str, rng: Random, cross: bool) -> None:
        @cache
        def donor() -> Sites:
            other = ast.parse(donor_source)
            taken = {name for node in module.body for name in defined(node)}
            # The graft may call the donor's helpers. Those that it does not are dropped again.
            module.body[:0] = [n for n in other.body if defined(n) and taken.isdisjoint(defined(n))]
            return self._sites(other, rng)

        if cross and Editor(self._sites(module, rng), donor, rng).cross() and rng.random() >= _ANOTHER_EDIT:
            return
        for _ in range(_ATTEMPTS):
            sites = self._sites(module, rng)
            if Editor(sites, donor, rng).edit():
                if rng.random() >= _ANOTHER_EDIT:
                    return
            elif sites.kinds is not None:  # free code may offer nothing to change, however often it is tried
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
        function.args = clone(self._signature)  # the frame uses the seed's names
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
        kinds = infer_kinds(function, interface, rng)
        sites = Sites(offered, interface, kinds, exits(function, kinds, interface))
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

    def _read_traits(self, source: str) -> _Traits | None:
        """None for a program that cannot be walked and written back, or whose function is no plain `def`."""
        with suppress(RecursionError, SyntaxError, ValueError):
            module = ast.parse(source)
            if any(function.name == self._function for function in _functions(module)):
                self._tidy(module, is_framed=self._match_frame(self._main(module)) is not None)
                return self._traits(module)
        return None

    def _traits(self, module: ast.Module) -> _Traits:
        main = self._main(module)
        is_framed = self._match_frame(main) is not None
        # Blocks use the frame's variables, so only free code can come to read one too early.
        unbound = frozenset[str]().union(*map(read_early, [] if is_framed else _functions(module)))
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


def _pattern(run: Sequence[str]) -> re.Pattern[str]:
    """Finds these statements in a row, at one indentation, in a program's text."""
    lines = [line for text in run for line in _unparse(parse_block(text)).splitlines()]
    parts = [r"(?:\1.*\n)*" if line == "..." else rf"\1{re.escape(line)}\n" for line in lines]
    return re.compile(f"^(?=( +))(?={''.join(parts)})", re.M)


def _compiles(source: str) -> bool:
    """An edit can strand a `break` outside its loop, which only the compiler notices."""
    try:
        compile(source, "<child>", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return True


def _unparse(module: ast.Module) -> str:
    """As `ast.unparse`, but for the brackets in `x = (yield a)`, `a, b = (1, 2)` and `a or (not b)`."""
    text = _BRACKETED.sub(r"\1\2", ast.unparse(module))
    text = _TEST.sub(lambda line: _NEGATION.sub(r"\1", line[0]), text)
    return re.sub(r"\n\n(?=(def|class) )", "\n\n\n", text) + "\n" if len(module.body) > 1 else text + "\n"
