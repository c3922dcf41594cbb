"""The functions behind the commands, for scripts and notebooks. Each returns what `--json` prints."""

from funsearch.api.browse import diff, lineage, list_candidates, runs, show, sql
from funsearch.api.doctor import doctor
from funsearch.api.merge import merge
from funsearch.api.scaffold import init
from funsearch.compare import compare
from funsearch.evaluation.assess import test
from funsearch.evaluation.export import export
from funsearch.evaluation.own.adding import add
from funsearch.evaluation.probing.command import probe
from funsearch.evaluation.watch import watch
from funsearch.report import report, ui
from funsearch.search.evolve import evolve
from funsearch.search.steer import steer
from funsearch.studies import reproduce, study
from funsearch.training import train

__all__ = [
    "add",
    "compare",
    "diff",
    "doctor",
    "evolve",
    "export",
    "init",
    "lineage",
    "list_candidates",
    "merge",
    "probe",
    "report",
    "reproduce",
    "runs",
    "show",
    "sql",
    "steer",
    "study",
    "test",
    "train",
    "ui",
    "watch",
]
