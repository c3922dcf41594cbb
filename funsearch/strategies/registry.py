"""Adds to a strategy the parts that its settings ask for."""

from collections.abc import Callable, Sequence
from typing import Any

from funsearch.spec.model import Spec
from funsearch.strategies.adaptive import Adaptive, AdaptiveSettings
from funsearch.strategies.best_of_n import BestOfN
from funsearch.strategies.feedback import Feedback, Repairing, Summarizing
from funsearch.strategies.islands import Islands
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
        strategy = Feedback(
            strategy, readers, context.spec, lists_attempts=not getattr(settings, "is_control", False)
        )
    if settings.summary_every and context.chat:
        strategy = Summarizing(strategy, readers, settings.summary_every)
    return Repairing(strategy, readers) if settings.repair else strategy


def build_strategy(
    spec: Spec, settings: Any, models: Sequence[str], chat: bool, tunable: Callable[[str], bool]
) -> Strategy:
    context = Context(spec, models, chat, tunable)
    if settings.strategy == "adaptive":
        own = AdaptiveSettings(
            **{name: value for name, value in vars(settings).items() if hasattr(AdaptiveSettings, name)}
        )
        return with_parts(Adaptive(own, context), settings, context)
    return with_parts(Islands(settings) if settings.strategy == "funsearch" else BestOfN(), settings, context)
