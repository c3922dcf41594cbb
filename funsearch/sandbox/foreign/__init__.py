"""Evaluating OpenEvolve's and ShinkaEvolve's tasks, whose evaluators load the candidate themselves.

worker (judge, verdicts) -> server (server, watch) -> keeper -> leader (confinement) -> evaluator (runner)
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from funsearch.sandbox.kernel import Layers
    from funsearch.spec.model import ForeignTask

SHARED_BECAUSE = "another tool's evaluator loads the program itself"


def describe_task(task: ForeignTask, layers: Layers) -> str:
    """What a user must know before trusting such a task's scores."""
    settings = f", with settings from {task.config.name}" if task.config else ""
    limits = f"within {task.seconds:g} s and {task.memory_mb:,} MB"
    if task.unconfined and not (layers.seccomp and layers.landlock):
        confinement = f"They run {limits}, but may reach your files and the network."
    else:
        confinement = f"They run without the network, {limits}, and can write only to a scratch folder."
        confinement += " This machine lacks Landlock, so they can read your files." * (not layers.landlock)
    return (
        f"This is a task for {task.tool}{settings}. Its evaluator runs each candidate itself, so a candidate"
        f" could read the task's files and forge its own score: read the best program before you trust it."
        f" {confinement}"
    )
