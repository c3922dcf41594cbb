"""The frozen values that travel between layers, and the protocols that policies and samplers meet."""

from collections.abc import Callable

from funsearch.core.errors import FunsearchError, UsageError, unknown
from funsearch.core.evaluation import CandidateFailure, Episode, Evaluation, Obstacle, Policy, Split, Status
from funsearch.core.samples import Ask, Candidate, Edit, Reply, Sampler

MAX_PROGRAM_CHARS = 100_000
KEY_VARIABLES = ("FUNSEARCH_API_KEY", "OPENAI_API_KEY")

Notify = Callable[[str], None]
"""Receives a line meant for the user: a warning, or a fact about the run."""

__all__ = [
    "KEY_VARIABLES",
    "MAX_PROGRAM_CHARS",
    "Ask",
    "Candidate",
    "CandidateFailure",
    "Edit",
    "Episode",
    "Evaluation",
    "FunsearchError",
    "Notify",
    "Obstacle",
    "Policy",
    "Reply",
    "Sampler",
    "Split",
    "Status",
    "UsageError",
    "unknown",
]
