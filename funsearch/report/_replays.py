"""Having another process record the replays.

A slow episode, a crash in an environment or a missing simulator thus costs only the replays.
"""

import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from funsearch.core import FunsearchError
from funsearch.islands_db import Row
from funsearch.util.child import Child

_SECONDS = 60
_MAX_BYTES = 2_500_000
_UNLIMITED = "funsearch watch has no such limit"


@dataclass(frozen=True)
class Replays:
    scenes: Sequence[Row] = ()  # each as it was asked for, with a clip for each policy
    note: str = ""  # why some or all are missing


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
