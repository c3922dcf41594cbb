"""What passes between a strategy, a sampler and the loop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from funsearch.core.evaluation import Evaluation, Status


@dataclass(frozen=True, slots=True)
class Candidate:
    """A stored attempt, as far as a strategy may know it: training results only."""

    id: int
    sample: int  # its place in the budget, from 1; 0 for a seed
    island: int | None  # None for a seed, which enters every island
    origin: str  # "seed", "mutator", "tune", "simplify", "rescore" or "model"
    status: Status
    fitness: float | None  # what a search maximises; None unless the status is `ok`
    signature: tuple[float, ...]  # the fitness on each training instance
    source: str
    length: int = 0  # characters, whatever the layout, comments and docstrings
    parents: tuple[int, ...] = ()
    kind: str = "rewrite"
    sampler: str = ""
    duplicate_of: int | None = None
    error: str = ""
    feedback: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    tokens: int = 0
    evaluations: float = 1
    score: float | None = None  # what is reported on `train`; the fitness may be a shaped form of it
    cost: float = 0.0  # of its reply, in money
    summary: str = ""  # of what has helped so far, if its reply held one
    dropped: bool = False  # it did so poorly that it met only the first instances, and its scores are theirs
    scores: tuple[float, ...] = ()  # the reported score on each training instance
    cpu_seconds: float = 0.0
    trace: str = ""  # what it did in its worst episode, for a prompt
    round: int = 0  # how often a hardened run had added training instances when it was scored


class Edit(StrEnum):
    """How a new program is to come from its parents: the `kind` of an `Ask`."""

    REWRITE = "rewrite"
    PATCH = "edit"  # a small change; from a model, SEARCH/REPLACE blocks
    CROSSOVER = "crossover"
    RESTART = "restart"  # a new random program from the mutator
    REPAIR = "repair"  # the first parent is the broken one
    TUNE = "tune"
    SIMPLIFY = "simplify"


@dataclass(frozen=True)
class Ask:
    """A strategy's request for a new program. Replies arrive out of order, so it carries its origin."""

    island: int
    parents: tuple[Candidate, ...]  # worst first
    kind: str = "rewrite"
    sampler: str = ""  # which sampler should answer; empty for the run's first
    notes: str = ""  # extra text for a model's prompt
    evaluations: int = 0  # how many a simplification may take
    prompt: str = ""  # the whole text to send, in place of the one that the sampler would write


@dataclass(frozen=True)
class Reply:
    """What a sampler answered, before any parsing."""

    content: str
    finish_reason: str = "stop"
    reasoning: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    seconds: float = 0.0
    reasoning_tokens: int = 0  # a part of `completion_tokens`
    trials: tuple[Evaluation, ...] = ()  # evaluations that the sampler made itself, which its sample pays for


class Sampler(Protocol):
    """Turns parents into a program, in three steps so that prompt and reply can be stored between them.

    A subclass needs only `name` and `sample`. One that is an async context manager is entered for the run.
    """

    name: str  # in tables, and in the run's identity
    origin: str = "model"  # stored with its programs; ours are `mutator`, `tune` and `simplify`
    repeatable: bool = False  # the reply follows from the ask and the seed, so it need not be stored
    edits_blindly: bool = False  # its programs often loop, so they get a CPU limit near their parent's time

    def prompt(self, ask: Ask) -> str:
        """The text that a model is sent; empty for other samplers."""
        return ""

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        """Wait for one reply. Passing faults are retried inside; a lasting one raises `FunsearchError`."""

    def parse(self, ask: Ask, reply: Reply) -> str:
        """The reply's program under the spec's own function name, or `CandidateFailure` (unparsed)."""
        return reply.content
