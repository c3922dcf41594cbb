"""All that a strategy, sampler or sandbox of your own needs to import. docs/extending.md has examples."""

from funsearch.core import Ask, Candidate, CandidateFailure, Edit, Evaluation, Reply, Sampler, Status
from funsearch.sandbox.jobs import Job, Runner
from funsearch.sandbox.pool import Sandbox
from funsearch.strategies.protocol import Context, Event, Strategy
from funsearch.strategies.settings import Settings

__all__ = [
    "Ask",
    "Candidate",
    "CandidateFailure",
    "Context",
    "Edit",
    "Evaluation",
    "Event",
    "Job",
    "Reply",
    "Runner",
    "Sampler",
    "Sandbox",
    "Settings",
    "Status",
    "Strategy",
]
