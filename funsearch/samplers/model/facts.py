"""What a model must know beside the task's text: the inputs, the score and the limits.

It all comes from the spec and its `train` split. Of the evaluator, only its parameters' names are read.
"""

import ast
import importlib.util
import textwrap
from functools import lru_cache

from funsearch.code.source import children
from funsearch.core import Split
from funsearch.samplers.model.inputs import describe_inputs
from funsearch.sandbox.limits import FUEL_PER_STEP, Limits, usable_packages
from funsearch.spec.kinds import ForeignTask, PlanTask
from funsearch.spec.model import Spec

_REDUCTIONS = {"mean": "the mean over", "sum": "the sum over", "last": "that on the last of"}
_USUAL_MODULES = ("math", "random", "itertools", "collections", "heapq", "functools", "time")
_COMMON_PACKAGES = ("numpy", "scipy", "numba", "sklearn", "pandas", "networkx", "sympy", "jax", "torch")


@lru_cache(maxsize=8)
def facts(spec: Spec) -> str:
    """A list in Markdown. Raises `FunsearchError` if the spec's environment cannot be made."""
    if isinstance(spec.kind, ForeignTask):
        items = _foreign(spec, spec.kind)
    else:
        items = [*_instances(spec), _score(spec), _helpers(spec), *_limits(spec)]
    return "\n".join("- " + textwrap.indent(item, "  ").lstrip() for item in items if item)


def _instances(spec: Spec) -> list[str]:
    train = spec.split("train")
    if not isinstance(train, Split):
        return [describe_inputs(spec, train)]
    from funsearch.samplers.model.spaces import describe_episodes

    seed = _definitions(spec, spec.seed).get(spec.function)
    parameters = [each.arg for each in seed.args.args] if isinstance(seed, ast.FunctionDef) else []
    name, plans = next(iter(parameters), "obs"), isinstance(spec.kind, PlanTask)
    episodes, *spaces = describe_episodes(train, name, plans=plans)
    if plans:
        calls = "is called once for each episode, and returns a list of all its actions."
    elif seed and _yields(seed):
        calls = (
            f"is a generator, started once for each episode. `{name} = yield action` takes one step and"
            " gets the next observation; local variables last; returning ends the episode."
        )
    elif len(parameters) > 1:
        calls = (
            f"is called at each step and returns an action. `{parameters[1]}` is a dictionary that starts"
            " empty and lasts for the episode."
        )
    else:
        calls = (
            "is called at each step and returns an action. It may add a second parameter, `memory`: a"
            " dictionary that starts empty and lasts for the episode."
        )
    return [episodes, f"`{spec.function}` {calls}", *spaces]


def _yields(node: ast.AST) -> bool:
    """Whether a function is a generator, whatever the functions inside it are."""
    inner = (each for each in children(node) if not isinstance(each, ast.FunctionDef | ast.Lambda))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, inner))


def _score(spec: Spec) -> str:
    run, train = spec.run, spec.split("train")
    count, unit = (train.episodes, "episode") if isinstance(train, Split) else (len(train), "input")
    sentences = [" ".join(run.meaning.split()), "Higher is better."]
    if count > 1:
        sentences.append(f"A program's score is {_REDUCTIONS[run.reduce]} the {unit}s.")
    if run.solved is not None:
        sentences.append(f"An {unit} is solved at a score of {run.solved:.10g} or more.")
    if run.optimum is not None and spec.inputs is None:  # it is the optimum of the spec's own inputs
        sentences.append(f"The best possible score is {run.optimum:.10g}.")
    sentences.append(f"A program that fails or exceeds a limit on any {unit} gets no score.")
    return " ".join(filter(None, sentences))


def _helpers(spec: Spec) -> str:
    """The spec's own functions that the seed calls, where the task's text leaves them out."""
    tree, shown = spec.form.tree(spec.seed), _definitions(spec, spec.preface) | _definitions(spec, spec.seed)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} if tree else set()
    lines = [
        f"`{name}({ast.unparse(node.args)})`: {' '.join((ast.get_docstring(node) or '').split())}".rstrip(
            ": "
        )
        for name, node in _definitions(spec, spec.prelude).items()
        if name in used and name not in shown
    ]
    return "\n".join(["Defined already:", *lines]) if lines else ""


def _definitions(spec: Spec, source: str) -> dict[str, ast.FunctionDef]:
    tree = spec.form.tree(source)
    return {node.name: node for node in (tree.body if tree else []) if isinstance(node, ast.FunctionDef)}


def _limits(spec: Spec) -> list[str]:
    limits, unit = Limits.of(spec), "episode" if isinstance(spec.split("train"), Split) else "input"
    fuel = f" and {limits.fuel:,} loop turns and function calls" if limits.fuel else ""
    if fuel and spec.kind.interface == "step":
        fuel += f" (plus {FUEL_PER_STEP:,} for each step)"
    packages = usable_packages(spec)
    return [
        f"For each {unit} the program has {limits.cpu_seconds:g} s of CPU time{fuel}, over all calls."
        f" It has one core and {limits.memory_mb:,} MB of memory. `time.time()` counts this CPU time.",
        f"It may import {', '.join(packages)}, and the standard library's modules for computing"
        f" ({', '.join(_USUAL_MODULES)} and the like). It has no files, network, threads or processes.",
    ]


def _foreign(spec: Spec, task: ForeignTask) -> list[str]:
    stages = " for each stage of evaluation" if task.thresholds else " for its whole evaluation"
    installed = [name for name in _COMMON_PACKAGES if importlib.util.find_spec(name)]
    packages = f"It may import the standard library, and of the common packages only {', '.join(installed)}."
    return [
        "The task's own evaluator chooses the inputs and computes the score. Higher is better."
        " A program that fails or exceeds a limit gets no score.",
        f"The program has {task.seconds:g} s{stages} and {task.memory_mb:,} MB of memory. Count on one core.",
        packages if any(path.suffix == ".py" for path in task.files) else "",
        "It may use the network." if task.access.network else "",
        "It may use a GPU." if task.access.gpu else "",
    ]
