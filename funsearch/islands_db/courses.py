"""How a run's best score rose with what it spent."""

from funsearch.islands_db import queries
from funsearch.islands_db.database import Database, Row

BUDGETS = ("samples", "tokens", "evaluations")
_ATTEMPTS = f"""select sample > 0 samples, tokens, (sample > 0) * evaluations evaluations,
    {queries.WHOLE} whole, score fitness, measure score, length, round
from attempts where run = ? order by id"""


def course(database: Database, run: int) -> list[Row]:
    """A row for each change of the best program, and a last one for the run's end.

    Each has the `BUDGETS` spent so far, and that program's `score` on train. As in `queries.best`, the best
    is the fittest of the latest round, and then the shortest.
    """
    spent, points, best = dict.fromkeys(BUDGETS, 0.0), [], None
    for row in database.rows(_ATTEMPTS, [run]):
        spent = {name: total + row[name] for name, total in spent.items()}
        if row["whole"] and (best is None or (row["round"], row["fitness"], -row["length"]) > best):
            best = row["round"], row["fitness"], -row["length"]
            points.append(spent | {"score": row["score"]})
    return [*points, points[-1] | spent] if points else []
