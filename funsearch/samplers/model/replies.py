"""Turns a model's reply into a program, or says why it holds none."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from funsearch.code import syntax
from funsearch.code.regions import without_markers
from funsearch.core import MAX_PROGRAM_CHARS, Reply
from funsearch.samplers.model.assembly import assemble, version_of
from funsearch.samplers.model.fences import is_quotation, with_plain_fences
from funsearch.samplers.model.fragments import Fragment, find_fragments
from funsearch.samplers.model.refusals import check_compiles, check_length, unparsed

MAX_REPLY_CHARS = 1_000_000  # with its thinking
MAX_ANSWER_CHARS = 2 * MAX_PROGRAM_CHARS  # without
MAX_ANSWER_LINES = 5_000

_UNFINISHED = frozenset({"length", "max_tokens", "model_length", "content_filter", "abort", "error"})
_THINK = r"(?:think|thinking|thought|thoughts|reasoning|reflection|analysis|scratchpad|seed:think)"
_THINKING_STARTS = re.compile(
    rf"^[ \t]*(?:<{_THINK}>|\[THINK\]|\u25c1think\u25b7|<\|begin_of_thought\|>)|<\|channel\|>analysis",
    re.IGNORECASE | re.MULTILINE,
)
_THINKING_ENDS = re.compile(
    rf"</{_THINK}>|\[/THINK\]|\u25c1/think\u25b7|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_SPECIAL = (
    r"<[|\uff5c][^\s<>|\uff5c]{1,40}[|\uff5c]>|</?s>|<(?:bos|eos|EOT|(?:start|end)_of_turn)>|\[/?INST\]"
)
_SPECIAL_TOKEN = re.compile(_SPECIAL)
_TURN_OPENING = re.compile(rf"(?:\s*(?:{_SPECIAL})(?:(?:assistant|model)\b)?)+")


def parse_reply(
    reply: Reply,
    function: str,
    seed: str,
    parents: Sequence[str],
    completion: bool = False,
    prelude: str = "",
) -> str:
    """The program in a reply to a prompt that showed `parents`, worst first, or `CandidateFailure`.

    Imports and helpers that the reply takes for granted from those parents are copied in. `prelude`
    is the spec's code that runs ahead of the program.
    """
    text, cut = answer_text(reply)
    text = without_markers(with_plain_fences(text))
    best = parents[-1] if parents else seed
    requested = f"{function}_v{len(parents)}"
    header = re.sub(r"def\s+\w+", f"def {requested}", syntax.header(best, function), count=1)
    fragments = find_fragments(text)
    if completion:
        fragments = _continued(fragments, text, header, function, syntax.body_indent(best, function))
    own = _without_quotations(fragments, best, function)
    chosen = _choose(own, function, len(parents), best, completion and cut)
    if chosen is None:
        foreign = {s.passage for s in fragments if s.prose and s.code.endswith("{")}  # braces: not Python
        anchors = [n for n, s in enumerate(fragments) if _gives_result(s) and s.passage not in foreign]
        if anchors:
            passage = fragments[anchors[-1]].passage
            fragments = _with_header(
                fragments, next(n for n in anchors if fragments[n].passage == passage), header
            )
            chosen = _choose(fragments, function, len(parents), best, False)
    if chosen is None:
        raise unparsed("the reply was cut off before any function" if cut else "the reply holds no function")
    if cut and chosen.last and not _has_returned(chosen, text):
        raise unparsed("the reply was cut off inside the function")
    if chosen.nodes and not isinstance(chosen.nodes[0], ast.FunctionDef):
        raise unparsed(f"`{chosen.name}` is not a plain function")
    return _finished(assemble(fragments, chosen, function, parents, cut, prelude), function)


def _marks(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Where the pattern occurs, unless in quotes or mid-comment: there it is only being talked about."""
    for found in pattern.finditer(text):
        before = text[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
        after = text[found.end() : found.end() + 80].partition("\n")[0]
        in_quotes = any(before.count(quote) % 2 and quote in after for quote in "\"'`")
        if not in_quotes and not ("# " in before and after.startswith(" ")):
            yield found


def answer_text(reply: Reply) -> tuple[str, bool]:
    """The text that is neither thinking nor a later turn, and whether its end is missing."""
    cut = reply.finish_reason.lower() in _UNFINISHED
    text = reply.content if cut or reply.content.strip() else reply.reasoning
    if len(text) > MAX_REPLY_CHARS:
        raise unparsed(f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = _without_thinking(text)
    opening = _TURN_OPENING.match(text)
    if opening and "<|im_end|>" not in opening[0] and "<|endoftext|>" not in opening[0]:
        text = text[opening.end() :]
    if end := next(_marks(_SPECIAL_TOKEN, text), None):
        text, cut = text[: end.start()], False
    if not text.strip():
        raise unparsed("the reply was cut off before its answer" if cut else "the reply is empty")
    if len(text) > MAX_ANSWER_CHARS or text.count("\n") > MAX_ANSWER_LINES:
        raise unparsed(
            f"the answer is longer than {MAX_ANSWER_CHARS:,} characters or {MAX_ANSWER_LINES:,} lines"
        )
    return text, cut


def _without_thinking(text: str) -> str:
    starts = [(found.start(), found.end(), True) for found in _THINKING_STARTS.finditer(text)]
    ends = [(found.start(), found.end(), False) for found in _marks(_THINKING_ENDS, text)]
    kept, position, depth = [], 0, 0
    for start, end, opens in sorted(starts + ends):
        if opens and not depth:
            kept.append(text[position:start])
        elif not opens and not depth:  # the chat template opened it, so everything so far was thinking
            kept = []
        depth = 1 if opens else 0
        position = end
    return "".join(kept) + ("" if depth else text[position:])


def _without_quotations(fragments: list[Fragment], parent: str, function: str) -> list[Fragment]:
    """A reply may quote the old function after the new one, to compare them."""
    passages = {each.passage for each in fragments if each.name == function}
    if len(passages) < 2:
        return fragments
    quoted = {
        passage
        for passage in passages
        if is_quotation("\n".join(each.code for each in fragments if each.passage == passage), parent)
    }
    return fragments if quoted == passages else [each for each in fragments if each.passage not in quoted]


def _gives_result(fragment: Fragment) -> bool:
    """Whether it returns or yields, and so can only be part of a function's body."""
    results = ast.Return | ast.Yield | ast.YieldFrom
    return any(isinstance(node, results) for node in syntax.in_scope(*fragment.nodes))


def _continued(
    fragments: list[Fragment], text: str, header: str, function: str, indent: str
) -> list[Fragment]:
    """Join a raw completion to the header that ended its prompt, unless it starts afresh."""
    if not fragments or fragments[0].passage or version_of(fragments[0].name, function) is not None:
        return fragments
    first = fragments[0]
    if not first.indent and not first.name and not first.prose and not first.nodes:
        restored = find_fragments(indent + text)  # some servers strip a reply's leading spaces
        fragments, first = (restored, restored[0]) if restored[0].nodes else (fragments, first)
    if first.indent > 1 or (first.indent and first.nodes):
        return _with_header(fragments, 0, header)
    for position, fragment in enumerate(fragments):
        if fragment.passage or fragment.prose or version_of(fragment.name, function) is not None:
            break
        if _gives_result(fragment):
            return _with_header(fragments, position, header)
    return fragments


def _with_header(fragments: list[Fragment], anchor: int, header: str) -> list[Fragment]:
    """Make one function of the run of fragments around `anchor`."""
    level, passage = fragments[anchor].indent, fragments[anchor].passage

    def belongs(fragment: Fragment) -> bool:
        if fragment.passage != passage or fragment.indent < level:
            return False
        words = not fragment.nodes and fragment.code[0].isupper()
        return level > 0 or not (fragment.prose or words)

    start, end = anchor, anchor + 1
    while start and belongs(fragments[start - 1]):
        start -= 1
    while end < len(fragments) and belongs(fragments[end]):
        end += 1
    margin = "" if level else "    "
    lines = [margin + line if line else "" for s in fragments[start:end] for line in (*s.lead, *s.lines)]
    if (
        start == 1
        and level
        and fragments[0].passage == passage
        and fragments[0].nodes
        and not fragments[0].name
    ):
        start = 0  # its leading spaces were stripped
        lines = [
            " " * level + line.removeprefix(" " * fragments[0].indent) for line in fragments[0].lines
        ] + lines
    body = "\n".join(lines).strip("\n")
    joined = replace(
        fragments[end - 1], lead=(), lines=tuple(f"{header}\n{body}".split("\n")), indent=0, prose=False
    )
    return [*fragments[:start], joined, *fragments[end:]]


def _is_stub(fragment: Fragment) -> bool:
    """A header that is only quoted: its body, if any, is a docstring or `pass`, or is abridged."""
    if not fragment.nodes:
        return len(fragment.lines) == 1 and not fragment.last and fragment.code.rstrip().endswith((":", ")"))
    if fragment.abridged:
        return True
    node = fragment.nodes[0]
    return isinstance(node, ast.FunctionDef) and all(
        isinstance(inner, ast.Pass) or (isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Constant))
        for inner in node.body
    )


def _choose(
    fragments: Sequence[Fragment], function: str, version: int, best: str, ran_on: bool
) -> Fragment | None:
    """The last of the requested name; else of a new version; else of a like name; else of an old version."""
    parameters = [argument.arg for argument in syntax.find_function(best, function).args.args]

    def rank(fragment: Fragment) -> int:
        number = version_of(fragment.name, function)
        if number is not None:
            return 4 if number == version else 1 if 0 <= number < version else 3
        node = fragment.nodes[0] if fragment.nodes else None
        alike = isinstance(node, ast.FunctionDef) and [a.arg for a in node.args.args] == parameters
        return 2 if alike else 0

    named = [fragment for fragment in fragments if function in fragment.name and rank(fragment)]
    if ran_on and len(named) > 1 and named[-1].last:  # a raw completion goes on until it is cut
        named.pop()
    written = [fragment for fragment in named if fragment.last or not _is_stub(fragment)]
    chosen = max(reversed(written), key=rank, default=None)
    if chosen is not None and rank(chosen) == 1 and any(rank(fragment) > 1 for fragment in named):
        return None  # it only repeats the prompt
    if chosen is not None and _is_stub(chosen):
        return max((s for s in reversed(written) if s is not chosen and rank(s) > 1), key=rank, default=None)
    return chosen


def _has_returned(fragment: Fragment, text: str) -> bool:
    """Whether its last line is a whole `return` at the function's own level, after which nothing runs."""
    node = fragment.nodes[0] if fragment.nodes else None
    return (
        isinstance(node, ast.FunctionDef)
        and isinstance(node.body[-1], ast.Return)
        and text.rstrip(" \t").endswith("\n")
    )


def _finished(source: str, function: str) -> str:
    check_length(source)
    docstring = ast.get_docstring(syntax.find_function(source, function)) or ""
    boilerplate = re.match(
        rf"(?i)(?:an? )?improved version of `*{re.escape(function)}\w*`*[.:,]?\s*", docstring
    )
    if boilerplate:
        rest = docstring[boilerplate.end() :]
        source = syntax.with_docstring(source, function, rest[:1].upper() + rest[1:])
    check_compiles(source)
    return source
