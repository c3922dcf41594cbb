"""Copying one database's runs, trainings and results into another, under new ids.

A run or training is known in every file by its `uid`. Histories only grow, so of two copies one must contain
the other; if each has something of its own, they conflict, and both are left as they are.
"""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from funsearch.islands_db import trainings
from funsearch.islands_db.database import Database, Row, run_lock
from funsearch.islands_db.locks import InUse
from funsearch.islands_db.runs import GIVEN, GIVEN_PREFIX, add_files, find_spec

ADDED, UPDATED, UNCHANGED, REFUSED = "added", "updated", "unchanged", "refused"

_CANDIDATE_KEYS = ("candidate", "founder", "migrant")  # in an event's data
_CANDIDATE_MENTION = re.compile(r"(?:(?<=\bcandidate )|(?<=`funsearch show ))[0-9]+")
_DIVERGED = "both copies have gone on, differently, since they were the same"

History = set[bytes]
"""A digest of each fact of a run or training, in a form that ids and timings do not affect."""


@dataclass(frozen=True)
class Outcome:
    """What became of one run or training."""

    kind: str  # "run" or "training"
    source_id: int
    id: int
    outcome: str  # ADDED, UPDATED, UNCHANGED or REFUSED
    note: str = ""


class _Conflict(Exception):
    pass


@dataclass
class Merge:
    """One source on its way into a target."""

    source: Database
    target: Database
    outcomes: list[Outcome] = field(default_factory=list)
    results_added: int = 0

    def __post_init__(self) -> None:
        self._specs: dict[int, int] = {}  # these map the source's ids to the target's
        self._runs: dict[int, int] = {}
        self._candidates: dict[int, int] = {}
        self._trained: dict[str, str] = {}
        self._labels: list[tuple[str, int, str, str]] = []  # table, id, column and text that may be an id

    def run(self) -> None:
        """Copy all that the target lacks, in one transaction."""
        self.source.freeze()
        with self.target.transaction():
            for row in self.source.rows("select * from specs order by id"):
                id = row.pop("id")
                self._specs[id] = find_spec(self.target, row) or self.target.insert("specs", row)
            for kind, merge in (("training", self._training), ("run", self._run)):
                for row in list(self.source.rows(f"select * from {kind}s order by id")):
                    known = self.target.row(f"select * from {kind}s where uid = ?", [row["uid"]])
                    try:
                        self.outcomes.append(Outcome(kind, row["id"], *merge(row, known)))
                    except (_Conflict, InUse) as error:
                        assert known is not None
                        self.outcomes.append(Outcome(kind, row["id"], known["id"], REFUSED, str(error)))
            self._relabel()
            self._results()

    def copy_run(self, run: int, **changes: Any) -> int:
        """Where source and target are one database: a new run, with this one's history and these columns."""
        (row,) = self.source.rows("select * from runs where id = ?", [run])
        id = self.target.insert("runs", _without_id(row) | {"uid": uuid.uuid4().hex} | changes)
        self._run_rows(run, id)
        self._steering(run, id)
        return id

    def _training(self, row: Row, known: Row | None) -> tuple[int, str]:
        columns = _without_id(row) | {"spec": self._specs[row["spec"]]}
        if known is None:
            id, outcome = self.target.insert("trainings", columns), ADDED
            self._training_rows(row["id"], id)
        else:
            id, outcome = known["id"], UNCHANGED
            theirs, ours = _training_history(self.source, row["id"]), _training_history(self.target, id)
            if _is_ahead(theirs, ours, row["steps"] > known["steps"]):
                with trainings.claimed(self.target, trainings.training(self.target, id)):
                    self.target.update("trainings", id, columns | {"label": known["label"] or row["label"]})
                    self._training_rows(row["id"], id)
                outcome = UPDATED
        names = trainings.policies(self.target, id)
        for seed, name in trainings.policies(self.source, row["id"]).items():
            self._trained[name] = names[seed]
        return id, outcome

    def _training_rows(self, old: int, new: int) -> None:
        self.target.execute("delete from checkpoints where training = ?", [new])
        for table, order in (("curves", "seed, steps"), ("checkpoints", "training"), ("trained", "id")):
            for row in self.source.rows(f"select * from {table} where training = ? order by {order}", [old]):
                self._insert_if_new(table, _without_id(row) | {"training": new})

    def _run(self, row: Row, known: Row | None) -> tuple[int, str, str]:
        note = "it is still running there: merge again later" if self.source.is_running(row["uid"]) else ""
        if known is None:
            columns = self._run_columns(row)
            note = note or self._twin(columns)
            id = self._runs[row["id"]] = self.target.insert("runs", columns)
            self._run_rows(row["id"], id)
            self._labels.append(("runs", id, "settings", columns["settings"]))
            outcome = ADDED
        else:
            id = self._runs[row["id"]] = known["id"]
            theirs, ours = _run_history(self.source, row["id"]), _run_history(self.target, id)
            ahead = _is_ahead(theirs, ours, row["seconds"] > known["seconds"])
            self._candidates.update(zip(_ids(self.source, row["id"]), _ids(self.target, id), strict=False))
            if ahead:
                with self._writing(known):
                    columns = self._run_columns(row) | {"label": known["label"] or row["label"]}
                    self.target.update("runs", id, columns)
                    self._run_rows(row["id"], id)
                    self._labels.append(("runs", id, "settings", columns["settings"]))
            outcome = UPDATED if ahead else UNCHANGED
        if self._steering(row["id"], id) and outcome == UNCHANGED:
            outcome = UPDATED
        return id, outcome, note

    @contextmanager
    def _writing(self, run: Row) -> Iterator[None]:
        if not self.target.locks.take(run_lock(run["uid"])):
            raise _Conflict("another funsearch process is writing it")
        try:
            yield
        finally:
            self.target.locks.release(run_lock(run["uid"]))

    def _run_columns(self, row: Row) -> Row:
        columns = _without_id(row) | {"spec": self._specs[row["spec"]]}
        if row["state"] == "running":  # no process writes this copy
            columns["state"] = "interrupted"
        settings, identity = json.loads(row["settings"]), json.loads(row["identity"])
        if settings.get("replay"):
            replay = {"replay": self._runs[settings["replay"]]}
            columns["settings"] = json.dumps(settings | replay, separators=(",", ":"))
            columns["identity"] = json.dumps(identity | replay, sort_keys=True)
        return columns

    def _twin(self, run: Row) -> str:
        sql = """select max(runs.id) from runs join specs on specs.id = runs.spec
            where runs.identity = ? and digest = (select digest from specs where id = ?)"""
        twin = self.target.value(sql, [run["identity"], run["spec"]])
        return f"it has the spec, settings and seed of run {twin}" if twin else ""

    def _run_rows(self, old: int, new: int) -> None:
        """Add the prompts, replies, attempts and events that the target's copy lacks, in their order."""
        source, target, candidates = self.source, self.target, self._candidates
        missing = [id for id in _ids(source, old) if id not in candidates]
        first = (target.value("select max(id) from attempts") or 0) + 1
        candidates.update((id, first + place) for place, id in enumerate(missing))
        sql = "select first_sample, id from prompts where run = ?"
        stored = {row["first_sample"]: row["id"] for row in target.rows(sql, [new])}
        prompts = {}
        for row in source.rows("select * from prompts where run = ? order by id", [old]):
            parents = [candidates[id] for id in json.loads(row["parents"])]
            columns = _without_id(row) | {"run": new, "parents": parents}
            if known := stored.get(row["first_sample"]):  # a hint may have reworded it since
                target.update("prompts", known, columns)
            prompts[row["id"]] = known or target.insert("prompts", columns)
        for row in source.rows("select * from replies where run = ? order by id", [old]):
            self._insert_if_new("replies", _without_id(row) | {"run": new})
        for id in missing:
            self._attempt(id, new, prompts)
        self._events(old, new)

    def _attempt(self, old: int, run: int, prompts: Mapping[int, int]) -> None:
        (row,), candidates = self.source.rows("select * from attempts where id = ?", [old]), self._candidates
        id = candidates[old]
        changes = {"prompt": prompts.get(row["prompt"]), "duplicate_of": candidates.get(row["duplicate_of"])}
        self.target.insert("attempts", row | changes | {"id": id, "run": run})
        sql = "select * from program_files join files on id = file where attempt = ? order by position"
        add_files(self.target, id, {each["path"]: each["text"] for each in self.source.rows(sql, [old])})
        for link in self.source.rows("select * from parents where child = ?", [old]):
            self.target.insert("parents", link | {"child": id, "parent": candidates[link["parent"]]})
        if row["kind"] == GIVEN:
            self._labels.append(("attempts", id, "sampler", row["sampler"]))

    def _events(self, old: int, new: int) -> None:
        stored = self.target.value("select count(*) from events where run = ?", [new])
        sql = "select * from events where run = ? order by id limit -1 offset ?"
        for row in self.source.rows(sql, [old, stored]):
            data, message = json.loads(row["data"]), row["message"]
            data |= {key: self._candidates[data[key]] for key in _CANDIDATE_KEYS if key in data}
            if row["kind"] != "summary":  # those are a model's words
                message = _CANDIDATE_MENTION.sub(lambda match: self._renamed(match[0]), message)
            self.target.insert("events", _without_id(row) | {"run": new, "message": message, "data": data})

    def _steering(self, old: int, new: int) -> bool:
        """Says whether anything changed. Events that wait are taken even from a copy that is behind."""
        sql, changed = "select * from steering where run = ? order by id", False
        stored = {(row["added"], row["text"]): row for row in self.target.rows(sql, [new])}
        for row in self.source.rows(sql, [old]):
            effect = {"sample": row["sample"], "candidate": self._candidates.get(row["candidate"])}
            known = stored.get((row["added"], row["text"]))
            if known is None:
                id = self.target.insert("steering", _without_id(row) | effect | {"run": new})
                self._labels.append(("steering", id, "label", row["label"]))
            elif known["sample"] is None and row["sample"] is not None:
                self.target.update("steering", known["id"], effect)
            else:
                continue
            changed = True
        return changed

    def _relabel(self) -> None:
        """A program that the user gave is named as they called it, perhaps by an id from any run."""
        for table, id, column, text in self._labels:
            value: Any
            if table == "runs":
                value = json.loads(text)
                if "from" in value:
                    value["from"] = [self._renamed(label) for label in value["from"]]
            elif table == "attempts":
                value = GIVEN_PREFIX + self._renamed(text.removeprefix(GIVEN_PREFIX))
            else:
                value = self._renamed(text)
            self.target.update(table, id, {column: value})

    def _results(self) -> None:
        """Where both files hold the same measurement, the target's stays."""
        for row in self.source.rows("select * from results order by rowid"):
            if policy := self._policy(row["policy"]):
                self.results_added += self._insert_if_new("results", row | {"policy": policy})

    def _policy(self, name: str) -> str | None:
        """The target's name for the source's `12` or `t3`; None if it has none."""
        if name == "random":  # the floor of comparisons, which is the same in every file
            return name
        candidate = self._candidates.get(int(name)) if name.isdecimal() else None
        return str(candidate) if candidate else self._trained.get(name)

    def _renamed(self, name: str) -> str:
        return self._policy(name) or name

    def _insert_if_new(self, table: str, row: Row) -> bool:
        marks = ", ".join("?" * len(row))
        sql = f"insert into {table} ({', '.join(row)}) values ({marks}) on conflict do nothing"
        self.target.execute(sql, list(row.values()))
        return bool(self.target.value("select changes()"))


def _without_id(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "id"}


def _ids(database: Database, run: int) -> list[int]:
    return [row["id"] for row in database.rows("select id from attempts where run = ? order by id", [run])]


def _is_ahead(theirs: History, ours: History, worked_longer: bool) -> bool:
    if not (theirs <= ours or ours <= theirs):
        raise _Conflict(_DIVERGED)
    return worked_longer if theirs == ours else theirs > ours


def _digest(*fact: object) -> bytes:
    return hashlib.blake2b(repr(fact).encode(), digest_size=16).digest()


def _training_history(database: Database, id: int) -> History:
    queries = (
        "select 'point', seed, steps, mean_return from curves where training = ?",
        "select 'policy', seed, data from trained where training = ?",
    )
    return {_digest(*row.values()) for sql in queries for row in database.rows(sql, [id])}


def _run_history(database: Database, run: int) -> History:
    place = {id: number for number, id in enumerate(_ids(database, run))}
    history = set()
    for row in database.rows("select id, sample, source, status, score from candidates where run = ?", [run]):
        history.add(_digest("attempt", place[row.pop("id")], *row.values()))
    sql = "select parents, first_sample, island, kind, sampler from prompts where run = ?"
    for row in database.rows(sql, [run]):
        history.add(_digest("prompt", [place[id] for id in json.loads(row.pop("parents"))], *row.values()))
    queries = (
        "select 'reply', sample, content from replies where run = ?",
        "select 'steering', sample, added, text from steering where run = ? and sample is not null",
    )
    return history | {_digest(*row.values()) for sql in queries for row in database.rows(sql, [run])}
