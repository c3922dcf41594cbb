"""A released import path for `funsearch.learners.methods`."""

from funsearch.learners.methods import METHODS, Method

__all__ = ["METHODS", "Method"]
