"""The command line: wiring and display only. Commands import what they need when they run."""

import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from funsearch import __version__
from funsearch.cli import (
    add,
    assess,
    browse,
    compare,
    evolve,
    merge,
    probe,
    project,
    report,
    reproduce,
    serve,
    steer,
    study,
    train,
)
from funsearch.cli.common import Command
from funsearch.core import FunsearchError, UsageError
from funsearch.util.text import visible

app = typer.Typer(
    name="funsearch",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (
    evolve.evolve,
    steer.steer,
    assess.test,
    assess.watch,
    probe.probe,
    train.train,
    add.add,
    compare.compare,
    study.study,
    reproduce.reproduce,
    report.report,
    report.ui,
    browse.export,
    browse.runs,
    browse.list_,
    browse.show,
    browse.lineage,
    browse.diff,
    browse.sql,
    merge.merge,
    project.init,
    serve.serve,
    project.doctor,
):
    app.command(_command.__name__.rstrip("_"), cls=Command)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"funsearch {__version__}")
        raise typer.Exit


@app.callback()
def _funsearch(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Evolve readable programs and test them out of distribution. Try: funsearch evolve sparse_maze"""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # small arrays only; idle threads would spin
    gc.set_threshold(50_000)  # at the default, collecting takes a fifth of the time that imports do
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="funsearch")
    except FunsearchError as error:
        print(f"Error: {visible(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # A Ctrl-C that met the `exec` of a string, as in making a dataclass, counts as unhandled until the
        # next one runs, and `python -m` would then end by the signal instead of with our status.
        exec("")
        gc.freeze()  # or the exit would go through every library's objects several times
