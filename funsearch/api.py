"""The functions behind the commands, for scripts and notebooks. Each returns what `--json` prints."""

from funsearch.assess import test
from funsearch.browse import diff, lineage, list_candidates, runs, show, sql
from funsearch.compare import compare
from funsearch.doctor import doctor
from funsearch.export import export
from funsearch.report import report, ui
from funsearch.reproduce import reproduce
from funsearch.scaffold import init
from funsearch.search.evolve import evolve
from funsearch.training import train
from funsearch.watch import watch

__all__ = [
    "compare",
    "diff",
    "doctor",
    "evolve",
    "export",
    "init",
    "lineage",
    "list_candidates",
    "report",
    "reproduce",
    "runs",
    "show",
    "sql",
    "test",
    "train",
    "ui",
    "watch",
]
