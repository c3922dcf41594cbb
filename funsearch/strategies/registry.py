"""Puts a strategy together from its parts, as the settings ask."""

from collections.abc import Callable, Sequence

from funsearch.core import Edit
from funsearch.samplers.mutator import Mutator, can_mutate
from funsearch.samplers.tuner import Tuner
from funsearch.search.settings import Settings
from funsearch.spec.model import Spec
from funsearch.strategies.adaptive import Adaptive
from funsearch.strategies.bandit import Arm
from funsearch.strategies.best_of_n import BestOfN
from funsearch.strategies.feedback import Feedback, Repairing, Summarizing
from funsearch.strategies.islands import Islands
from funsearch.strategies.pictures import Pictures
from funsearch.strategies.protocol import Strategy
from funsearch.strategies.tuning import Tuning


def build_strategy(
    spec: Spec, settings: Settings, models: Sequence[str], chat: bool, tunable: Callable[[str], bool]
) -> Strategy:
    """`models` are the names of the run's models. Without `chat`, they can only continue a text."""
    strategy: Strategy
    if settings.strategy == "adaptive":
        strategy = Adaptive(settings, _arms(spec, settings, models, chat), spec.features, tunable)
    else:
        strategy = Islands(settings) if settings.strategy == "funsearch" else BestOfN()
    if settings.tune_every:
        strategy = Tuning(strategy, settings.tune_every, tunable)
    if not models:
        return strategy
    readers = {"", *models}  # an ask that names no sampler goes to the first model
    if settings.feedback:
        strategy = Feedback(strategy, readers, Pictures(spec).worst)
    if settings.summary_every and chat:
        strategy = Summarizing(strategy, readers, settings.summary_every)
    return Repairing(strategy, readers) if settings.repair else strategy


def _arms(spec: Spec, settings: Settings, models: Sequence[str], chat: bool) -> list[Arm]:
    kinds = [Edit.REWRITE, *[Edit.PATCH] * chat, Edit.CROSSOVER]
    arms = [Arm(model, kind) for kind in kinds for model in models]
    if not models:
        has_frame = bool(spec.evolve.blocks and spec.evolve.blocks.frame)
        arms = [Arm(Mutator.name, kind) for kind in (Edit.PATCH, Edit.CROSSOVER, *[Edit.RESTART] * has_frame)]
    elif settings.models_only:
        return arms
    elif can_mutate(spec):
        arms.append(Arm(Mutator.name, Edit.PATCH))
    return [*arms, Arm(Tuner.name, Edit.TUNE)]
