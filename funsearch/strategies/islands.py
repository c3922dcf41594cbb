"""FunSearch's island model (Romera-Paredes et al., 2024). Pure and seeded: it counts samples, not seconds."""

import math
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from funsearch.core import Ask, Candidate
from funsearch.strategies.protocol import Event
from funsearch.strategies.settings import Settings, Size
from funsearch.util.settings import Positive, PositiveInt


@dataclass(frozen=True, kw_only=True)
class IslandSettings(Settings):
    islands: Size = 10
    functions_per_prompt: Size = 2
    cluster_temperature: Positive = 0.1  # of the choice among an island's clusters
    temperature_period: PositiveInt = 30_000  # programs on an island, over which the temperature falls to 0
    length_temperature: Positive = 1.0  # of the choice within a cluster; lower favours short programs more
    reset_period: PositiveInt = 400  # samples between resets of the worse half of the islands


def merit(program: Candidate) -> tuple[float, int, int]:
    """The order of programs: by fitness, then the shorter, then the earlier."""
    assert program.fitness is not None
    return program.fitness, -program.length, -program.id


def cluster_logits(scores: Sequence[float], temperature: float) -> np.ndarray:
    """Distance below the best, in units of the median's distance.

    No shift or scaling of the scores changes this, and a few disastrous ones do not flatten it.
    """
    halves = np.asarray(scores) / 2  # so that no difference overflows
    gaps = halves.max() - halves
    unit = np.partition(gaps, len(gaps) // 2)[len(gaps) // 2] or gaps.max() or 1.0
    with np.errstate(over="ignore"):
        return np.asarray(np.maximum(-gaps / unit / temperature, -1e9))


class Cluster:
    """Programs with the same score on every training instance."""

    def __init__(self) -> None:
        self.size = 0
        self._by_length: dict[int, list[Candidate]] = {}  # so that a draw costs no more as the cluster grows

    def add(self, program: Candidate) -> None:
        self._by_length.setdefault(program.length, []).append(program)
        self.size += 1

    def draw(self, rng: Random, temperature: float, taken: Sequence[Candidate]) -> Candidate:
        """A program that is not taken, by a softmax that favours short ones."""
        counts = {length: len(programs) for length, programs in self._by_length.items()}
        for other in taken:
            if other.signature == next(iter(self._by_length.values()))[0].signature:
                counts[other.length] -= 1
        lengths = [length for length, count in counts.items() if count]
        shortest, unit = min(lengths), (max(counts) + 1e-6) * temperature
        weights = [counts[length] * math.exp((shortest - length) / unit) for length in lengths]
        programs = self._by_length[rng.choices(lengths, weights)[0]]
        while True:
            program = rng.choice(programs)
            if all(program is not other for other in taken):
                return program


class Island:
    def __init__(self, founder: Candidate) -> None:
        self.best, self.registered = founder, 0
        self.clusters: list[Cluster] = []
        self._scores = array("d")
        self._by_signature: dict[bytes, Cluster] = {}
        self._members: set[int] = set()
        self.register(founder)

    def register(self, program: Candidate) -> None:
        assert program.fitness is not None
        self.registered += 1
        if (original := program.duplicate_of or program.id) in self._members:
            return
        self._members.add(original)
        signature = array("d", [score + 0.0 for score in program.signature]).tobytes()  # -0.0 is 0.0
        if signature not in self._by_signature:
            self.clusters.append(self._by_signature.setdefault(signature, Cluster()))
            self._scores.append(program.fitness)
        self._by_signature[signature].add(program)
        self.best = max(self.best, program, key=merit)

    def temperature(self, settings: IslandSettings) -> float:
        period = settings.temperature_period
        return settings.cluster_temperature * (1 - self.registered % period / period)

    def parents(self, rng: Random, settings: IslandSettings) -> tuple[Candidate, ...]:
        """Different programs, worst first, from different clusters as far as there are any."""
        logits = cluster_logits(self._scores, self.temperature(settings))
        wanted = min(settings.functions_per_prompt, len(self._members))
        clusters: list[Cluster] = []
        for _ in range(min(wanted, len(self.clusters))):
            weights = np.exp(logits - logits.max()).cumsum()
            chosen = int(weights.searchsorted(rng.random() * weights[-1], side="right"))
            clusters.append(self.clusters[chosen])
            logits[chosen] = -np.inf
        clusters += [each for each in clusters for _ in range(min(each.size, wanted) - 1)]
        taken: list[Candidate] = []
        for cluster in clusters[:wanted]:
            taken.append(cluster.draw(rng, settings.length_temperature, taken))
        return tuple(sorted(taken, key=lambda program: merit(program)[0]))


class Islands:
    """The `funsearch` strategy."""

    Settings = IslandSettings

    def __init__(self, settings: IslandSettings) -> None:
        self.settings = settings
        self.islands: list[Island] = []
        self._samples = 0

    def ask(self, samples: range, pending: Collection[Ask] = ()) -> Sequence[Ask]:
        rng = Random(f"ask {self.settings.seed} {samples.start}")
        island = rng.randrange(len(self.islands))
        return [Ask(island, self.islands[island].parents(rng, self.settings))] * len(samples)

    def tell(self, candidate: Candidate) -> Sequence[Event]:
        if candidate.island is None:
            self._add_seed(candidate)
            return []
        if candidate.fitness is not None and not candidate.dropped:
            self.islands[candidate.island].register(candidate)
        self._samples += 1
        return self._reset() if self._samples % self.settings.reset_period == 0 else []

    def bests(self) -> Sequence[Candidate]:
        return [island.best for island in self.islands]

    def _add_seed(self, seed: Candidate) -> None:
        for island in self.islands:
            island.register(seed)
        self.islands = self.islands or [Island(seed) for _ in range(self.settings.islands)]

    def _reset(self) -> Sequence[Event]:
        """Empty the worse half of the islands, and found each anew on a survivor's best program."""
        rng = Random(f"reset {self.settings.seed} {self._samples}")
        ranked = sorted(range(len(self.islands)), key=lambda i: (self.islands[i].best.fitness, rng.random()))
        worse, survivors = ranked[: len(ranked) // 2], ranked[len(ranked) // 2 :]
        events = []
        for island in sorted(worse):
            source = rng.choice(survivors)
            founder = self.islands[source].best
            self.islands[island] = Island(founder)
            message = f"island {island} starts again from candidate {founder.id} of island {source}"
            events.append(Event("reset", message, {"island": island, "from": source, "founder": founder.id}))
        return events
