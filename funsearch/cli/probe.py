"""`funsearch probe`."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from funsearch.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    Options,
    PolicyName,
    SpecName,
    notify,
    pairs,
    print_json,
    print_table,
    say,
)
from funsearch.cli.spec_options import Ood, spec_options
from funsearch.core import FunsearchError

_BAR = 20


def probe(
    spec: SpecName,
    policy: PolicyName = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="NAME=EASY:HARD", help="Where to look; or NAME=A,B,C. Repeatable."),
    ] = None,
    solved: Annotated[
        float | None, Option(metavar="SCORE", help="What an instance must score. Default: the spec's.")
    ] = None,
    budget: Annotated[int, Option(metavar="N", help="The most instances to try.")] = 10_000,
    time: Annotated[float, Option(metavar="SECONDS", help="The most CPU time for the search.")] = 120,
    seed: Annotated[int, Option(help="Chooses the instances.")] = 0,
    run: Annotated[int | None, Option(help="Whose best program. Default: the spec's latest.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="For the failing instance. Default: beside --db."),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the edge as .png, .svg or .pdf.")] = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 if a failure is found.")] = False,
    option: Options = None,
    ood: Ood = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Find the smallest instance on which a policy fails."""
    from funsearch.evaluation.probing import command

    result = command.probe(
        spec,
        policy,
        db=db,
        ranges={name: _range(text) for name, text in pairs(ranges, "--range").items()},
        solved=solved,
        budget=budget,
        time=time,
        seed=seed,
        run=run,
        output=output,
        plot=plot,
        options=spec_options(option, ood),
        notify=notify,
    )
    if as_json:
        print_json(result)
    else:
        flags = [each for value in option or () for each in ("--option", value)]
        flags += [] if db == DEFAULT_DB else ["--db", str(db)]
        _print_probe(result, [spec, str(policy or result["id"]), *flags])
    if check and result["failure"]:
        raise FunsearchError(f"{result['policy']} fails at {result['failure']['where']}")


def _range(text: str) -> Any:
    """`5:100` is a range, `a,b,c` a list of choices, and anything else one value."""
    ends = [_value(each) for each in text.split(":")]
    if len(ends) == 2 and not any(isinstance(each, str) for each in ends):
        return tuple(ends)
    values = [_value(each.strip()) for each in text.split(",")]
    return values * 2 if len(values) == 2 else values  # two numbers alone would be read as a range


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return {"True": True, "False": False}.get(text, text)


def _print_probe(result: Mapping[str, Any], arguments: list[str]) -> None:
    say(f"{result['policy']} on {result['spec']}\n", "bold")
    for edge in result["edges"]:
        print_table([edge["name"], "solved", "tried", ""], map(_row, edge["bands"]))
        say()
    for line in result["summary"]:
        say(line)
    if failure := result["failure"]:
        if failure["picture"]:
            say(f"\n{failure['picture']}")
        command = "test" if failure["steps"] is None else "watch"
        again = shlex.join(["funsearch", command, *arguments, "--instance", failure["file"]])
        say(f"\nSaved {failure['file']}. To see it again: {again}")


def _row(band: Mapping[str, Any]) -> list[Any]:
    solved, tried = band["solved"], band["tried"]
    filled = max(_BAR * solved // tried, solved > 0)  # full or empty only if all went one way
    values = band["from"] if band["from"] == band["to"] else f"{band['from']} to {band['to']}"
    return [values, solved, tried, "#" * filled + "." * (_BAR - filled)]
