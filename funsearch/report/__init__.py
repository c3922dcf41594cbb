"""The views of a database: `report` writes them as one file, and `ui` serves them. Both only read."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from funsearch.core import UsageError
from funsearch.islands_db import DEFAULT_PATH

if TYPE_CHECKING:
    from funsearch.report._server import Viewer

__all__ = ["report", "ui"]

_MAX_REPLAYS = 10


def report(
    output: str | Path = "report.html",
    *,
    db: str | Path = DEFAULT_PATH,
    run: int | None = None,
    replays: int = 3,
    spec: str | Path | None = None,
) -> dict[str, Any]:
    """Write one run, by default the latest, as an HTML file that needs no network.

    Args:
        output: the file.
        db: the database, which is only read.
        run: its id. Without any run, the latest training is shown.
        replays: how many instances to animate, up to 10.
        spec: the run's spec file, if that has moved.

    Returns:
        What `--json` prints. Its `notes` say what the file leaves out.

    Raises:
        FunsearchError: there is no such database or run, or the file cannot be written.
    """
    from funsearch.report._document import write

    return write(Path(output), Path(db), run, _checked(replays), _found(spec))


def ui(
    *, db: str | Path = DEFAULT_PATH, port: int = 0, replays: int = 3, spec: str | Path | None = None
) -> Viewer:
    """Serve the database on 127.0.0.1, from a thread.

    Args:
        db: the database, which is only read.
        port: 0 takes any that is free.
        replays: how many instances to animate, up to 10.
        spec: a run's spec file, if that has moved.

    Returns:
        The server, whose address is `url`. `close()` it, or use it in `with`.

    Raises:
        FunsearchError: there is no such database, or the port is taken.
    """
    from funsearch.report._server import Viewer

    if not 0 <= port <= 65535:
        raise UsageError(f"the port must lie between 0 and 65535, not {port}")
    return Viewer(Path(db), port, _checked(replays), _found(spec))


def _checked(replays: int) -> int:
    if not 0 <= replays <= _MAX_REPLAYS:
        raise UsageError(f"replays must lie between 0 and {_MAX_REPLAYS}, not {replays}")
    return replays


def _found(spec: str | Path | None) -> Path | None:
    from funsearch.spec.loader import find_spec

    return None if spec is None else find_spec(spec)
