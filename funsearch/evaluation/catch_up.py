"""Scoring stored policies where the spec has grown or changed since they were tested."""

import contextlib
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from funsearch.core import Evaluation, FunsearchError, Notify, Status
from funsearch.evaluation import comparable, measure, results, subjects
from funsearch.evaluation.measure import Result
from funsearch.evaluation.subjects import Subject
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db import results as table
from funsearch.islands_db.runs import RunLog
from funsearch.learners.methods import Unavailable
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.identity import changed_data, hash_data, identity_of
from funsearch.spec.kinds import PlainTask
from funsearch.spec.loader import bundled
from funsearch.spec.model import Spec
from funsearch.util.blocking import wait_for


@dataclass(frozen=True)
class CatchUp:
    """Gives a stored policy's results on `spec`, and measures those that a change of the spec left lacking.

    A split that was left untested on purpose, as by `--no-test`, stays untouched. New results are stored if
    the database can be written.
    """

    database: Database
    spec: Spec
    notify: Notify | None  # None to run nothing, and give only what is stored

    def program_results(self, run: Row, best: Row) -> dict[str, Result]:
        """Those of a run's best program. `train` is the search's, as it may have had its own inputs."""
        found = results.stored_results(self.database, best["id"], self.spec)
        train = Evaluation(Status.OK, best["measure"], scores=tuple(best["scores"]), metrics=best["metrics"])
        if best["round"]:  # its last scores are on the instances that hardening added
            rounds = RunLog(self.database, run["id"]).events(queries.HARDEN)
            own = train.scores[: -sum(len(each["data"]["instances"]) for each in rounds)]
            train = Evaluation(Status.OK, statistics.fmean(own), scores=own)
        found["train"] = measure.result_of(self.spec, train, train.scores)
        if lacking := self._lacking(best["id"], run["spec_id"], found):
            found |= self._fill(subjects.program_for(self.database, self.spec, best), lacking)
        return found

    def trained_results(self, training: Row, policy: str) -> dict[str, Result]:
        found = results.stored_results(self.database, policy, self.spec)
        if lacking := self._lacking(policy, training["spec"], found):
            with contextlib.suppress(Unavailable):  # the comparison says what it lacks
                found |= self._fill(subjects.trained_policy(self.database, policy), lacking)
        return found

    def why_data_may_differ(self, run: Row) -> str | None:
        """Release 0.1.0 recorded no data, so its run's best program must score on `train` as it did then."""
        spec, recorded = self.spec, comparable.recorded_data(run)
        known = run["data"] is not None and not changed_data(spec, recorded)
        if known or run["state"] != "finished" or not comparable.is_released(self.database, run):
            return None
        files = [*spec.reads, *identity_of(spec).data]
        if not files and (spec.path in bundled().values() or not isinstance(spec.kind, PlainTask)):
            return None
        if self.notify is None:
            return "its data was not recorded, and `funsearch compare` has yet to check it" if files else None
        inputs = subjects.read_inputs(run["inputs"])
        if inputs is None and "train" not in spec.splits:
            return None
        for best in queries.best(self.database, run["id"]):
            subject = subjects.program_for(self.database, spec, best)
            (now,) = self._evaluate(subject, {"train": Target(inputs=inputs)}).values()
            data = {**hash_data(spec, files), **comparable.data_read(spec, now)}
            if data and list(now.scores) != best["scores"] and not now.reads_clock:
                return f"its data has changed, since its best program's score has ({', '.join(data)})"
            with contextlib.suppress(FunsearchError), Database(self.database.path, write=True) as database:
                RunLog(database, run["id"]).record_data(data)
        return None

    def _lacking(self, policy: int | str, spec_id: int, found: Mapping[str, Result]) -> list[str]:
        lacking = [name for name in self.spec.splits if name not in found]
        if not lacking or self.notify is None:
            return []
        tested = {"train", *(row["split"] for row in table.of_policy(self.database, policy))}
        offered = comparable.stored_identity(self.spec, queries.spec(self.database, spec_id)).splits
        return [name for name in lacking if name in tested or tested >= set(offered)]

    def _fill(self, subject: Subject, splits: Sequence[str]) -> dict[str, Result]:
        assert subject.id is not None and self.notify is not None
        spec, evaluations = self.spec, self._evaluate(subject, {name: Target(name) for name in splits})
        found = {name: measure.result_of(spec, evaluations[name], spec.splits[name]) for name in splits}
        results.store_all(self.database.path, subject.id, spec, found, self.notify)
        return found

    def _evaluate(self, subject: Subject, targets: Mapping[str, Target]) -> dict[str, Evaluation]:
        async def work() -> dict[str, Evaluation]:
            async with Sandbox(self.spec) as sandbox:
                await measure.prepare(sandbox, next(iter(targets.values())))
                return await measure.evaluate_all(sandbox, subject, targets)

        assert self.notify is not None
        self.notify(f"Scoring {subject.label} on {', '.join(targets)} as {self.spec.name} now stands.")
        return wait_for(work())
