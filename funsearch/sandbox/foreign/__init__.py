"""Evaluating OpenEvolve's and ShinkaEvolve's tasks, whose evaluators load the candidate themselves.

worker (judge, verdicts) -> server (server, watch) -> keeper (keeper, scratch, refusals)
    -> leader (confinement, calls) -> evaluator (runner)
"""

from funsearch.sandbox.foreign.notices import describe_task as describe_task

SHARED_BECAUSE = "another tool's evaluator loads the program itself"
