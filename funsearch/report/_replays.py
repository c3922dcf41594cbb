"""Choosing episodes to replay, and having another process record them.

A slow episode, a crash in an environment or a missing simulator thus costs only the replays.
"""

import json
import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from funsearch.core import FunsearchError
from funsearch.evaluation.seeds import is_solved
from funsearch.islands_db import Row
from funsearch.report._study import Study, Tested
from funsearch.util.child import Child

_SECONDS = 60
_MAX_BYTES = 2_500_000
_UNLIMITED = "funsearch watch has no such limit"


@dataclass(frozen=True)
class Replays:
    scenes: Sequence[Row] = ()  # split, instance, and a clip for each policy
    note: str = ""  # why some or all are missing


def request(study: Study, db: Path, count: int, spec: Path | None) -> Row | str:
    """What the recorder is to play, or else the reason that there is nothing."""
    if not study.is_policy:
        return "This spec scores a function, so it has no episodes to replay."
    if not count:
        return "Replays were turned off with --replays 0."
    policies = [Tested(study.best["id"], study.results)] if study.best else []
    titles = [f"Program #{study.best['id']} ({study.best['sampler']})"] if study.best else []
    if network := _network(study):
        policies.append(network[0])
        titles.append(network[1])
    if not policies:
        return "There is no program or trained policy to replay yet."
    # Not a split that is yet to be tested: a search may still be running, or was told to keep off it.
    split = next((name for name in ("ood", "validation", "heldout") if name in policies[0].results), "train")
    scores: list[Sequence[float]] = [
        each.results[split]["scores"] if split in each.results else [] for each in policies
    ]
    if study.best and split not in study.results:
        scores[0] = study.best["scores"]
    return {
        "db": str(db),
        "spec": study.spec["id"],
        "file": spec and str(spec),
        "split": split,
        "instances": failed_first(scores, study.spec["solved"])[:count],
        "policies": list(zip([each.id for each in policies], titles, strict=True)),
    }


def failed_first(scores: Sequence[Sequence[float]], solved: float | None) -> list[int]:
    """Instances that the first policy failed, worst first; then the second's failures; then the rest.

    Where the spec does not say what solved means, they are simply in the order of their scores.
    """
    count = max(1, *map(len, scores))

    def rank(score: float) -> float:
        return math.inf if solved is not None and is_solved(score, solved) else score

    return sorted(range(count), key=lambda i: [rank(each[i]) for each in scores if len(each) == count])


def _network(study: Study) -> tuple[Tested, str] | None:
    """The policy with the best score on train, which is how the program was chosen too."""
    trained = [(policy, each.training["method"]) for each in study.baselines for policy in each.policies]
    scores = [
        policy.results["train"]["score"] if "train" in policy.results else None for policy, _ in trained
    ]
    if not trained:
        return None
    policy, method = trained[max(range(len(trained)), key=lambda i: (scores[i] is not None, scores[i] or 0))]
    return policy, f"Trained policy {policy.id} ({method})"


class Recording:
    """Starts at once. `replays` is None until it has ended."""

    def __init__(self, wanted: Row) -> None:
        self.wanted = wanted
        self.replays: Replays | None = None
        self._child = Child()
        self._late = False
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

    def wait(self) -> Replays:
        self._thread.join()
        return self.replays or Replays()

    def stop(self) -> None:
        self._child.kill()
        self._thread.join()

    def _give_up(self) -> None:
        self._late = True
        self._child.kill()

    def _record(self) -> None:
        scenes: list[Row] = []
        note, size = "", 0
        timer = threading.Timer(_SECONDS, self._give_up)
        timer.daemon = True
        timer.start()
        try:
            with self._child:
                recorded: Iterator[Row | str] = self._child.results(_scenes, self.wanted)
                for scene in recorded:
                    size += len(json.dumps(scene))
                    if isinstance(scene, str):
                        note = scene
                    elif size <= _MAX_BYTES:
                        scenes.append(scene)
                    else:
                        note = f"Replays beyond {_MAX_BYTES / 1e6} MB are left out; {_UNLIMITED}."
                        break
        except FunsearchError as error:
            late = f"Recording stopped after {_SECONDS} seconds; {_UNLIMITED}."
            note = late if self._late else f"Replays are left out: {error}."
        finally:
            timer.cancel()
            self.replays = Replays(scenes, note)


def _scenes(wanted: Row) -> Iterator[Row | str]:
    from funsearch.report._recorder import scenes  # only the child needs what this imports

    yield from scenes(wanted)
