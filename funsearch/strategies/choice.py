"""From the user's choice of a strategy, ours or their own, to one that the loop can drive."""

import copy
import dataclasses
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from funsearch.core import Ask, Candidate, FunsearchError, UsageError
from funsearch.strategies.adaptive import Adaptive
from funsearch.strategies.best_of_n import BestOfN
from funsearch.strategies.islands import Islands, merit
from funsearch.strategies.parts import with_parts
from funsearch.strategies.protocol import Context, Event, Strategy
from funsearch.strategies.settings import Settings
from funsearch.util.plugins import construct, name_of, resolve

BUILT_IN: Mapping[str, Any] = {"funsearch": Islands, "best-of-n": BestOfN, "adaptive": Adaptive}

# A strategy's state must follow from one run's candidates. So an object serves one run, and any further run
# that it is given to gets a copy from before the first. These copies are kept by the object's id.
_unused: dict[int, Any] = {}


@dataclass(frozen=True)
class StrategyChoice:
    name: str
    settings: type[Settings]
    factory: Callable[..., Any]
    parameters: Mapping[str, Any] = field(default_factory=dict)  # an object's; they tell its runs apart

    def build(self, settings: Settings, context: Context) -> Strategy:
        """The strategy, with the parts that the settings turn on."""
        made = construct("strategy", self.factory, settings=settings, context=context)
        strategy = with_parts(_Checked(made, self.name), settings, context)
        return _FromScratch(strategy, settings.is_control)


def choose_strategy(choice: Any) -> StrategyChoice:
    """`choice` is a name, `module:attr`, a class, a function that makes a strategy, or a strategy."""
    found = resolve("strategy", choice, BUILT_IN)
    is_object = hasattr(found, "ask") and not isinstance(found, type)
    if is_object or isinstance(found, type) or not callable(found):
        _check_methods(found)
    kind = type(found) if is_object else found
    name = next((name for name, each in BUILT_IN.items() if each is kind), name_of(found))
    if BUILT_IN.get(name, kind) is not kind:
        raise UsageError(f"a strategy of your own needs another `name` than {name}")
    settings = getattr(found, "Settings", Settings)
    if not (isinstance(settings, type) and issubclass(settings, Settings)):
        raise UsageError(f"{name}.Settings must be a dataclass that extends funsearch.extend.Settings")
    if not is_object:
        return StrategyChoice(name, settings, found)
    return StrategyChoice(name, settings, lambda: _take(found), _parameters(_unused.get(id(found), found)))


def _check_methods(strategy: Any) -> None:
    if not all(callable(getattr(strategy, name, None)) for name in ("ask", "tell")):
        raise UsageError(f"a strategy needs the methods ask and tell, which {name_of(strategy)} lacks")


def _take(strategy: Any) -> Any:
    if id(strategy) in _unused:
        return copy.deepcopy(_unused[id(strategy)])
    try:
        _unused[id(strategy)] = copy.deepcopy(strategy)
        weakref.finalize(strategy, _unused.pop, id(strategy))
    except TypeError as error:
        _unused.pop(id(strategy), None)
        raise UsageError(f"{name_of(strategy)} cannot be copied ({error}): give its class instead") from None
    return strategy


def _parameters(strategy: Any) -> dict[str, Any]:
    """Its attributes that are numbers, text or settings."""
    found: dict[str, Any] = {}
    for name, value in getattr(strategy, "__dict__", {}).items():
        if isinstance(value, Settings):
            found |= dataclasses.asdict(value)
        elif isinstance(value, int | float | str):
            found[name] = value
    return found


class _Checked:
    """Holds a strategy to the protocol. It may leave out `bests`, and return nothing from `tell`."""

    def __init__(self, strategy: Any, name: str) -> None:
        _check_methods(strategy)
        self._strategy, self._name = strategy, name
        self._best: list[Candidate] = []

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        answer = self._strategy.ask(samples, pending)
        asks = list(answer) if isinstance(answer, Iterable) else []
        if len(asks) != len(samples) or not all(map(_is_sound, asks)):
            raise FunsearchError(
                f"{self._name}.ask must return a list with an Ask for each of the {len(samples)} samples,"
                " whose parents are candidates that it was told of"
            )
        return asks

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.fitness is not None and not candidate.dropped:
            self._best = [max([*self._best, candidate], key=merit)]
        return self._strategy.tell(candidate) or ()

    def bests(self) -> Sequence[Candidate]:
        return list(self._strategy.bests()) if hasattr(self._strategy, "bests") else self._best


def _is_sound(ask: Any) -> bool:
    has_parents = isinstance(ask, Ask) and isinstance(ask.parents, tuple | list)
    return has_parents and all(isinstance(parent, Candidate) for parent in ask.parents)


class _FromScratch:
    """While no seed works, as when the spec has only a signature, asks for programs that have no parent.

    The first that runs becomes the strategy's seed, except in a control, whose samples stay independent.
    """

    def __init__(self, strategy: Strategy, is_control: bool) -> None:
        self._strategy, self._is_control = strategy, is_control
        self._has_seed = False

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        return self._strategy.ask(samples, pending) if self._has_seed else [Ask(0, ())] * len(samples)

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.island is not None and self._has_seed:
            return self._strategy.tell(candidate)
        if candidate.fitness is None or (candidate.island is not None and self._is_control):
            return ()
        self._has_seed = True
        return self._strategy.tell(dataclasses.replace(candidate, island=None))

    def bests(self) -> Sequence[Candidate]:
        return self._strategy.bests() if self._has_seed else ()
