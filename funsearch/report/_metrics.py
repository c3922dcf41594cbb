"""Every number that a run's evaluator gave beside the score."""

from dataclasses import dataclass

from funsearch.islands_db import Database, views
from funsearch.report._study import Study
from funsearch.spec.model import PRIVATE

_SHOWN = 1_000


@dataclass(frozen=True)
class Metric:
    name: str
    lowest: float
    highest: float
    count: int  # of the candidates that have it
    seed: float | None
    best: float | None

    @property
    def is_private(self) -> bool:
        return self.name.startswith(PRIVATE)


def summarize(database: Database, study: Study) -> list[Metric]:
    if study.run is None or study.best is None:
        return []
    run = study.run["id"]
    seed = views.seed_program(database, run)
    return [
        Metric(**row, seed=seed["metrics"].get(row["name"]), best=study.best["metrics"].get(row["name"]))
        for row in views.metric_ranges(database, run, PRIVATE, _SHOWN)
    ]
