"""`funsearch report` and `funsearch ui`."""

import json
import signal
from pathlib import Path
from typing import Annotated

from typer import Option

from funsearch.cli.common import DEFAULT_DB, Db, Json, notify, print_json, say

Replays = Annotated[int, Option(metavar="N", help="Instances to replay, up to 10; 0 for none.")]
SpecFile = Annotated[
    Path | None, Option("--spec", metavar="FILE", help="The spec, if it has moved. Replays run it.")
]


def report(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file.")] = Path("report.html"),
    run: Annotated[int | None, Option(help="Default: the latest.")] = None,
    replays: Replays = 3,
    spec: SpecFile = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write a run as one HTML file that works offline."""
    from funsearch.report import report

    result = report(output, db=db, run=run, replays=replays, spec=spec)
    for note in result["notes"]:
        notify(note)
    if as_json:
        print_json(result)
    else:
        say(f"Wrote {output} ({result['bytes'] / 1e6:.1f} MB).")


def ui(
    port: Annotated[int, Option(help="On 127.0.0.1; 0 for any free one.")] = 0,
    replays: Replays = 3,
    spec: SpecFile = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Browse the database, and follow a running search, until Ctrl-C."""
    from funsearch.report import ui

    with ui(db=db, port=port, replays=replays, spec=spec) as viewer:
        print(json.dumps({"url": viewer.url}) if as_json else viewer.url, flush=True)
        notify(f"Serving {db}, read-only. Ctrl-C ends it.")
        while True:
            signal.pause()
