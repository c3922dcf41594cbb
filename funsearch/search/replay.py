"""Repeating a stored run: the same order of events, and the same replies, with no endpoint."""

from funsearch.core import CandidateFailure, Edit, FunsearchError, Reply, Status
from funsearch.islands_db.runs import RunLog


class Recording:
    """A stored run as a `Schedule`, and as the source of a model's replies."""

    def __init__(self, log: RunLog) -> None:
        self._log, rows = log, log.database.rows
        sql = "select sample from attempts where run = ? and sample > 0 order by id"
        self._order = [row["sample"] for row in rows(sql, [log.run])]
        self._included = set(self._order)
        sql = "select first_sample, basis from prompts where run = ?"
        self._bases = {row["first_sample"]: row["basis"] for row in rows(sql, [log.run])}
        sql = "select first_sample, notes from prompts where run = ? and kind = ?"
        self.simplifications = {  # the evaluations that each was allowed
            row["first_sample"]: int(row["notes"]) for row in rows(sql, [log.run, Edit.SIMPLIFY])
        }

    def basis(self, first_sample: int) -> int | None:
        return self._bases.get(first_sample)

    def next_sample(self, stored: int) -> int:
        return self._order[stored] if stored < len(self._order) else 0

    def includes(self, sample: int) -> bool:
        return sample in self._included

    def reply(self, sample: int, prompt: str) -> Reply:
        sql = "select prompt, error from candidates where run = ? and sample = ? and sample > 0"
        stored = self._log.database.row(sql, [self._log.run, sample])
        assert stored is not None
        if stored["prompt"] != prompt:
            raise FunsearchError(
                f"the replay left run {self._log.run} at sample {sample}: its prompt is not the stored one."
                " An earlier program must have scored differently, or the prompt's wording has changed"
            )
        reply = self._log.reply(sample)
        if reply is None:
            raise CandidateFailure(Status.UNPARSED, stored["error"])
        return reply
