"""`funsearch compare`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Csv, Db, Json, Options, notify, print_table, say
from funsearch.cli.spec_options import Ood, spec_options
from funsearch.core import UsageError, unknown

if TYPE_CHECKING:
    from funsearch.compare import Comparison, Grid

Format = Annotated[
    str | None, Option("--format", metavar="csv|json|markdown|latex", help="Default: tables for a terminal.")
]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write .csv, .json, .md, .tex, or a figure: .png, .svg, .pdf.",
    ),
]
Figure = Annotated[
    str,
    Option(
        metavar="KIND",
        help="What -o draws: scores, samples, tokens, evaluations, progress (those three) or pareto:METRIC.",
    ),
]


def compare(
    specs: Annotated[
        list[str],
        Argument(
            metavar="SPEC...", help="Spec files, bundled names or Gymnasium ids. Several give one table."
        ),
    ],
    method: Annotated[
        list[str] | None, Option(help="Only methods with this word in their name, such as ppo or mutator.")
    ] = None,
    format_: Format = None,
    output: Outputs = None,
    figure: Figure = "scores",
    option: Options = None,
    ood: Ood = None,
    db: Db = DEFAULT_DB,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Compare evolved programs and trained policies on the same instances, on one task or several."""
    from funsearch.compare import compare

    format = chosen_format(format_, as_csv, as_json)
    check_outputs(output or (), db, figure)
    document: Comparison | Grid
    if len(specs) > 1:
        document = compare(specs, db=db, methods=method or (), options=spec_options(option, ood))
    else:
        document = compare(specs[0], db=db, methods=method or (), options=spec_options(option, ood))
    show(document, format, output or (), db, figure)


def chosen_format(format: str | None, as_csv: bool, as_json: bool) -> str | None:
    """What to print in place of tables for a terminal, if anything."""
    from funsearch.compare.formats import FORMATS

    formats = {name for name in (format, "csv" if as_csv else None, "json" if as_json else None) if name}
    if len(formats) > 1:
        raise UsageError("choose one of --format, --csv and --json; -o FILE writes further formats")
    for name in formats - FORMATS.keys():
        raise UsageError(unknown("format", name, FORMATS))
    return next(iter(formats), None)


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
