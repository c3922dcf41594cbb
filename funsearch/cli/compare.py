"""`funsearch compare`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Csv, Db, Json, Options, notify, pairs, print_table, say
from funsearch.core import UsageError

if TYPE_CHECKING:
    from funsearch.compare import Comparison, Grid

Figure = Annotated[
    str,
    Option(
        metavar="KIND",
        help="What -o draws: scores, samples, tokens, evaluations, progress (those three) or pareto:METRIC.",
    ),
]


def compare(
    specs: Annotated[
        list[str], Argument(metavar="SPEC...", help="Spec files or bundled names. Several give one table.")
    ],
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
            help="Also write .csv, .json, .md, .tex, or a figure: .png, .svg, .pdf.",
        ),
    ] = None,
    figure: Figure = "scores",
    option: Options = None,
    db: Db = DEFAULT_DB,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Compare evolved programs and trained policies on the same instances, on one task or several."""
    from funsearch.compare import compare

    formats = [name for name in (format_, "csv" if as_csv else None, "json" if as_json else None) if name]
    if len(set(formats)) > 1:
        raise UsageError("choose one of --format, --csv and --json; -o FILE writes further formats")
    check_outputs(output or (), db, figure)
    document: Comparison | Grid
    if len(specs) > 1:
        document = compare([*specs], db=db, methods=method or (), options=pairs(option))
    else:
        document = compare(specs[0], db=db, methods=method or (), options=pairs(option))
    show(document, formats[0] if formats else None, output or (), db, figure)


def check_outputs(paths: Sequence[Path], db: Path, figure: str = "scores") -> None:
    """Refuse, before any work is done, what `show` could not write."""
    from funsearch.compare import files

    for path in paths:
        files.check(path, figure, db)
    if figure != "scores" and not any(path.suffix.lower() in files.PICTURES for path in paths):
        raise UsageError("--figure needs a file to draw in, such as -o figure.pdf")


def show(
    document: Comparison | Grid, format: str | None, paths: Sequence[Path], db: Path, figure: str = "scores"
) -> None:
    """Write the files, and print the document in this format or else as tables, and then its notes."""
    from funsearch.compare import render, save
    from funsearch.compare.tables import tables

    text = render(document, format) if format else None
    for path in paths:
        save(document, path, figure=figure, db=db)
        notify(f"Wrote {path}")
    if text is not None:
        print(text, end="")
    else:
        for table in tables(document):
            say(table.title, "bold")
            print_table(table.header, table.rows)
            say()
    for note in document["notes"]:
        notify(f"Note: {note}")
