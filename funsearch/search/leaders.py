"""The few programs of a run that are worth scoring on further instances."""

import itertools
from collections.abc import Iterable, Iterator

from funsearch.core import Candidate
from funsearch.islands_db.runs import RunLog
from funsearch.strategies.islands import merit

LEADERS = 12


def leaders(log: RunLog) -> list[Candidate]:
    """The best program, and others that `train` can hardly tell from it. They differ beyond it.

    The fittest alone would be one family. So they take turns with each island's best, and with the shortest
    and the earliest of those that have the highest score.
    """
    scored = (each for each in log.history() if each.fitness is not None and not each.dropped)
    programs = [each for each in scored if each.round == log.round and each.duplicate_of is None]
    fittest = sorted(programs, key=merit, reverse=True)
    highest = max((each.score or 0 for each in programs), default=0)
    tied = [each for each in programs if (each.score or 0) == highest]
    orders = [
        _of_distinct_behaviour(fittest),
        sorted(tied, key=lambda each: each.length),
        sorted({each.island: each for each in reversed(fittest)}.values(), key=merit, reverse=True),
        _of_distinct_behaviour(tied),
    ]
    found: dict[int, Candidate] = {}
    for program in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*orders))):
        found[program.id] = program
        if len(found) == LEADERS:
            break
    return list(found.values())


def _of_distinct_behaviour(programs: Iterable[Candidate]) -> Iterator[Candidate]:
    seen: set[tuple[float, ...]] = set()
    for program in programs:
        if program.signature not in seen:
            seen.add(program.signature)
            yield program
