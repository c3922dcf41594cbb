"""Reads the replies for programs that are more than one function: several of them, or marked blocks."""

import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise

from funsearch.code import syntax
from funsearch.code.regions import MARKER, Span, splice, without_markers
from funsearch.core import CandidateFailure, Reply
from funsearch.samplers.model.fences import find_passages, is_quotation
from funsearch.samplers.model.fragments import find_fragments
from funsearch.samplers.model.layout import with_outside_needs, without_demonstrations
from funsearch.samplers.model.merging import merge
from funsearch.samplers.model.prompt import fence
from funsearch.samplers.model.refusals import check_compiles, check_length, unparsed
from funsearch.samplers.model.replies import answer_text
from funsearch.spec.model import Spec

_REGISTRY = re.compile(r"^(?:@|class \w+\()(\w+)", re.MULTILINE)  # a decorator or a base class


def fenced(spec: Spec, code: str) -> str:
    return fence(code.strip("\n"), spec.form.language)


def parse_whole_reply(spec: Spec, parent: str, reply: Reply, completion: bool = False) -> str:
    """`parent` as the reply rewrites it, within its editable regions; or `CandidateFailure`.

    The reply may hold the whole program, or only its blocks, or only the definitions that change.
    """
    text, cut = answer_text(reply)
    passages = find_passages(text, parent, spec.form.language, cut=cut, opened=completion)
    failure = unparsed("the reply holds no program")
    for number, code in enumerate(_readings(spec, parent, passages)):
        try:
            return _checked(spec, parent, _applied(spec, parent, code))
        except CandidateFailure as error:
            failure = failure if number else error
    raise failure


def _readings(spec: Spec, parent: str, passages: Sequence[str]) -> list[str]:
    """What may be the answer, the likeliest first: a late and long passage, or several together."""
    if len(passages) < 2:
        return list(passages)
    spans = spec.form.blocks(parent)
    marked = [each for each in passages if MARKER.search(each)] if spans else []
    if marked:
        return list(dict.fromkeys([*marked[:-4:-1], "\n".join(marked[-len(spans) :])]))
    entries = _defined(parent) & spec.form.used_outside if spec.form.language == "python" else set()
    answers = [each for each in passages if (_defined(each, is_reply=True) - _imported(each)) & entries]
    answers = [each for each in answers if not is_quotation(each, parent)] or answers
    longest = max(map(len, answers or passages), default=0)
    likely = [each for each in reversed(answers or passages) if len(each) * 3 >= longest][:3]
    if spec.form.language != "python":
        return likely
    # An older draft is no substitute for an answer that turns out to be broken.
    return [_with_companions(each, passages, parent) for each in likely[: 1 if answers else None]]


def _defined(code: str, is_reply: bool = False) -> set[str]:
    """The names that it defines. In a reply `f_v2` counts as `f`, and an abridged definition not at all."""
    fragments = [each for each in find_fragments(code) if not (is_reply and each.abridged)]
    names = {each.name for each in fragments if each.name}
    names |= syntax.bound_names(*(node for each in fragments if not each.indent for node in each.nodes))
    return names | {re.sub(r"_?[vV]\d+$", "", name) for name in names if is_reply}


def _imported(code: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^(?:import|from) .*", code))))


def _with_companions(answer: str, passages: Sequence[str], parent: str) -> str:
    """The answer, with the passages that define what it uses, register with it, or replace other old code."""
    chosen, defined = {answer}, _defined(answer, is_reply=True)
    imported = _imported(f"{parent}\n{answer}")
    wanted = _defined(parent).union(re.findall(r"\w+", answer))
    offers = {each: _defined(each, is_reply=True) for each in reversed(passages) if each != answer}

    def fits(passage: str) -> bool:
        is_rival = offers[passage] & defined - imported - {"_"}
        registers = defined.intersection(_REGISTRY.findall(passage)) - imported
        return not is_rival and bool(offers[passage] & wanted - defined or registers)

    while companion := next(filter(fits, offers), None):
        chosen.add(companion)
        defined |= offers.pop(companion)
        wanted.update(re.findall(r"\w+", companion))
    return "\n\n".join(each for each in dict.fromkeys(passages) if each in chosen)


def _applied(spec: Spec, parent: str, code: str) -> str:
    spans, is_python = spec.form.blocks(parent), spec.form.language == "python"
    if spans and len(MARKER.findall(code)) > (len(spans) == 1):  # of one pair, a reply may forget half
        edited = spec.form.confine(parent, code)
        contents = _aligned(spec, parent, spans, [edited[a:b] for a, b in spec.form.blocks(edited)])
    else:
        code = without_markers(code)
        contents = _between_fixed_lines(parent, spans, code) if spans else []
    if not contents:
        if is_python and (merged := merge(spec, parent, code)) is not None:
            return merged
        if not spans:
            return code.strip("\n") + "\n"
        if len(spans) > 1:
            raise unparsed(
                f"the reply has no markers, so it is unclear what goes into the {len(spans)} blocks"
            )
        is_body = is_python and re.search(r"(?m)^def ", code) and _margin(parent[slice(*spans[0])])
        contents = _aligned(spec, parent, spans, [_body_for(parent, spans[0], code) if is_body else code])
    child = splice(parent, spans, contents)
    return with_outside_needs(spec, child, code) if is_python else child


def _margin(code: str) -> str:
    first = re.search(r"(?m)^([ \t]*)[^\s#]", code)
    return first[1] if first else ""


def _aligned(spec: Spec, parent: str, spans: Sequence[Span], contents: Sequence[str]) -> list[str]:
    """A block that is sent on its own often comes without its indentation."""
    margins = [_margin(parent[start:end]) if spec.form.language == "python" else "" for start, end in spans]
    return [
        textwrap.indent(content, margin) if margin and not _margin(content) else content
        for content, margin in zip(contents, margins, strict=True)
    ]


def _between_fixed_lines(parent: str, spans: Sequence[Span], code: str) -> list[str]:
    """The blocks of a whole program that has lost its markers, if its fixed lines are all there."""
    edges = [0, *(edge for span in spans for edge in span), len(parent)]
    fixed = [_significant(without_markers(parent[a:b])) for a, b in zip(edges[::2], edges[1::2], strict=True)]
    lines, rows = code.splitlines(keepends=True), _significant(code)
    texts, places, position = list(rows.values()), list(rows), 0
    found: list[tuple[int, int]] = []
    for number, part in enumerate(fixed):
        wanted, is_last = list(part.values()), number == len(spans)
        starts = (
            n
            for n in range(position, len(texts))
            if texts[n] == wanted[0] and texts[n : n + len(wanted)] == wanted
        )
        if not wanted and (is_last or not number) and any(fixed):
            found.append((len(lines), len(lines)) if is_last else (0, 0))
        elif wanted and (start := (max if is_last else min)(starts, default=None)) is not None:
            position = start + len(wanted)
            found.append((places[start], places[position - 1] + 1))
        else:
            return []
    return ["".join(lines[before[1] : after[0]]) for before, after in pairwise(found)]


def _significant(code: str) -> dict[int, str]:
    lines = enumerate(map(str.strip, code.splitlines()))
    return {number: line for number, line in lines if line and not line.startswith(("#", "//"))}


def _body_for(parent: str, span: Span, code: str) -> str:
    """A reply may repeat the function around a block. The block is then what its fixed lines enclose."""
    around = [found for found in re.finditer(r"(?m)^def (\w+)", parent) if found.start() < span[0]][-1:]
    if not around or not re.search(rf"(?m)^def {around[0][1]}\b", code):
        return code
    start, following = around[0].start(), re.search(r"(?m)^[^\s#)]", parent[span[1] :])
    function = parent[start : span[1] + following.start() if following else len(parent)]
    if contents := _between_fixed_lines(function, [(span[0] - start, span[1] - start)], code):
        return contents[0]
    raise unparsed(f"the reply has no markers, and changes `{around[0][1]}` outside its block")


def _checked(spec: Spec, parent: str, source: str) -> str:
    check_length(source)
    if spec.form.language == "python":
        source = without_demonstrations(spec, parent, source)
        check_compiles(source)
    return source
