"""Every number that a run's evaluator gave beside the score."""

from dataclasses import dataclass

from funsearch.islands_db import Database, queries
from funsearch.report._study import Study
from funsearch.spec.model import PRIVATE

_SHOWN = 1_000
_RANGES = f"""select key name, min(value) lowest, max(value) highest, count(*) count
    from attempts, json_each(attempts.metrics)
    where run = ? and {queries.WHOLE} and metrics != '{{}}' and type in ('integer', 'real')
    group by key order by key like ? || '%', key limit ?"""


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
    seed = queries.candidate(database, database.value("select min(id) from attempts where run = ?", [run]))
    return [
        Metric(**row, seed=seed["metrics"].get(row["name"]), best=study.best["metrics"].get(row["name"]))
        for row in database.rows(_RANGES, [run, PRIVATE, _SHOWN])
    ]
