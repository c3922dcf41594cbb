"""What a database holds of a study, and the jobs that would add the rest. A survey changes nothing."""

import dataclasses
import itertools
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from funsearch.compare.documents import Trial
from funsearch.core import FunsearchError, Status
from funsearch.evaluation.results import stored_results
from funsearch.islands_db import Database, Row, queries, trainings
from funsearch.search import resume
from funsearch.search.request import Request
from funsearch.studies.arms import VALIDATION, Arm, Cell
from funsearch.studies.jobs import Job, SearchJob, TestJob, TrainingJob
from funsearch.studies.matching import match_runs, with_seed
from funsearch.training import oracle, session
from funsearch.training.plan import Plan


@dataclass
class Held:
    """What is stored of one arm."""

    arm: Arm
    runs: list[int] = field(default_factory=list)  # finished or not
    trainings: list[int] = field(default_factory=list)
    policies: dict[int, str] = field(default_factory=dict)  # of each seed that has finished
    standings: list[resume.Standing] = field(default_factory=list)  # one for each run
    jobs: list[Job] = field(default_factory=list)


@dataclass(frozen=True)
class State:
    """What is stored of one cell."""

    cell: Cell
    held: Sequence[Held]  # one for each arm
    chosen: Held | None  # the only one; of a sweep, the best on validation once that is known
    trials: Sequence[Trial]  # a sweep's variants


@dataclass(frozen=True)
class Survey:
    states: Sequence[State]
    jobs: Sequence[Job]
    notes: Sequence[str]  # on stored runs that cannot be used


def survey(database: Database, cells: Sequence[Cell], tried: Collection[object] = ()) -> Survey:
    """The jobs whose keys have been `tried` are left out, and nothing waits for them."""
    held = [[Held(arm) for arm in cell.arms] for cell in cells]
    pairs = [(cell, each) for cell, own in zip(cells, held, strict=True) for each in own]
    searches = [pair for pair in pairs if isinstance(pair[1].arm.work, Request)]
    notes = _find_runs(database, searches)
    _share_searches(database, searches, tried)
    _find_trainings(database, [pair for pair in pairs if isinstance(pair[1].arm.work, Plan)], tried)
    states = [_state(database, cell, own, tried) for cell, own in zip(cells, held, strict=True)]
    # Two methods may ask for one training.
    jobs = {job.key: job for _, each in reversed(pairs) for job in reversed(each.jobs)}
    return Survey(states, list(reversed(jobs.values())), notes)


def _splits(cell: Cell, arm: Arm, *, is_chosen: bool) -> list[str]:
    """Those to score it on. Of a sweep's variants, only the chosen one meets a test split."""
    if arm.test and is_chosen:
        return list(arm.spec.splits)
    return ["train", *([VALIDATION] if len(cell.arms) > 1 else [])]


def _find_runs(database: Database, pairs: Sequence[tuple[Cell, Held]]) -> list[str]:
    asked = []
    for cell, held in pairs:
        assert isinstance(held.arm.work, Request)
        asked += [(cell, held, with_seed(held.arm.work, seed)) for seed in cell.experiment.seeds]
    runs, notes = match_runs(database, [(held.arm.variant.label, request) for _, held, request in asked])
    for (cell, held, request), run in zip(asked, runs, strict=True):
        seed = request.settings.seed
        standing = resume.standing(database, request, run) if run else resume.Standing()
        if run:
            held.runs.append(run["id"])
            held.standings.append(standing)
        # A run that ended early has nothing to add, but takes on a new budget, which names its method.
        if run and standing.is_done and run["settings"]["budget"] == request.budget.stored():
            for best in queries.best(database, run["id"]):  # none if no program works
                held.policies[seed] = str(best["id"])
        else:
            splits = _splits(cell, held.arm, is_chosen=len(cell.arms) == 1)
            held.jobs.append(SearchJob(cell, held.arm, (seed,), splits, standing))
    return notes


def _share_searches(
    database: Database, pairs: Sequence[tuple[Cell, Held]], tried: Collection[object]
) -> None:
    """A method that differs from another only in `select` waits for its searches, and starts from copies."""
    for cell, held in pairs:
        others = {name: value for name, value in held.arm.keywords.items() if name != "select"}
        alike = (each for own, each in pairs if own.task == cell.task and each.arm.keywords == others)
        if (plain := next(alike, held)) is held:
            continue
        awaited = {job.seeds for job in plain.jobs if job.key not in tried}
        for place, job in enumerate(held.jobs):
            assert isinstance(job, SearchJob)
            if job.standing.run is None:
                best = plain.policies.get(job.seeds[0])
                run = queries.candidate(database, int(best))["run"] if best else None
                held.jobs[place] = dataclasses.replace(job, copies=run, waits=job.seeds in awaited)


def _find_trainings(
    database: Database, pairs: Sequence[tuple[Cell, Held]], tried: Collection[object]
) -> None:
    stored = {name: trainings.trainings(database, name) for name in {cell.spec.name for cell, _ in pairs}}
    begun: defaultdict[str, dict[int, TrainingJob]] = defaultdict(dict)  # by plan and seed
    learning = set()  # the tasks that have networks yet to train, of which one may become an oracle
    for cell, held in sorted(pairs, key=lambda pair: _imitates(pair[1].arm)):
        plan = held.arm.work
        assert isinstance(plan, Plan)
        waits = _imitates(held.arm) and plan.task in learning
        rows = [] if waits else _trainings_of(database, held.arm, plan, stored[cell.spec.name])
        _cover(database, cell, held, rows, begun[repr(plan)], waits)
        if not _imitates(held.arm) and any(job.key not in tried for job in held.jobs):
            learning.add(plan.task)


def _imitates(arm: Arm) -> bool:
    return isinstance(arm.work, Plan) and arm.work.settings.get("oracle") == "auto"


def _trainings_of(database: Database, arm: Arm, plan: Plan, stored: Sequence[Row]) -> list[Row]:
    """Those with this plan but for its seeds: the finished first, and then the latest."""
    try:
        plan, _ = oracle.resolve(database, arm.spec, plan)
    except FunsearchError:  # its job will fail, and say why
        return []
    spans = {(row["first_seed"], row["seeds"]) for row in stored if row["method"] == plan.method}
    plans = (dataclasses.replace(plan, first_seed=first, seeds=count) for first, count in spans)
    ids = {session.find(database, arm.spec, each) for each in plans}
    return sorted((row for row in stored if row["id"] in ids), key=lambda row: (-row["finished"], -row["id"]))


def _cover(
    database: Database,
    cell: Cell,
    held: Held,
    rows: Sequence[Row],
    begun: dict[int, TrainingJob],
    waits: bool,
) -> None:
    """Find each seed in a stored training, or in a job: another method's, or a new one."""
    lacking, splits = set(cell.experiment.seeds), _splits(cell, held.arm, is_chosen=len(cell.arms) == 1)
    for row in rows:
        seeds = tuple(range(row["first_seed"], row["first_seed"] + row["seeds"]))
        if useful := lacking.intersection(seeds):
            lacking -= useful
            held.trainings.append(row["id"])
            policies = trainings.policies(database, row["id"])
            held.policies |= {seed: name for seed, name in policies.items() if seed in useful}
            if not row["finished"]:
                held.jobs.append(TrainingJob(cell, held.arm, seeds, splits, row["steps"]))
    for seeds in _stretches(sorted(lacking - begun.keys()), held.arm.together):
        begun |= dict.fromkeys(seeds, TrainingJob(cell, held.arm, seeds, splits, 0, waits))
    held.jobs += {begun[seed].key: begun[seed] for seed in sorted(lacking)}.values()


def _stretches(seeds: Sequence[int], longest: int | None) -> Iterator[tuple[int, ...]]:
    """Runs of consecutive seeds, which one training can take together."""
    for _, group in itertools.groupby(enumerate(seeds), lambda pair: pair[1] - pair[0]):
        stretch = tuple(seed for _, seed in group)
        step = longest or len(stretch)
        yield from (stretch[start : start + step] for start in range(0, len(stretch), step))


def _state(database: Database, cell: Cell, held: Sequence[Held], tried: Collection[object]) -> State:
    def add_tests(each: Held, is_chosen: bool) -> None:
        splits = _splits(cell, each.arm, is_chosen=is_chosen)
        if isinstance(each.arm.work, Request):  # a search has its own score on `train`
            splits = [name for name in splits if name != "train"]
        for seed, policy in each.policies.items():
            known = stored_results(database, policy, each.arm.spec)
            if lacking := [name for name in splits if name not in known]:
                each.jobs.append(TestJob(cell, each.arm, (seed,), lacking, policy))
        each.jobs[:] = [job for job in each.jobs if job.key not in tried]

    for each in held:
        add_tests(each, len(held) == 1)
    if len(held) == 1:
        return State(cell, held, held[0], [])
    scores = [_validation_score(database, cell, each) for each in held]
    scored = [(score, each) for score, each in zip(scores, held, strict=True) if score is not None]
    chosen = None
    if scored and not any(each.jobs for each in held):
        chosen = max(scored, key=lambda pair: pair[0])[1]  # a tie goes to the first in the file
        add_tests(chosen, True)
    trials = [
        Trial(settings=each.arm.variant.swept, score=score, seeds=len(each.policies), chosen=each is chosen)
        for score, each in zip(scores, held, strict=True)
    ]
    return State(cell, held, chosen, trials)


def _validation_score(database: Database, cell: Cell, held: Held) -> float | None:
    """The mean over all its seeds. There is none if one is lacking or fails: leaving it out would flatter."""
    results = [
        stored_results(database, each, held.arm.spec).get(VALIDATION) for each in held.policies.values()
    ]
    scores = [each["score"] for each in results if each and each["status"] == Status.OK]
    known = [score for score in scores if score is not None]
    return statistics.fmean(known) if len(known) == len(cell.experiment.seeds) else None
