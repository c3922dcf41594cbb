"""A worker process: it loads the spec, then judges one candidate at a time for the coordinator."""

import contextlib
import gc
import os
import pickle
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from funsearch.core import Evaluation, FunsearchError
from funsearch.sandbox import codec
from funsearch.sandbox.clock import ClockReadings
from funsearch.sandbox.jobs import Briefing, Job
from funsearch.sandbox.judge import Judge, pack
from funsearch.sandbox.kernel import die_with_parent
from funsearch.sandbox.randomness import remove_entropy
from funsearch.spec.loader import load_recipe


def _judge(briefing: Briefing) -> Callable[[Job], Evaluation]:
    if briefing.task:
        from funsearch.sandbox.foreign.judge import TaskJudge

        return TaskJudge(briefing.task, briefing.recipe.text, briefing.layers).evaluate
    remove_entropy()  # before the spec runs: every worker must draw the same top-level data
    clocks = ClockReadings()  # likewise, since it may import a clock by name
    return Judge(load_recipe(briefing.recipe), briefing.layers, clocks).evaluate


def main(fd: int, parent: int) -> None:
    die_with_parent(parent)
    os.set_inheritable(fd, False)
    with contextlib.suppress(OSError):  # when memory runs out, the kernel should spare the coordinator
        Path("/proc/self/oom_score_adj").write_text("900")
    os.dup2(1, 2)  # to the null device: an evaluator's chatter would tear the display

    def request() -> Any:
        return pickle.loads(codec.decode(codec.receive(fd)))  # from the coordinator, never from a candidate

    try:
        evaluate = _judge(request())
        gc.freeze()
        codec.send(fd, codec.encode(None))
        while True:
            codec.send(fd, pack(evaluate(request())))
    except (EOFError, ConnectionError):
        pass  # the coordinator is done, or the fork server died and the coordinator will start us afresh
    except FunsearchError as error:
        codec.send(fd, codec.encode(str(error)))
        os.read(fd, 1)
    except Exception:  # a bug of ours, which the coordinator raises
        codec.send(fd, codec.encode([traceback.format_exc()]))
        os.read(fd, 1)
