"""Whole experiments from one file (docs/studies.md). The TOML files here are the paper's."""

from funsearch.studies.reproduce import reproduce
from funsearch.studies.run import study

__all__ = ["reproduce", "study"]
