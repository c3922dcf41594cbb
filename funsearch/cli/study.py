"""`funsearch study`."""

from collections.abc import Mapping
from typing import Annotated, Any, cast

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Csv, Db, Json, Ray, notify, print_csv, print_json, print_table
from funsearch.cli.compare import Figure, Format, Outputs, check_outputs, chosen_format, show
from funsearch.cli.progress import showing_progress
from funsearch.core import FunsearchError, UsageError


def study(
    file: Annotated[str, Argument(metavar="FILE", help="A study's TOML file, or a bundled study's name.")],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say what is lacking, and what it would spend.")
    ] = False,
    quick: Annotated[bool, Option("--quick", help="Apply each method's `quick` table.")] = False,
    spec: Annotated[list[str] | None, Option(help="Only this task.")] = None,
    method: Annotated[list[str] | None, Option(help="Only this method.")] = None,
    seed: Annotated[list[int] | None, Option(help="Only this seed.")] = None,
    workers: Annotated[int | None, Option(min=1, max=1024, help="Cores to fill. Default: all.")] = None,
    jobs: Annotated[
        int | None, Option(min=1, max=1024, help="Runs at once. Default: as many as fill the cores.")
    ] = None,
    ray: Ray = None,
    format_: Format = None,
    output: Outputs = None,
    figure: Figure = "scores",
    db: Db = DEFAULT_DB,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Run specs x methods x seeds from a file, and print one table. Repeat the command to resume."""
    from funsearch.compare import Grid
    from funsearch.studies import study

    format = chosen_format(format_, as_csv, as_json)
    if dry_run and format not in (None, "json", "csv"):
        raise UsageError("--dry-run prints a table, CSV or JSON")
    check_outputs(output or (), db, figure)
    part: dict[str, Any] = {"specs": spec or (), "methods": method or (), "seeds": seed or (), "quick": quick}
    where: dict[str, Any] = {"db": db, "workers": workers, "jobs": jobs, "ray": ray}
    with showing_progress() as progress:
        found = study(file, dry_run=dry_run, **part, **where, notify=notify, progress=progress)
    if dry_run:
        _print_forecast(found, format)
        return
    show(cast(Grid, found), format, output or (), db, figure)
    if failed := found["failed"]:
        first = f"{failed[0]['method']} on {failed[0]['spec']}: {failed[0]['error']}"
        raise FunsearchError(
            f"{len(failed)} of the study's jobs failed, so the table lacks them. The first: {first}"
        )


def _print_forecast(found: Mapping[str, Any], format: str | None) -> None:
    from funsearch.studies.meter import duration

    def amount(value: float | None, form: str = ",") -> str:
        return "?" if value is None else f"{value:{form}}" if value else "-"

    def row(each: Mapping[str, Any]) -> list[str]:
        unit = "" if each.get("unit", "steps") == "steps" or not each["steps"] else f" {each['unit']}"
        seconds = duration(each["seconds"]) if each["seconds"] else amount(each["seconds"])
        runs = [f"{each['to_run']:,} of {each['runs']:,}", amount(each["to_test"])]
        spent = [amount(each["samples"]), amount(each["steps"]) + unit, amount(each["tokens"])]
        return [*runs, *spent, amount(each["cost"], ",.2f"), seconds]

    cells = found["cells"]
    if format == "json":
        print_json(found)
    elif format == "csv":
        print_csv(list(cells[0]), [list(each.values()) for each in cells])
    else:
        print_table(
            ["task", "method", "uses", "to run", "to test", "samples", "steps", "tokens", "cost", "run time"],
            [
                *([each["spec"], each["method"], each["uses"], *row(each)] for each in cells),
                ["total", "", "", *row(found["total"])],
            ],
            "\nNothing was run. A search may end before its budget. ?: nothing is stored yet to judge by.",
        )
    for note in found["notes"]:
        notify(note)
