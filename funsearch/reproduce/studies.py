"""The studies that `funsearch reproduce` runs, with the paper's figures where it has them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

EVOLVE = "evolve"


@dataclass(frozen=True)
class Experiment:
    """One method on one spec. Seeds count from 0."""

    spec: str
    method: str  # one of `funsearch train`, or EVOLVE
    seeds: int
    budget: int | None  # steps, programs, rounds or samples for each seed; None for the spec's own
    quick_budget: int
    paper: Mapping[str, float] = field(default_factory=dict)  # by split
    settings: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)  # the spec's
    quick_settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in {**self.options, **self.settings}.items())
        return f"{self.method} on {self.spec}" + f" ({changes})" * bool(changes)


def _programs(spec: str) -> Experiment:
    return Experiment(spec, EVOLVE, 5, None, 100)


def _paper(train: float, ood: float) -> dict[str, float]:
    return {"train": train, "ood": ood}


# Table 2, as (small grid, 100x100) for ppo, ppo-conv, ppo-lstm and leaps. It quotes the last three.
_KAREL = {
    "stair_climber": ((1.00, 1.00), (1.00, 0.00), (0.13, 0.00), (1.00, 1.00)),
    "maze": ((1.00, 1.00), (1.00, 0.00), (1.00, 0.04), (1.00, 1.00)),
    "top_off": ((1.00, 1.00), (0.32, 0.01), (0.63, 0.15), (0.81, 0.21)),
    "four_corner": ((1.00, 1.00), (0.29, 0.00), (0.36, 0.37), (0.45, 0.45)),
    "harvester": ((0.59, 0.04), (0.90, 0.00), (0.32, 0.02), (0.45, 0.00)),
}

_SMALL_AUTOENCODER = {"corpus": 5000, "epochs": 4, "hidden": 96, "latent": 48}

STUDIES: dict[str, Sequence[Experiment]] = {
    "karel": [
        *(
            experiment
            for spec, (dense, conv, lstm, leaps) in _KAREL.items()
            for experiment in (
                Experiment(spec, "ppo", 30, 2_000_000, 300_000, _paper(*dense)),
                Experiment(spec, "ppo-conv", 3, 10_000, 2_000, _paper(*conv)),
                Experiment(spec, "ppo-lstm", 3, 100_000, 20_000, _paper(*lstm)),
                Experiment(spec, "hill-climb", 5, None, 5_000),
                Experiment(spec, "leaps", 5, None, 2_000, _paper(*leaps), quick_settings=_SMALL_AUTOENCODER),
                _programs(spec),
            )
        ),
        # The paper's chosen settings do not generalize on Maze here; this value from its sweep does better.
        Experiment("maze", "ppo", 8, 800_000, 300_000, settings={"entropy": 0.01}),
    ],
    "parking": [
        # Table 3 measures training success on fresh starts, as our `heldout` does.
        Experiment("parking", "dqn", 5, 2_000_000, 200_000, {"heldout": 0.86, "ood": 0.18}),
        Experiment("parking", "psm", 30, None, 2, {"heldout": 0.26, "ood": 0.16}),
        _programs("parking"),
    ],
    "memory": [
        *(
            experiment
            for spec in ("sparse_maze", "deep_maze")
            for experiment in (
                Experiment(spec, "ppo", 3, 300_000, 50_000),
                Experiment(spec, "ppo-conv", 3, 5_000, 1_000),
                Experiment(spec, "ppo-lstm", 3, 100_000, 20_000),
                _programs(spec),
            )
        ),
        Experiment("nested_tasks", "ppo", 3, 300_000, 50_000),
        Experiment("nested_tasks", "ppo-lstm", 3, 300_000, 50_000),
        _programs("nested_tasks"),
    ],
    "torcs": [
        Experiment("torcs", method, 3, budget, quick, settings=settings, options={"track": track})
        for track, samples in (("g-track-1", 600), ("aalborg", 1250))
        for method, budget, quick, settings in (
            (EVOLVE, samples, 60, {}),
            ("ddpg", None, 10_000, {"beta": 1.0}),
            ("ddpg", None, 10_000, {"beta": 0.5}),
            ("ndps", None, 1, {}),  # these two imitate the best of the networks above
            ("propel", None, 1, {}),
        )
    ],
}
