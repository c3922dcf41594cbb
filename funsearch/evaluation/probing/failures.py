"""How a policy fails on one instance, for the user and for a model."""

import contextlib
import re
from typing import Any

from funsearch.core import Evaluation, Split, Status
from funsearch.core.instances import SIZE, Instance
from funsearch.evaluation import measure
from funsearch.evaluation.probing.saved import as_json
from funsearch.evaluation.probing.trials import Trials
from funsearch.evaluation.seeds import is_solved
from funsearch.samplers.model.inputs import abridged
from funsearch.sandbox.jobs import Target

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_KEPT_TEXT = 30_000  # characters of a picture: a grid of 160x160 fits
_LISTED_LAYOUT = 2_000


async def explain(trials: Trials, instance: Instance) -> dict[str, Any]:
    """Run the instance alone, with a trace. The result is the `failure` of `probe --json`."""
    space, subject, target = trials.space, trials.subject, Target(chosen=(instance,), trace=True)
    result = await measure.evaluate(trials.sandbox, subject, target)
    details = result.details[0] if result.details and space.plays else {}
    solved = result.score is not None and (trials.solved is None or is_solved(result.score, trials.solved))
    line = re.match(r"line (\d+): ", result.error)
    code = (subject.source or "").split("\n")[int(line[1]) - 1 : int(line[1])] if line else []
    return {
        "size": dict(instance.parameters).get(SIZE, details.get("size")),
        **as_json(instance),
        "where": ", ".join(space.label(*pair) for pair in instance.parameters) or f"seed {instance.seed}",
        "how": _how(result),
        "status": str(result.status),
        "score": result.score,
        "steps": details.get("steps"),
        "error": result.error,
        "line": int(line[1]) if line else None,
        "code": code[0].strip() if code else None,
        "feedback": result.feedback,
        "trace": result.trace,
        "picture": _picture(trials, instance, target.instances(space.spec)),
        "repeats": not solved,
    }


def in_words(failure: dict[str, Any]) -> str:
    """What went wrong, in one sentence."""
    if failure["score"] is None:
        code = f" (`{failure['code']}`)" if failure["code"] else ""
        return f"It fails ({failure['how']}): {failure['error']}{code}"
    endings = {
        "loop": "goes round in a loop until the step limit",
        "step limit": "reaches the step limit",
        "crash": "crashes",
        "stopped": "gives no more actions",
    }
    outcome = f"scores {failure['score']:.6g}"
    if failure["steps"] is not None:
        ending = endings.get(failure["how"], "ends the episode")
        outcome = f"{ending}, after {failure['steps']:,} steps, and {outcome}"
    return f"It {outcome}." + (f" The evaluator says: {failure['feedback']}" if failure["feedback"] else "")


def _how(result: Evaluation) -> str:
    if not result.ok:
        return "exception" if result.status is Status.ERROR else result.status.replace("_", " ")
    if not result.trace:
        return "low score"
    from funsearch.envs.traces import kind_of_failure

    return kind_of_failure(result.trace)


def _picture(trials: Trials, instance: Instance, made: Any) -> str:
    """The start of an episode as the environment draws it, or else what there is to quote of the instance."""
    if not isinstance(made, Split):
        return f"input: {abridged(trials.space.spec, made[0])}"
    from funsearch.envs.batch import make_batch

    with contextlib.closing(make_batch(made, 1)) as plain:
        legend = plain.world.picture_legend
    if legend is None:
        return instance.layout if len(instance.layout) <= _LISTED_LAYOUT else ""
    with contextlib.closing(make_batch(made, 1, render_mode="ansi")) as env:
        env.reset(seed=list(made.seeds))
        picture = _COLOURS.sub("", str((env.render() or [""])[0])).strip("\n")
    return "\n".join(filter(None, [picture[:_KEPT_TEXT], legend]))
