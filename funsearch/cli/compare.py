"""`funsearch compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from funsearch.cli.common import DEFAULT_DB, Csv, Db, Json, Options, SpecName, notify, pairs, print_table, say
from funsearch.core import UsageError
from funsearch.util.files import check_output


def compare(
    spec: SpecName,
    method: Annotated[
        list[str] | None, Option(help="Only methods with this word in their name, such as ppo or mutator.")
    ] = None,
    format_: Annotated[
        str | None,
        Option("--format", metavar="csv|json|markdown|latex", help="Default: tables for a terminal."),
    ] = None,
    output: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also write .csv, .json, .md, .tex, or a plot: .png, .svg, .pdf.",
        ),
    ] = None,
    option: Options = None,
    db: Db = DEFAULT_DB,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Compare a spec's evolved programs and trained policies on the same instances."""
    from funsearch.compare import compare, render, save
    from funsearch.compare.formats import tables

    formats = {format_, "csv" * as_csv, "json" * as_json} - {None, ""}
    if len(formats) > 1:
        raise UsageError("choose one of --format, --csv and --json; -o FILE writes further formats")
    for path in output or ():
        check_output(path, db)
    comparison = compare(spec, db=db, methods=method or (), options=pairs(option))
    text = render(comparison, str(formats.pop())) if formats else None
    for path in output or ():
        save(comparison, path)
        notify(f"Wrote {path}")
    if text is not None:
        print(text, end="")
    else:
        for title, header, rows in tables(comparison):
            say(title, "bold")
            print_table(header, rows)
            say()
    for note in comparison["notes"]:
        notify(f"Note: {note}")
