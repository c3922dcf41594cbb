"""The two halves of a training: one computes, one stores. They may run in different processes."""

import contextlib
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch import __version__
from funsearch.core import FunsearchError, Policy
from funsearch.evaluation import measure
from funsearch.evaluation.comparable import recorded_data, why_not_this_task
from funsearch.evaluation.measure import Result
from funsearch.evaluation.probing.training import hardened_split
from funsearch.evaluation.results import stored_results
from funsearch.islands_db import Database, trainings
from funsearch.islands_db.runs import add_spec
from funsearch.learners.contract import Job, Progress, Trained
from funsearch.learners.methods import known, learner_of
from funsearch.spec.identity import hash_data
from funsearch.spec.loader import describe_error
from funsearch.spec.model import Spec
from funsearch.training.plan import Plan, settings_of
from funsearch.training.selection import Selection
from funsearch.util import reads

CHECKPOINT_SECONDS = 10.0
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Update:
    """News from a learner. One with a checkpoint or policies holds everything since the last such."""

    steps: int
    mean_return: float | None  # of recent training episodes, over all seeds
    cpu_seconds: float = 0.0
    points: Sequence[Sequence[Any]] = ()  # of the learning curves: seed, steps, mean return
    checkpoint: bytes | None = None
    policies: Sequence[bytes] = ()
    note: str = ""  # shown in place of the return
    files: Sequence[str] = ()  # the data files that the environment or the learner has read so far


def updates(
    spec: Spec, plan: Plan, checkpoint: bytes | None, oracle: Trained | None = None
) -> Iterator[Update]:
    """Run the learner. The first report and the last are stored, and one every few seconds between."""
    selection = Selection(spec, plan, checkpoint) if plan.selects else None
    checkpoint = selection.learners_checkpoint if selection else checkpoint
    split = hardened_split(spec) if plan.hardens else spec.episodes("train")
    job = Job(split, plan.seed_range, plan.budget, checkpoint, oracle)
    cpu, due = time.process_time(), 0.0
    points: list[tuple[int, int, float]] = []
    mean = None
    for progress, files in _reports(plan, job):
        progress = selection.after(progress) if selection else progress
        pairs = zip(job.seeds, progress.returns, strict=True)
        new = [(seed, progress.steps, value) for seed, value in pairs if value is not None]
        mean = sum(point[2] for point in new) / len(new) if new else mean
        points += new
        finished = progress.steps >= plan.budget or progress.finished
        if not finished and time.monotonic() < due:
            yield Update(progress.steps, mean, note=progress.note)
            continue
        checkpoint, policies = (None, progress.policies()) if finished else (progress.checkpoint(), [])
        if finished and [type(each) for each in policies] != [bytes] * plan.seeds:
            raise FunsearchError(f"`policies` of the method {plan.method} must return bytes for each seed")
        spent, cpu = time.process_time() - cpu, time.process_time()
        yield Update(progress.steps, mean, spent, points, checkpoint, policies, progress.note, files)
        if finished:
            return
        points, due = [], time.monotonic() + CHECKPOINT_SECONDS


def _reports(plan: Plan, job: Job) -> Iterator[tuple[Progress, list[str]]]:
    """The learner's reports, each with the data files that have been read so far."""
    settings = plan.learners_settings
    reports = iter(learner_of(plan.method, settings).train(job, settings_of(plan.method, settings)))
    files: set[str] = set()
    while True:
        with reads.recording() as read:
            progress = next(reports, None)
        if not isinstance(progress, Progress) or len(progress.returns) != plan.seeds:
            raise FunsearchError(
                f"the method {plan.method} must yield `Progress`, with a return or None for each seed,"
                " until its steps are spent or it has `finished`"
            )
        if not known(plan.method).synthesizes:  # those read caches of their own
            files.update(read)
        yield progress, sorted(files)


@contextlib.contextmanager
def blaming(spec: Spec) -> Iterator[None]:
    """An error in the user's environment is named by its file and line. Others are our bugs."""
    try:
        yield
    except FunsearchError:
        raise
    except Exception as error:
        files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
        below = files[max(i for i, file in enumerate(files) if file.is_relative_to(_PACKAGE)) :]
        in_environment = below[0].is_relative_to(_PACKAGE / "envs") and len(below) > 1
        if not in_environment:
            raise
        own = [
            file
            for file in below
            if file.is_relative_to(spec.path.parent) and "site-packages" not in file.parts
        ]
        raise FunsearchError(describe_error(error, (own or below)[-1])) from error


def test(spec: Spec, policy: Policy, split: str) -> Result:
    return measure.result_of(spec, measure.score_policy(spec, policy, split), spec.episodes(split))


def find(database: Database, spec: Spec, plan: Plan) -> int | None:
    """The latest training with this plan on a task that is still the same."""
    wanted = {name: value for name, value in vars(plan).items() if name != "task"}
    alike = [row for row in trainings.trainings(database, spec.name) if wanted.items() <= row.items()]
    same = [row for row in alike if not why_not_this_task(database, row, spec)]
    return same[-1]["id"] if same else None


def has_only(database: Database, spec: Spec, released: Plan, plan: Plan) -> bool:
    """Whether a training follows the plan of release 0.1.0, and none follows today's. It then resumes."""
    return find(database, spec, plan) is None and find(database, spec, released) is not None


def add(database: Database, spec: Spec, plan: Plan, label: str | None = None) -> int:
    """Call it at the first update, so that a method that does not fit the task leaves no row."""
    about = {"spec": add_spec(database, spec), "version": __version__}
    return trainings.add(database, vars(plan) | about | ({"label": label} if label else {}))


def store(database: Database, spec: Spec, training: int, plan: Plan, update: Update) -> None:
    if update.checkpoint is not None or update.policies:
        trainings.advance(
            database,
            training,
            steps=update.steps,
            cpu_seconds=update.cpu_seconds,
            points=update.points,
            checkpoint=update.checkpoint,
            data={**recorded_data(trainings.training(database, training)), **hash_data(spec, update.files)},
            policies=zip(plan.seed_range, update.policies, strict=False),
        )


def untested(database: Database, spec: Spec, training: int, splits: Sequence[str]) -> list[tuple[str, str]]:
    """Each policy and split of a finished training that has no result that applies to the spec."""
    return [
        (name, split)
        for name in trainings.policies(database, training).values()
        for split in splits
        if split not in stored_results(database, name, spec)
    ]
