"""`funsearch steer`."""

from typing import Annotated

from typer import Option

from funsearch.cli.common import DEFAULT_DB, Db, Json, print_json, say


def steer(
    run: Annotated[int | None, Option(help="Default: the latest.")] = None,
    hint: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Advice that every later prompt carries. Repeatable.")
    ] = None,
    add: Annotated[
        list[str] | None,
        Option(metavar="POLICY", help="A program for every island: a file or an id. Repeatable."),
    ] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Add a hint or a program to a running or stopped run."""
    from funsearch.search.steer import steer

    result = steer(run, hint=hint, add=add, db=db)
    if as_json:
        print_json(result)
    elif result["running"]:
        say(f"Run {result['run']} is running, and takes this in now.")
    else:
        say(f"Run {result['run']} takes this in when it goes on: repeat its command, with a larger budget.")
