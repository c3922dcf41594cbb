"""Choosing episodes to replay, and having another process record them.

A slow episode, a crash in an environment or a missing simulator thus costs only the replays.
"""

import json
import math
import os
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.evaluation.measure import SOLVED
from funsearch.islands_db import Row
from funsearch.report._study import Study, Tested
from funsearch.sandbox.process import command

_SECONDS = 60
_MAX_BYTES = 2_500_000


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
    cast = [Tested(study.best["id"], study.results)] if study.best else []
    titles = [f"Program #{study.best['id']} ({study.best['sampler']})"] if study.best else []
    if network := _network(study):
        cast.append(network[0])
        titles.append(network[1])
    if not cast:
        return "There is no program or trained policy to replay yet."
    # Not a split that is yet to be tested: a search may still be running, or was told to keep off it.
    split = next((name for name in ("ood", "validation", "heldout") if name in cast[0].results), "train")
    scores: list[Sequence[float]] = [
        each.results[split]["scores"] if split in each.results else [] for each in cast
    ]
    if study.best and split not in study.results:
        scores[0] = study.best["scores"]
    return {
        "db": str(db),
        "spec": study.spec["id"],
        "file": spec and str(spec),
        "split": split,
        "instances": failed_first(scores)[:count],
        "policies": list(zip([each.id for each in cast], titles, strict=True)),
    }


def failed_first(scores: Sequence[Sequence[float]]) -> list[int]:
    """Instances that the first policy failed, worst first; then the second's failures; then the rest."""
    count = max(1, *map(len, scores))
    solved = SOLVED if all(max(each, default=0) <= 2 - SOLVED for each in scores) else math.inf
    return sorted(range(count), key=lambda i: [min(each[i], solved) for each in scores if len(each) == count])


def _network(study: Study) -> tuple[Tested, str] | None:
    """The policy with the best score on train, which is how the program was chosen too."""
    trained = [(policy, each.training["method"]) for each in study.baselines for policy in each.policies]
    scores = [policy.results.get("train", {}).get("score") for policy, _ in trained]
    if not trained:
        return None
    policy, method = trained[max(range(len(trained)), key=lambda i: (scores[i] is not None, scores[i] or 0))]
    return policy, f"Trained policy {policy.id} ({method})"


class Recording:
    """Starts at once. `replays` is None until it has ended."""

    def __init__(self, wanted: Row) -> None:
        self.wanted = wanted
        self.replays: Replays | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._started = threading.Event()
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

    def wait(self) -> Replays:
        self._thread.join()
        return self.replays or Replays()

    def stop(self) -> None:
        self._started.wait()
        if self._process is not None:
            self._process.kill()
        self._thread.join()

    def _record(self) -> None:
        # The kernel ends the recorder with the thread that started it, so that is this one.
        try:
            self._process = process = subprocess.Popen(
                command("funsearch.report._recorder", os.getpid()),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            self.replays = Replays(note=f"The recorder could not start: {error.strerror}.")
            return
        finally:
            self._started.set()
        try:
            output = process.communicate(json.dumps(self.wanted).encode(), _SECONDS)[0]
            note = f"The recorder ended with status {process.returncode}." if process.returncode else ""
        except subprocess.TimeoutExpired:
            process.kill()
            output = process.communicate()[0]
            note = f"Recording stopped after {_SECONDS} seconds; funsearch watch has no such limit."
        self.replays = _read(output, note)


def _read(output: bytes, note: str) -> Replays:
    if len(output) > _MAX_BYTES:
        note = f"Replays beyond {_MAX_BYTES / 1e6} MB are left out; funsearch watch has no such limit."
    lines: list[dict[str, Any]] = [json.loads(line) for line in output[:_MAX_BYTES].split(b"\n")[:-1]]
    return Replays(
        [each for each in lines if "clips" in each], lines[-1].get("note", note) if lines else note
    )
