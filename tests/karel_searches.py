"""Helpers for the tests of the searches in the Karel language."""

import dataclasses

import numpy as np

from funsearch.core import Split
from funsearch.learners.contract import Job
from funsearch.synthesis.karel import grammar, parse
from funsearch.synthesis.karel.language import END

# Too few steps to clear the room, so that no search ends early.
ENDLESS = Split("funsearch/Harvester-v0", 2, max_steps=30)


def rows(*bodies):
    symbols = [parse(f"DEF run m( {body} m)").symbols.ljust(grammar.WIDTH, bytes([END])) for body in bodies]
    return np.array([list(each) for each in symbols], np.uint8)


def reports(learner, job, **settings):
    """Each report's steps, returns, checkpoint and policies."""
    progress = learner.train(job, dataclasses.replace(learner.settings, **settings))
    return [(each.steps, each.returns, each.checkpoint(), each.policies()) for each in progress if each.steps]


def assert_repeatable(learner, **settings):
    whole = reports(learner, Job(ENDLESS, [4, 5], 4100), **settings)
    assert [report[0] for report in whole] == [2000, 4000, 4100]
    assert whole[-1][2].count(b'"evaluated": 4100') == 2
    assert reports(learner, Job(ENDLESS, [4, 5], 4100, whole[0][2]), **settings) == whole[1:]
    assert reports(learner, Job(ENDLESS, [5], 4100), **settings)[-1][3] == whole[-1][3][1:]
    assert whole[-1][3][0] != whole[-1][3][1]
