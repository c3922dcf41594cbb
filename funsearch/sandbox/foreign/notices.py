"""What the user is told at the start of a run of another tool's task."""

import os
from collections.abc import Sequence
from pathlib import Path

from funsearch.core import Evaluation
from funsearch.sandbox.kernel import Layers
from funsearch.spec.kinds import ForeignTask

Findings = Sequence[Sequence[str]]
"""Pairs of a kind and a path: one of `_REFUSED`, `used` for a file of the program that was opened, or
`heard` to show that listening worked."""

_REFUSED = {
    "network": "the network (--option network=yes allows it)",
    "gpu": "the GPU, {paths} (--option gpu=yes allows it)",
    "read": "reading {paths} (--option read={option} allows it)",
    "original": "your own {paths}, which the candidate's files replace (the evaluator must find those through"
    " its argument, its `__file__` or its working directory)",
    "write": "writing {paths} (no option allows it: write below the working directory, HOME or TMPDIR)",
    "call": "the system call {paths} (no option allows it)",
}
_SET_FOR_IT = frozenset({"HOME", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH"})
_MOST_NAMED = 5


def describe_task(task: ForeignTask, layers: Layers) -> str:
    """What a user must know before trusting such a task's scores."""
    settings = f", with settings from {task.config.name}" if task.config else ""
    sentences = [
        f"This is a task for {task.tool}{settings}. Its evaluator runs each candidate itself, so a candidate"
        " could read the task's files and forge its own score: read the best program before you trust it.",
        *_on_confinement(task, layers),
    ]
    if len(task.files) > 1:
        sentences.append(f"The program has {len(task.files)} files, in {task.root}.")
    if task.reads_initial:
        sentences.append(
            f"The evaluator names {task.program.name}, so it finds the initial program there, and the"
            " candidate in a second copy of the folder."
        )
    return " ".join([*sentences, *_on_variables(task)])


def _on_confinement(task: ForeignTask, layers: Layers) -> list[str]:
    limits = f"within {task.seconds:g} s and {task.memory_mb:,} MB"
    if task.unconfined and not (layers.seccomp and layers.landlock):
        sentences = [f"They run {limits}, but may reach your files and the network."]
    else:
        network = "with the network, as you allowed" if task.access.network else "without the network"
        sentences = [f"They run {network}, {limits}, and can write only to a scratch folder."]
        if not layers.landlock:
            sentences.append("This machine lacks Landlock, so they can read your files.")
    if task.access.gpu:
        sentences.append("They may use the GPUs, as you allowed.")
    return sentences


def _on_variables(task: ForeignTask) -> list[str]:
    from funsearch.sandbox.foreign.software import variables_for

    sentences = []
    if task.access.variables:
        sentences.append(
            f"They can read the environment's {', '.join(task.access.variables)}, as you allowed."
        )
    given = variables_for(task).keys() | _SET_FOR_IT
    if withheld := sorted(task.variables_read.intersection(os.environ) - given):
        option = os.pathsep.join([*task.access.variables, *withheld])
        sentences.append(
            f"Warning: the task's code reads {', '.join(withheld)}, which you have set but it does not get"
            f" (--option env={option} allows it)."
        )
    return sentences


def refusals(task: ForeignTask, result: Evaluation, findings: Findings) -> str:
    """What the confinement refused, and what would allow it; empty if nothing."""
    if result.score:  # runtimes try many a system call that they can do without
        findings = [each for each in findings if each[0] != "call"]
    parts = []
    for kind, words in _REFUSED.items():
        if paths := [path for each, path in findings if each == kind]:
            option = os.pathsep.join([*map(str, task.readable), *paths[:_MOST_NAMED]])
            parts.append(words.format(paths=_listed(paths), option=option))
    return f"The confinement refused the seed's evaluation {'; '.join(parts)}." if parts else ""


def on_seed(task: ForeignTask, result: Evaluation, findings: Findings, compiler: str) -> list[str]:
    """Warnings about a seed's evaluation, which may have a score although it went wrong."""
    notices = []
    if refused := refusals(task, result, findings):
        notices.append(f"Warning: its score may be wrong, and every candidate's too. {refused}")
    if not result.ok:
        return notices
    if compiler:
        notices.append(f"Warning: a compiler failed in the seed's evaluation:\n{compiler}")
    used = {Path(path) for kind, path in findings if kind == "used"}
    unused = [str(path.relative_to(task.root)) for path in task.files if path not in used]
    if unused and any(kind == "heard" for kind, _ in findings):
        notices.append(
            f"The seed's evaluation did not open {_listed(unused)}: edits there may change nothing."
        )
    if missing := [name for name in task.features if name not in result.metrics and name != "diversity"]:
        notices.append(
            f"Warning: the configuration's feature_dimensions has {_listed(missing)}, which the evaluator did"
            f" not return for the seed. It returned {_listed(list(result.metrics))}."
        )
    return notices


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
