"""Parts that add to a model's prompts, around any strategy: feedback, repairs and a running summary."""

import ast
import difflib
import functools
import re
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import replace

from funsearch.code.files import changes, split_files
from funsearch.core import Ask, Candidate, CandidateFailure, Edit, Reply
from funsearch.samplers.model.replies import answer_text
from funsearch.spec.model import Spec
from funsearch.strategies.pictures import Pictures
from funsearch.strategies.protocol import Event, Strategy, Wrapper

_SUMMARY_REQUEST = (
    "After your answer, write between <summary> and </summary> at most five short lines on what has"
    " helped and what has not, for the writer of later versions."
)
_KEPT_TEXT = 1_500  # characters of an error or of an evaluator's text
_ATTEMPTS = 4  # an island's latest, of which those that did not help are listed
_LINE_CHARS = 200
_SUMMARY = re.compile(r"<summary>|^\W{0,4}summary\b[*: ]*:[* ]*", re.IGNORECASE | re.MULTILINE)
_SUMMARY_END = re.compile(r"</summary>|^```|^<{4}|\Z", re.IGNORECASE | re.MULTILINE)
_SUMMARY_CHARS = 600
_WAITING_REPAIRS = 16
_LESSONS, _LESSON_LINES = 6, 12
_RECENT = 256  # programs that are kept to show what their children changed
_SUMMARY_TRIES = 3  # samples in each period that may ask for the summary


def _noted(ask: Ask, *notes: str) -> Ask:
    return replace(ask, notes="\n\n".join(filter(None, [ask.notes, *notes])))


def _short(text: str) -> str:
    return text.strip() if len(text) <= _KEPT_TEXT else text[:_KEPT_TEXT].strip() + " ..."


class Feedback(Wrapper):
    """Tells a model what its last parent did, and which of the island's recent attempts did no better."""

    def __init__(
        self, strategy: Strategy, models: Collection[str], spec: Spec, *, lists_attempts: bool
    ) -> None:
        super().__init__(strategy)
        self._models, self._spec, self._pictures = models, spec, Pictures(spec)
        kept = _ATTEMPTS if lists_attempts else 0
        self._attempts: defaultdict[int, deque[Candidate]] = defaultdict(lambda: deque(maxlen=kept))

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        asks = self._strategy.ask(samples, pending)
        return [self._explained(ask) if ask.sampler in self._models and ask.parents else ask for ask in asks]

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.origin == "model" and candidate.island is not None:
            self._attempts[candidate.island].append(candidate)
        return self._strategy.tell(candidate)

    def _explained(self, ask: Ask) -> Ask:
        parent, shown = ask.parents[-1], {each.source for each in ask.parents}
        said = parent.feedback and f"The evaluator says:\n{_short(parent.feedback)}"
        did = "\n".join(filter(None, [parent.trace, self._pictures.worst(parent), said]))
        attempts = [each for each in self._attempts[ask.island] if each.source not in shown]
        lines = dict.fromkeys(
            _attempt(self._spec, each, parent) for each in attempts if _is_no_better(each, parent)
        )
        tried = "\n".join(["Recent attempts that did not help:", *lines]) if lines else ""
        return _noted(ask, did and f"What the last program shown did:\n{did}", tried)


def _is_no_better(attempt: Candidate, parent: Candidate) -> bool:
    if attempt.fitness is None or attempt.dropped:
        return True
    return parent.fitness is not None and attempt.fitness <= parent.fitness


def _attempt(spec: Spec, attempt: Candidate, parent: Candidate) -> str:
    """Its result; and how it differs from `parent` if that is short, or else what it says of itself."""
    error = " ".join(attempt.error.split())[:_LINE_CHARS]
    if not attempt.source:
        return f"- A reply could not be used: {error}"
    if attempt.fitness is None:
        result = f"failed ({attempt.status}): {error}"
    else:
        result = f"was {error}" if attempt.dropped else f"had fitness {attempt.fitness:.7g}"
    changed = _changes(parent, attempt)
    if len(changed) <= _LESSON_LINES:
        return "\n    ".join([f"- This change to the last program {result}", *changed])
    remarks = (each for each in _remarks(spec, attempt.source) if each not in parent.source)
    idea = next(remarks, "")[:_LINE_CHARS]
    size = f"{len(attempt.source.splitlines())} lines"
    return f"- A program of {size}{f' ({idea!r})' if idea else ''} {result}"


def _remarks(spec: Spec, source: str) -> list[str]:
    """The first line of each docstring, the evolved function's first, and then the comments."""
    tree = spec.form.tree(source)
    functions = [node for node in (tree.body if tree else []) if isinstance(node, ast.FunctionDef)]
    functions.sort(key=lambda node: node.name != spec.function)
    docstrings = [(ast.get_docstring(node) or "").partition("\n")[0] for node in functions]
    return [each for each in (*docstrings, *re.findall(r"(?m)^\s*(?:#|//) +(.+)", source)) if each]


class Repairing(Wrapper):
    """Shows a model its broken program and the error, once. A repair that fails is not repaired."""

    def __init__(self, strategy: Strategy, models: Collection[str]) -> None:
        super().__init__(strategy)
        self._models = models
        self._broken: deque[Candidate] = deque(maxlen=_WAITING_REPAIRS)

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        taken = {ask.parents[0].id for ask in pending if ask.kind == Edit.REPAIR}
        waiting = (self._repair(broken) for broken in self._broken if broken.id not in taken)
        asks = self._strategy.ask(samples, pending)
        return [next(waiting, ask) if ask.sampler in self._models else ask for ask in asks]

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.kind == Edit.REPAIR:
            for broken in [each for each in self._broken if each.id == candidate.parents[0]]:
                self._broken.remove(broken)
        elif candidate.origin == "model" and candidate.fitness is None and candidate.duplicate_of is None:
            self._broken.append(candidate)
        return self._strategy.tell(candidate)

    def _repair(self, broken: Candidate) -> Ask:
        island, error = broken.island or 0, _short(broken.error)
        if broken.source:
            notes = (
                f"The last program shown fails ({broken.status}):\n{error}\nCorrect it, and keep its idea."
            )
            return Ask(island, (broken,), Edit.REPAIR, broken.sampler, notes)
        notes = f"An earlier reply could not be used: {error}\nAvoid that, and answer in the form asked for."
        return Ask(island, (broken, self.bests()[island]), Edit.REPAIR, broken.sampler, notes)


class Summarizing(Wrapper):
    """Once a period, a model sees what recent edits did and sums it up. Later prompts carry that summary.

    The request rides on an ordinary prompt, so it takes no sample of its own.
    """

    def __init__(self, strategy: Strategy, models: Collection[str], period: int) -> None:
        super().__init__(strategy)
        self._models, self._period = models, period
        self._summary, self._written = "", 0  # and in which period
        self._recent: OrderedDict[int, Candidate] = OrderedDict()
        self._gains: deque[tuple[Candidate, Candidate]] = deque(maxlen=_LESSONS)
        self._losses: deque[tuple[Candidate, Candidate]] = deque(maxlen=_LESSONS // 2)
        self._tries = (0, 0)  # a period, and how many of a model's samples it has had

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        known = self._summary and f"Notes on the search so far:\n{self._summary}"
        asks = list(self._strategy.ask(samples, pending))
        for index, (sample, ask) in enumerate(zip(samples, asks, strict=True)):
            if ask.sampler in self._models:
                asked = any(_SUMMARY_REQUEST in each.notes for each in (*pending, *asks))
                asks[index] = _noted(
                    ask, known, *(self._request() if self._is_due(sample) and not asked else ())
                )
        return asks

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        period = candidate.sample // self._period
        if candidate.summary:
            self._summary, self._written = candidate.summary, period
        if candidate.origin == "model" and period >= self._tries[0]:
            self._tries = period, 1 + self._tries[1] * (period == self._tries[0])
        if candidate.fitness is not None and candidate.duplicate_of is None and not candidate.dropped:
            self._remember(candidate)
        return self._strategy.tell(candidate)

    def _is_due(self, sample: int) -> bool:
        period = sample // self._period
        ignored = self._tries[0] == period and self._tries[1] >= _SUMMARY_TRIES
        return period > self._written and not ignored

    def _remember(self, child: Candidate) -> None:
        parent = self._recent.get(child.parents[-1]) if child.parents else None
        if parent and parent.fitness is not None and child.fitness is not None:
            self._recent.move_to_end(parent.id)
            if child.fitness != parent.fitness:
                (self._gains if child.fitness > parent.fitness else self._losses).append((parent, child))
        self._recent[child.id] = child
        if len(self._recent) > _RECENT:
            self._recent.popitem(last=False)

    def _request(self) -> list[str]:
        return [*(_lesson(*pair) for pair in (*self._gains, *self._losses)), _SUMMARY_REQUEST]


def summary_in(ask: Ask, reply: Reply) -> tuple[str, Reply]:
    """The summary that the ask requested, if the reply has one, and the reply without it."""
    if _SUMMARY_REQUEST not in ask.notes:
        return "", reply
    try:
        text, _ = answer_text(reply)
    except CandidateFailure:
        return "", reply
    found = list(_SUMMARY.finditer(text))
    tagged = [each for each in found if each[0].startswith("<")]
    if not (start := next(reversed(tagged or found), None)):
        return "", reply
    end = _SUMMARY_END.search(text, start.end())
    assert end is not None
    if tagged and end[0].startswith("</"):
        reply = replace(reply, content=reply.content.replace(text[start.start() : end.end()], ""))
    summary = text[start.end() : end.start()].strip()[:_SUMMARY_CHARS]
    return summary.replace("\0", ""), reply


def _changes(parent: Candidate, child: Candidate) -> list[str]:
    """The lines that differ. In a program of several files, each file's come after its name."""
    if not split_files(child.source):
        return list(_changed_lines(parent.source, child.source))
    files = changes(parent.source, child.source)
    return [line for each in files for line in (f"In {each.path}:", *_changed_lines(each.old, each.new))]


@functools.lru_cache(maxsize=256)  # an attempt is listed in several prompts
def _changed_lines(old: str, new: str) -> tuple[str, ...]:
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="")
    return tuple(line[:120] for line in list(diff)[2:] if not line.startswith("@@") and line[1:].strip())


def _lesson(parent: Candidate, child: Candidate) -> str:
    lines = _changes(parent, child)
    shown = lines[:_LESSON_LINES] + (["..."] if len(lines) > _LESSON_LINES else [])
    heading = f"An earlier edit took the fitness from {parent.fitness:.6g} to {child.fitness:.6g}:"
    return "\n".join([heading, *shown])
