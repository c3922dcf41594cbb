"""`--option rules=` of the five Karel specs: the set-ups behind the rows of the paper's Table 2."""

from dataclasses import dataclass
from typing import Any

from funsearch.core import Split, UsageError, unknown
from funsearch.spec.decorators import option

_MEANINGS = {
    "default": "",
    "authors": "",
    "leaps": " These are LEAPS's rules, which override the above: MOVE at a wall turns Karel round, finishing"
    " the task does not end an episode, and only the state in which the program returns is scored.",
}
_GENERATIONS = 1000  # the most that LEAPS's search runs for
_LEAPS = {"search": "original", "halting": True, "corpus": 35_000, "epochs": 14}


@dataclass(frozen=True)
class KarelRules:
    """The rules that a spec is loaded under. Under the default ones, no method here changes anything."""

    name: str

    @classmethod
    def from_option(cls) -> "KarelRules":
        """Call it while the spec loads. Raises `UsageError` for unknown rules."""
        name = option("rules", "default")
        if name not in _MEANINGS:
            raise UsageError(unknown("rules", name, _MEANINGS))
        return cls(name)

    @property
    def meaning(self) -> str:
        """What a model must be told, after the spec's own `meaning`."""
        return _MEANINGS[self.name]

    def testing(self, split: Split) -> Split:
        """Any split but `train`."""
        return split.but(ruleset="leaps") if self.name == "leaps" else split

    def training(self, split: Split, episodes: int) -> Split:
        """`train`: the paper's starts, or as many of LEAPS's. The authors have a variant of Maze only."""
        if self.name == "leaps":
            return self.testing(split).but(episodes=episodes)
        split = split.but(episodes=episodes, starts="paper")
        is_variant = self.name == "authors" and split.env == "funsearch/Maze-v0"
        return split.but(ruleset="authors") if is_variant else split

    def methods(self, population: int, **search: float) -> dict[str, dict[str, Any]]:
        """The spec's `methods=`, given LEAPS's settings of the cross-entropy method for the task."""
        if self.name != "leaps":
            return {}
        steps = _GENERATIONS * (population + 1)  # each also plays its centre
        return {"leaps": {**_LEAPS, "population": population, **search, "steps": steps}}
