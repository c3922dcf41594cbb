"""Adds to a strategy the parts that its settings ask for."""

from funsearch.strategies.feedback import Feedback, Repairing, Summarizing
from funsearch.strategies.protocol import Context, Strategy
from funsearch.strategies.settings import Settings
from funsearch.strategies.tuning import Tuning


def with_parts(strategy: Strategy, settings: Settings, context: Context) -> Strategy:
    """The strategy inside its wrappers: tuning, and for a model feedback, summaries and repairs."""
    if settings.tune_every:
        strategy = Tuning(strategy, settings.tune_every, context.tunable)
    if not context.models:
        return strategy
    readers = {"", *context.models}  # an ask that names no sampler goes to the first model
    if settings.feedback:
        strategy = Feedback(strategy, readers, context.spec, lists_attempts=not settings.is_control)
    if settings.summary_every and context.chat:
        strategy = Summarizing(strategy, readers, settings.summary_every)
    return Repairing(strategy, readers) if settings.repair else strategy
