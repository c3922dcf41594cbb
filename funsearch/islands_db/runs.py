"""Writing a search to the database, and reading it back to resume. Nothing is ever deleted."""

import dataclasses
import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from funsearch.code.files import Files, split_files
from funsearch.core import Ask, Candidate, Evaluation, Reply, Status
from funsearch.islands_db.database import Database, Row, run_lock
from funsearch.islands_db.locks import InUse
from funsearch.islands_db.queries import decoded, latest_round
from funsearch.spec.identity import identity_of
from funsearch.spec.model import PRIVATE, Spec

SUMMARY = "summary"  # the kind of event that holds a model's summary
GIVEN = "given"  # the kind of a seed that the user gave
GIVEN_PREFIX = "given: "  # its `sampler` is this, and what they called it
RESCORE = "rescore"  # the origin and kind of a leader that a hardened run has scored again

_CANDIDATE = """select id, sample, island, origin, sampler, kind, status, score, measure, length,
    duplicate_of, tokens, cost, evaluations, cpu_seconds, parents, source, error, feedback, trace, metrics,
    dropped, round, scores, fitnesses from candidates"""
_CANDIDATE_FIELDS = [each.name for each in dataclasses.fields(Candidate)]
_REPLY = [each.name for each in dataclasses.fields(Reply) if each.name != "trials"]


@dataclass(frozen=True)
class Prompt:
    """A stored `Ask`, with the samples that answer it."""

    id: int
    samples: range
    basis: int  # how many samples the strategy had been told of when it asked
    ask: Ask
    text: str


@dataclass(frozen=True)
class Attempt:
    """A sample that is ready to be stored."""

    sample: int
    prompt: Prompt | None  # None for a seed
    origin: str
    sampler: str
    source: str | None  # None if the reply held no program
    hash: str | None
    length: int
    evaluation: Evaluation
    tokens: int = 0
    cost: float = 0.0
    summary: str = ""
    rescored: int | None = None  # the candidate whose program this is, in an earlier round


def add_spec(database: Database, spec: Spec, observation_names: Sequence[Any] | None = None) -> int:
    """The id of this version of a spec, which is stored if it is new."""
    columns = {
        name: getattr(spec, name) for name in ("name", "digest", "options", "text", "function", "prelude")
    }
    columns |= {
        "path": str(spec.path),
        "interface": spec.kind.interface,
        "observation_names": observation_names,
        "identity": identity_of(spec).to_json(),
        "solved": spec.run.solved,
    }
    with database.transaction():
        known = find_spec(database, columns)
        if known is None:
            return database.insert("specs", columns)
        database.update("specs", known, {"solved": spec.run.solved})
        if observation_names is not None:
            database.update("specs", known, {"observation_names": observation_names})
        return known


def find_spec(database: Database, columns: Mapping[str, Any]) -> int | None:
    """The id of the row of `specs` for the version of a spec that has these columns."""
    sql = "select id from specs where (path, digest, text, prelude, identity) is (?, ?, ?, ?, ?)"
    key = [columns[name] for name in ("path", "digest", "text", "prelude", "identity")]
    id: int | None = database.value(sql, key)
    return id


def add_files(database: Database, attempt: int, files: Files) -> None:
    """Store an attempt's program of several files. A text that any other attempt has is not stored again."""
    for position, (path, text) in enumerate(files.items()):
        hash = hashlib.sha256(f"{path}\0{text}".encode(errors="surrogatepass")).hexdigest()
        file = database.value("select id from files where hash = ?", [hash])
        file = file or database.insert("files", {"hash": hash, "path": path, "text": text})
        database.insert("program_files", {"attempt": attempt, "position": position, "file": file})


class RunLog:
    """One run's rows."""

    def __init__(self, database: Database, run: int) -> None:
        self.database, self.run = database, run
        self.round = latest_round(database, run)  # of the attempts that are stored next

    @classmethod
    def create(cls, database: Database, **columns: Any) -> "RunLog":
        """A new run with these columns of `runs`, of which this connection is the writer."""
        started, uid = datetime.now(UTC).isoformat(timespec="seconds"), uuid.uuid4().hex
        database.locks.take(run_lock(uid))
        columns = {"uid": uid, "state": "running", "started": started, **columns}
        return cls(database, database.insert("runs", columns))

    def claim(self) -> None:
        """Become the run's one writer, until the database is closed. Raises `InUse` if it has one."""
        uid = self.database.value("select uid from runs where id = ?", [self.run])
        if not self.database.locks.take(run_lock(uid)):
            raise InUse(
                f"another funsearch process is writing run {self.run} of {self.database.path}, and a run has"
                " one writer. Wait for it, or start another run with --new or another --seed"
            )

    def update(self, **columns: Any) -> None:
        """Change columns of `runs`. Only the run's writer may, so this claims it."""
        self.claim()
        self.database.update("runs", self.run, columns)

    def record_data(self, data: Mapping[str, str]) -> None:
        """Store a hash of each file that the evaluator read. This needs no claim."""
        self.database.update("runs", self.run, {"data": data})

    def add_prompt(self, samples: range, basis: int, ask: Ask, text: str) -> Prompt:
        row = {
            "run": self.run,
            "first_sample": samples.start,
            "samples": len(samples),
            "basis": basis,
            "island": ask.island,
            "kind": ask.kind,
            "sampler": ask.sampler,
            "parents": [parent.id for parent in ask.parents],
            "notes": ask.notes,
            "evaluations": ask.evaluations,
            "text": text,
        }
        return Prompt(self.database.insert("prompts", row), samples, basis, ask, text)

    def reword(self, prompt: Prompt, first: int, ask: Ask, text: str) -> Prompt:
        """Give a prompt's samples from `first` on, which have not been sent, other notes and text."""
        with self.database.transaction():
            if first == prompt.samples.start:
                self.database.update("prompts", prompt.id, {"notes": ask.notes, "text": text})
                return dataclasses.replace(prompt, ask=ask, text=text)
            self.database.update("prompts", prompt.id, {"samples": first - prompt.samples.start})
            return self.add_prompt(range(first, prompt.samples.stop), prompt.basis, ask, text)

    def add_reply(self, sample: int, reply: Reply) -> None:
        columns = {name: getattr(reply, name) for name in _REPLY}
        self.database.insert("replies", {"run": self.run, "sample": sample, **columns})

    def add_event(self, sample: int, kind: str, message: str, data: Mapping[str, Any] | None = None) -> None:
        row = {"run": self.run, "sample": sample, "kind": kind, "message": message, "data": data or {}}
        self.database.insert("events", row)

    def add(self, attempt: Attempt, duplicate_of: int | None, elapsed: float) -> Candidate:
        """Store an attempt with its lineage. Call it inside a transaction."""
        result, ask = attempt.evaluation, attempt.prompt.ask if attempt.prompt else None
        own = result.ok and duplicate_of is None  # the view finds a duplicate's scores in its original
        row: Row = {
            "run": self.run,
            "sample": attempt.sample,
            "prompt": attempt.prompt.id if attempt.prompt else None,
            "island": ask.island if ask else None,
            "origin": attempt.origin,
            "sampler": attempt.sampler,
            "kind": ask.kind if ask else _kind_of_seed(attempt),
            "round": self.round,
            "source": attempt.source,
            "hash": attempt.hash,
            "length": attempt.length,
            "duplicate_of": duplicate_of,
            "tokens": attempt.tokens,
            "elapsed": round(elapsed, 3),
            "scores": result.scores if own else None,
            "fitnesses": result.fitnesses if own and result.fitnesses != result.scores else None,
            **_outcome(result),
        }
        files = split_files(attempt.source)
        child = self.database.insert("attempts", row | {"source": None} if files else row)
        add_files(self.database, child, files)
        parents = [parent.id for parent in ask.parents] if ask else list(filter(None, [attempt.rescored]))
        for position, parent in enumerate(parents):
            self.database.insert("parents", {"child": child, "position": position, "parent": parent})
        if attempt.summary:
            self.add_event(attempt.sample, SUMMARY, attempt.summary, {"candidate": child})
        as_in_the_view = {"scores": result.scores, "fitnesses": result.fitnesses, "cost": attempt.cost}
        return _candidate(row | as_in_the_view | {"id": child, "parents": parents}, attempt.summary)

    def history(self) -> Iterator[Candidate]:
        """Every candidate, in the order in which the strategy was told of it."""
        summaries = {row["sample"]: row["message"] for row in self.events(SUMMARY)}
        sql, last = f"{_CANDIDATE} where run = ? and id > ? order by id limit 1000", 0  # to bound the memory
        while page := list(self.database.rows(sql, [self.run, last])):
            last = page[-1]["id"]
            yield from (_candidate(decoded(row), summaries.get(row["sample"], "")) for row in page)

    def sample(self, sample: int) -> Row:
        """The `prompt` text and the `error` of a stored sample."""
        sql = "select prompt, error from candidates where run = ? and sample = ? and sample > 0"
        row = self.database.row(sql, [self.run, sample])
        assert row is not None
        return row

    def cpu_seconds(self, candidate: int) -> float:
        return float(self.database.value("select cpu_seconds from attempts where id = ?", [candidate]))

    def given(self) -> list[Row]:
        """The `sampler` and `source` of each seed that the user gave at the start."""
        sql = """select sampler, source from candidates a where run = ? and sample = 0 and kind = ?
            and not exists (select 1 from steering where run = a.run and candidate = a.id) order by id"""
        return list(self.database.rows(sql, [self.run, GIVEN]))

    def prompts(self) -> Iterator[Prompt]:
        sql = "select * from prompts where run = ? order by first_sample"
        return map(self._prompt, self.database.rows(sql, [self.run]))

    def events(self, kind: str) -> list[Row]:
        """The run's events of one kind, oldest first, with their `data` decoded."""
        sql = "select * from events where run = ? and kind = ? order by id"
        return [row | {"data": json.loads(row["data"])} for row in self.database.rows(sql, [self.run, kind])]

    def samples_of(self, kind: str) -> list[int]:
        sql = "select first_sample from prompts where run = ? and kind = ? order by first_sample"
        return [row["first_sample"] for row in self.database.rows(sql, [self.run, kind])]

    def originals(self) -> dict[str, int]:
        """The first candidate with each hash, in this round."""
        sql = """select hash, id from attempts
            where run = ? and round = ? and duplicate_of is null and hash is not null"""
        return {row["hash"]: row["id"] for row in self.database.rows(sql, [self.run, self.round])}

    def evaluation(self, candidate: int) -> Evaluation:
        """A stored result, for a duplicate: it cost nothing this time."""
        row = self.database.row("select * from attempts where id = ?", [candidate])
        assert row is not None
        scores = tuple(json.loads(row["scores"] or "[]"))
        return Evaluation(
            Status(row["status"]),
            row["measure"],
            row["score"],
            scores,
            tuple(json.loads(row["fitnesses"])) if row["fitnesses"] else scores,
            json.loads(row["metrics"]),
            feedback=row["feedback"],
            error=row["error"],
            fuel=row["fuel"],
            evaluations=0,
            dropped=bool(row["dropped"]),
            reads_clock=bool(row["reads_clock"]),
            trace=row["trace"],
        )

    def open_prompts(self) -> list[Prompt]:
        """The prompts that still lack a candidate for one of their samples."""
        sql = """select * from prompts p where run = ? and samples > (
            select count(*) from attempts a where a.run = p.run and a.sample > 0
            and a.sample between p.first_sample and p.first_sample + p.samples - 1
        ) order by first_sample"""
        return [self._prompt(row) for row in list(self.database.rows(sql, [self.run]))]

    def samples_asked(self) -> int:
        sql = "select max(first_sample + samples - 1) from prompts where run = ?"
        return self.database.value(sql, [self.run]) or 0

    def has_sample(self, sample: int) -> bool:
        sql = "select 1 from attempts where run = ? and sample = ? and sample > 0"
        return bool(self.database.value(sql, [self.run, sample]))

    def reply(self, sample: int) -> Reply | None:
        sql = f"select {', '.join(_REPLY)} from replies where run = ? and sample = ?"
        row = self.database.row(sql, [self.run, sample])
        return Reply(**row) if row else None

    def spent(self) -> tuple[int, float]:
        """Tokens and cost of every reply received."""
        sql = """select total(prompt_tokens + completion_tokens) tokens, total(cost) cost
            from replies where run = ?"""
        row = self.database.row(sql, [self.run])
        assert row is not None
        return int(row["tokens"]), row["cost"]

    def _prompt(self, row: Row) -> Prompt:
        sql = f"{_CANDIDATE} where id = ?"
        parents = [
            _candidate(decoded(each))
            for id in json.loads(row["parents"])
            for each in self.database.rows(sql, [id])
        ]
        ask = Ask(
            row["island"], tuple(parents), row["kind"], row["sampler"], row["notes"], row["evaluations"]
        )
        samples = range(row["first_sample"], row["first_sample"] + row["samples"])
        return Prompt(row["id"], samples, row["basis"], ask, row["text"])


def _kind_of_seed(attempt: Attempt) -> str:
    return RESCORE if attempt.rescored else "seed" if attempt.sampler == "seed" else GIVEN


def _outcome(result: Evaluation) -> Row:
    """The columns of `attempts` that tell how an evaluation went."""
    return {
        "status": result.status,
        "score": result.fitness,
        "measure": result.score,
        "dropped": result.dropped or (result.ok and bool(result.error)),
        "reads_clock": result.reads_clock,
        "evaluations": result.evaluations,
        "fuel": result.fuel,
        "steps": result.steps,
        "cpu_seconds": round(result.cpu_seconds, 6),
        "error": result.error,
        "feedback": result.feedback,
        "trace": result.trace,
        "output": result.output,
        "metrics": result.metrics,
    }


def _candidate(row: Row, summary: str = "") -> Candidate:
    """From a decoded row of the view `candidates`."""
    values: Row = row | {
        "status": Status(row["status"]),
        "signature": tuple(row["fitnesses"] or ()),
        "scores": tuple(row["scores"] or ()),
        "source": row["source"] or "",
        "parents": tuple(row["parents"]),
        "metrics": {name: value for name, value in row["metrics"].items() if not name.startswith(PRIVATE)},
        "cost": row["cost"] or 0.0,
        "dropped": bool(row["dropped"]),
        "summary": summary,
        "fitness": row["score"],
        "score": row["measure"],
    }
    return Candidate(**{name: values[name] for name in _CANDIDATE_FIELDS})
