"""How a run takes in the hints and programs that `funsearch steer` has stored for it."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from funsearch.core import Ask, Candidate, Evaluation
from funsearch.islands_db import steering
from funsearch.islands_db.runs import GIVEN_PREFIX, RunLog
from funsearch.search.evaluator import Evaluator
from funsearch.search.seeds import Seed


@dataclass(frozen=True)
class Addition:
    """A row of `steering` that is ready to take effect: a hint, or a program with its result."""

    id: int
    hint: str = ""
    program: tuple[Seed, Evaluation] | None = None
    after: int = 0  # how many samples must be stored first


class Steering:
    def __init__(
        self, log: RunLog, evaluator: Evaluator, readers: Collection[str], moments: Sequence[int] = ()
    ) -> None:
        """`readers` are the values of `Ask.sampler` that lead to a model.

        A replay gives as `moments` the sample at which each pending addition is to take effect.
        """
        self._log, self._evaluator, self._readers = log, evaluator, readers
        rows = steering.events(log.database, log.run)
        done = [row for row in rows if row["sample"] is not None]
        self._hints: list[str] = [row["text"] for row in done if row["kind"] == steering.HINT]
        self._seen = {row["id"] for row in done}
        self._moments = iter(moments)
        self._ready: deque[Addition] = deque()

    async def collect(self) -> None:
        """Read what the user has added, and evaluate the programs."""
        for row in steering.pending(self._log.database, self._log.run):
            if row["id"] in self._seen:
                continue
            after = next(self._moments, 0)
            if row["kind"] == steering.HINT:
                self._ready.append(Addition(row["id"], hint=row["text"], after=after))
            else:
                seed = Seed(row["text"], GIVEN_PREFIX + row["label"])
                result = await self._evaluator.evaluate_seed(seed.source)
                self._ready.append(Addition(row["id"], program=(seed, result), after=after))
            self._seen.add(row["id"])

    async def rescore(self) -> None:
        """The training instances have changed, so the programs that wait need new results."""
        for place in range(len(self._ready)):
            if program := self._ready[place].program:
                result = await self._evaluator.evaluate_seed(program[0].source)
                self._ready[place] = replace(self._ready[place], program=(program[0], result))

    def due(self, samples: int) -> Iterator[Addition]:
        while self._ready and self._ready[0].after <= samples:
            yield self._ready.popleft()

    def applied(self, addition: Addition, samples: int, candidate: Candidate | None) -> str:
        """Record that it has taken effect, and say so in words."""
        steering.applied(self._log.database, addition.id, samples, candidate.id if candidate else None)
        if candidate is None:
            self._hints.append(addition.hint)
            return f"Steered after {samples:,} samples: prompts now carry the hint {addition.hint!r}."
        outcome = f"has the fitness {candidate.fitness}"
        if candidate.fitness is None:
            outcome = f"fails ({candidate.status}): {candidate.error}"
        label = candidate.sampler.removeprefix(GIVEN_PREFIX)
        return f"Steered after {samples:,} samples: {label} is candidate {candidate.id}, and {outcome}."

    def hinted(self, ask: Ask) -> Ask:
        """The ask with those hints that its notes lack."""
        if not self._hints or ask.sampler not in self._readers:
            return ask
        lines = [line for hint in self._hints if (line := f"A hint from the user: {hint}") not in ask.notes]
        notes, prompt = ("\n\n".join(filter(None, [text, *lines])) for text in (ask.notes, ask.prompt))
        return replace(ask, notes=notes, prompt=prompt if ask.prompt else "")
