"""Building blocks that a spec offers to the mutator."""

import ast
import inspect
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_BLOCK_CHARS = 2_000


@dataclass(frozen=True)
class Blocks:
    """Primitives that the mutator may put into a program. A model's prompt never shows them.

    Each is Python text and may have holes, which the mutator fills and later changes: `CONDITION`,
    `VALUE` and `NUMBER(low, high)`, an integer if both bounds are. The mutator adds `if`, `else`,
    `not`, `and` and `or`. A block that is listed twice is drawn twice as often.
    """

    statements: Sequence[str] = ()
    conditions: Sequence[str] = ()
    values: Sequence[str] = ()
    frame: str = ""  # a fixed function body, with `...` wherever statements may go
    avoid: Sequence[Sequence[str]] = ()  # runs of statements not worth trying, such as a turn and its undoing
    loops: float = 0.0  # how often a new control statement is a `while`, and not an `if`
    arithmetic: bool = True  # whether it may add, subtract, multiply and compare values
    size: int = 60  # about how many blocks a program may gain over the seed and the frame
    helpers: Sequence[Any] = ()  # self-contained classes and functions that the blocks call

    def __post_init__(self) -> None:
        for field in ("statements", "conditions", "values"):
            texts = getattr(self, field)
            if not isinstance(texts, list | tuple):
                raise ValueError(f"Blocks: {field} must be a list of strings, not {texts!r}")
            for text in texts:
                _check_block(text, field)
            if texts and all(_holes(text) for text in texts) and field == "values":
                raise ValueError("Blocks: at least one of the values must be free of VALUE and CONDITION")
        for run in self.avoid:
            if (
                isinstance(run, str)
                or not run
                or any(text not in (*self.statements, "...") or _has_holes(text) for text in run)
            ):
                raise ValueError(f"Blocks: {run!r} in avoid must be a list of statements that have no holes")
        if not (isinstance(self.loops, int | float) and 0 <= self.loops <= 1):
            raise ValueError(f"Blocks: loops must be a share from 0 to 1, not {self.loops!r}")
        if not (isinstance(self.size, int) and 1 <= self.size <= 1000):
            raise ValueError(f"Blocks: size must be a whole number from 1 to 1000, not {self.size!r}")
        if self.frame:
            _check_frame(self.frame)
            self._check_holes_can_be_filled()
        for helper in self.helpers:
            if not (inspect.isclass(helper) or inspect.isfunction(helper)) or helper.__name__ == "<lambda>":
                raise ValueError(f"Blocks: a helper must be a class or a named function, not {helper!r}")
            try:
                inspect.getsource(helper)
            except (OSError, TypeError):
                raise ValueError(f"Blocks: the source of the helper {helper!r} cannot be read") from None

    def _check_holes_can_be_filled(self) -> None:
        """Inside a frame, the blocks are all that the mutator has."""
        texts = (self.frame, *self.statements, *self.conditions)
        holes = {hole for text in texts for hole in _holes(text)}
        if not self.statements and any(is_gap(node) for node in ast.walk(parse_block(self.frame))):
            raise ValueError("Blocks: a frame with `...` needs statements to put there")
        if "VALUE" in holes and not self.values:
            raise ValueError("Blocks: a block has the hole VALUE, but there are no values")
        closed = any("CONDITION" not in _holes(text) for text in self.conditions)
        if "CONDITION" in holes and not (closed or (self.values and self.arithmetic)):
            raise ValueError("Blocks: a block has the hole CONDITION, but no condition or value can fill it")

    @property
    def library(self) -> str:
        """The helpers' source and their imports, which the sandbox and exports put ahead of a program."""
        imports = dict.fromkeys(line for helper in self.helpers for line in _imports(helper))
        sources = [textwrap.dedent(inspect.getsource(helper)) for helper in self.helpers]
        return "\n\n".join(filter(None, ["".join(imports), *sources]))


def parse_block(text: str) -> ast.Module:
    return ast.parse(textwrap.dedent(text).strip())


def is_gap(node: ast.AST) -> bool:
    """Whether this is a frame's `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and node.value.value is ...


def number_range(node: ast.AST) -> tuple[float, float] | None:
    """The bounds of a `NUMBER(low, high)` hole; None for any other node."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "NUMBER"):
        return None
    low, high = (ast.literal_eval(bound) for bound in node.args)
    return low, high


def _holes(text: str) -> set[str]:
    names = {node.id for node in ast.walk(parse_block(text)) if isinstance(node, ast.Name)}
    return names & {"CONDITION", "VALUE"}


def _has_holes(text: str) -> bool:
    return bool(_holes(text)) or any(map(number_range, ast.walk(parse_block(text))))


def _parse(text: object, field: str) -> ast.Module:
    if not isinstance(text, str) or len(text) > MAX_BLOCK_CHARS:
        raise ValueError(f"Blocks: {field} takes text of at most {MAX_BLOCK_CHARS} characters")
    try:
        tree = parse_block(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"Blocks: {text!r} in {field} is not Python: {error}") from None
    mentions = sum(isinstance(node, ast.Name) and node.id == "NUMBER" for node in ast.walk(tree))
    if mentions != sum(_is_valid_range(node) for node in ast.walk(tree)):
        raise ValueError(f"Blocks: in {text!r}, NUMBER needs two literal bounds, the lower first")
    return tree


def _is_valid_range(node: ast.AST) -> bool:
    try:
        bounds = number_range(node)
        return bounds is not None and math.isfinite(bounds[1] - bounds[0]) and bounds[0] < bounds[1]
    except (ValueError, TypeError, OverflowError):
        return False


def _check_block(text: object, field: str) -> None:
    body = _parse(text, field).body
    if len(body) != 1:
        raise ValueError(f"Blocks: {text!r} in {field} must be one statement or expression")
    if field != "statements" and not isinstance(body[0], ast.Expr):
        raise ValueError(f"Blocks: {text!r} in {field} must be an expression")


def _check_frame(text: str) -> None:
    tree = _parse(text, "frame")
    lists = [
        value for node in ast.walk(tree) for _, value in ast.iter_fields(node) if isinstance(value, list)
    ]
    gaps = [sum(is_gap(item) for item in items) for items in lists]
    if max(gaps) > 1:
        raise ValueError("Blocks: a frame may have only one `...` in each block of statements")
    if not (any(gaps) or _has_holes(text)):
        raise ValueError("Blocks: the frame has no `...` and no hole, so nothing in it could change")


def _imports(helper: Any) -> list[str]:
    """The top-level imports of the helper's file that it uses."""
    source = ast.parse(textwrap.dedent(inspect.getsource(helper)))
    used = {node.id for node in ast.walk(source) if isinstance(node, ast.Name)}
    lines = []
    for node in ast.parse(Path(inspect.getfile(helper)).read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [name for name in node.names if (name.asname or name.name.split(".")[0]) in used]
            if node.names:
                lines.append(ast.unparse(node) + "\n")
    return lines
