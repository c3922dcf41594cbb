"""Cuts text that mixes code, prose and Markdown into its outermost Python statements, in one pass.

Fences only separate passages. Nothing depends on their being paired, labelled or present at all.
"""

import ast
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from funsearch.code import syntax
from funsearch.code.source import shared_tree
from funsearch.samplers.model.refusals import unparsed

_MARGIN = re.compile(r"[ \t\xa0\u2000-\u200b\u202f\u3000\ufeff]*")
_FENCE = re.compile(r"```|~~~")
_MARKUP = re.compile(r"[-*+>|`<]|\d+[.)]\s")
_TWO_WORDS = re.compile(r"([^\W\d]\w*)(?:['\u2019](?:s|t|m|d|ll|re|ve))? +([^\W\d]\w*)")
_COMPOUND = re.compile(r"(?:def|class|if|for|while|with|try|async)\b|match .*:$")
_CLAUSE = re.compile(r"(?:elif|except)\b|(?:else|finally) *:")
_NEVER_IN_BRACKETS = re.compile(r"(?:def|class|import) |from [\w.]+ import ")
_DEFINED = re.compile(r"^(?:async +)?(?:def|class) +(\w+) *(?:[(:\[]|$)", re.MULTILINE)
_ASSIGNED = re.compile(r"\A(\w+(?:, *\w+)*) *(?::[^=\n]{1,80})?[-+*|]?=(?!=)")
_CHANGED = re.compile(r"^ *(\w+)(?:\[[^\n]{0,200}\] *[-+*|]?=(?!=)|\.\w+ *[(=])", re.MULTILINE)
_TOKEN = re.compile(r"""\\.?|'''|\"\"\"|['"#()\[\]{}]""")


@dataclass(frozen=True, eq=False)
class Fragment:
    """A piece of a reply: one outermost statement, which may be broken, or a line of prose."""

    lead: tuple[str, ...]  # the comments and blank lines above it
    lines: tuple[str, ...]
    indent: int
    passage: int  # how many fences came before
    prose: bool = False
    last: bool = False  # nothing after it shows that it had ended

    @cached_property
    def code(self) -> str:
        margin = " " * self.indent
        return "\n".join(line.removeprefix(margin) for line in self.lines)

    @cached_property
    def parsed(self) -> ast.Module | str:
        """The syntax tree, or why there is none."""
        if self.prose:
            return "not Python"
        try:
            tree = shared_tree(self.code)
        except SyntaxError as error:
            return f"{error.msg}: {(error.text or '').strip()[:80]}".removesuffix(": ")
        return tree if tree.body else "not Python"

    @property
    def nodes(self) -> list[ast.stmt]:
        return [] if isinstance(self.parsed, str) else self.parsed.body

    @property
    def abridged(self) -> bool:
        """Whether it is a definition with `...` in place of some of its body, as quoted in an explanation."""
        body = self.nodes[0].body if self.nodes and isinstance(self.nodes[0], syntax.Definition) else []
        return any(isinstance(n, ast.Expr) and getattr(n.value, "value", None) is ... for n in body)

    @cached_property
    def name(self) -> str:
        """The function or class that it defines, even if it does not parse."""
        found = self.code.startswith(("def", "class", "async", "@")) and _DEFINED.search(self.code)
        return found[1] if found else ""


def check_nothing_is_broken(fragments: Sequence[Fragment], needed: set[str], defined: set[str]) -> None:
    """Refuse a reply if a statement that does not parse was to set or change a `needed` name.

    Dropped like prose, it would leave the name undefined, or with a parent's value. `defined` holds the names
    that the reply's other statements bind.
    """
    with_prose = {each.passage for each in fragments if each.prose}
    for each in fragments:
        if each.prose or each.nodes or each.name:
            continue
        names = set(re.findall(r"\w+", " ".join(_ASSIGNED.findall(each.code))))
        if each.passage in with_prose:  # it may be a sentence, such as "N = 3 is best"
            names -= defined
        else:
            names.update(_CHANGED.findall(each.code))
        if names & needed:
            raise unparsed(f"the statement that sets `{min(names & needed)}` does not parse: {each.parsed}")


class Lexer:
    """Follows strings, brackets and backslashes from line to line."""

    def __init__(self) -> None:
        self.quote, self.depth, self.continued = "", 0, False

    def feed(self, line: str) -> None:
        self.continued = False
        for token in _TOKEN.findall(line):
            if token == "\\":
                self.continued = True
            elif self.quote:
                self.quote = "" if token.startswith(self.quote) else self.quote
            elif token == "#":
                break
            elif token[0] in "'\"":
                self.quote = token
            elif token[0] != "\\":
                self.depth = max(0, self.depth + (1 if token in "([{" else -1))
        if len(self.quote) == 1 and not self.continued:
            self.quote = ""


def _split_margin(line: str) -> tuple[int, str]:
    margin = line[: _MARGIN.match(line).end()]  # type: ignore[union-attr]  # it matches the empty string
    return len(re.sub("[\u200b\ufeff]", "", margin).expandtabs(4)), line[len(margin) :]


def _is_prose(text: str) -> bool:
    words = _TWO_WORDS.match(text)
    if words and not any(keyword.iskeyword(word) or word in ("match", "type") for word in words.groups()):
        return True
    return bool(_MARKUP.match(text))


def _read_statement(lines: list[str], start: int) -> list[str]:
    """The lines of the statement at `start`, with plain spaces for margins outside strings."""
    indent, first = _split_margin(lines[start])
    lexer, taken, length = Lexer(), [], 0
    compound, decorator = False, False
    for row in range(start, len(lines)):
        width, text = _split_margin(lines[row])
        filler = not lexer.quote and (not text.strip() or text.startswith("#"))
        if not (lexer.quote or filler):
            if _FENCE.match(text) or (lexer.depth and _NEVER_IN_BRACKETS.match(text)):
                break
            if not (lexer.depth or lexer.continued):
                if row == start or (decorator and width == indent):
                    compound, decorator = bool(_COMPOUND.match(text)), text.startswith("@")
                elif not compound or not (width > indent or (width == indent and _CLAUSE.match(text))):
                    break
        taken.append(lines[row] if lexer.quote else (" " * width + text if text.strip() else ""))
        lexer.feed(text)
        if not filler or (compound and text.strip() and width > indent):
            length = len(taken)
    # Quotes that open a line and never close are prose; they must not swallow the code after them.
    return taken[: 1 if lexer.quote and first.startswith(lexer.quote) else length]


def find_fragments(text: str) -> list[Fragment]:
    lines = text.split("\n")
    # An indented comment may be the start of more of the same function.
    final = max((n for n, line in enumerate(lines) if not re.match(r"\s+#|\s*$", line)), default=0)
    found: list[Fragment] = []
    lead: list[str] = []
    row = passage = 0
    while row < len(lines):
        indent, rest = _split_margin(lines[row])
        taken = [" " * indent + rest if rest.strip() else ""]
        if _FENCE.match(rest):
            lead, passage = [], passage + 1
        elif not rest.strip() or rest.startswith("#"):
            lead += taken
        else:
            prose = _is_prose(rest)
            taken = taken if prose else _read_statement(lines, row)
            found.append(
                Fragment(tuple(lead), tuple(taken), indent, passage, prose, row + len(taken) > final)
            )
            lead = []
        row += len(taken)
    return found
