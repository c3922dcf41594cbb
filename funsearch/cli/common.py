"""Options that several commands share, and output in which untrusted text stays text."""

from __future__ import annotations

import functools
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from funsearch.core import UsageError
from funsearch.util.text import csv_text, visible

if TYPE_CHECKING:
    from rich.console import Console

DEFAULT_DB = Path("funsearch.db")  # as in islands_db, which is too slow an import for --help
Db = Annotated[Path, typer.Option("--db", metavar="FILE", help="The database.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
SpecName = Annotated[
    str, typer.Argument(metavar="SPEC", help="A spec file, a bundled spec's name, or a Gymnasium id.")
]
PolicyName = Annotated[
    str | None,
    typer.Argument(
        metavar="[POLICY]",
        help="A .py file, an id, or your own as MODULE:NAME. Default: the latest run's best.",
    ),
]
Options = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME=VALUE", help="An option that the spec reads.")
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over the Ray cluster at HOST:PORT, or `auto`."),
]
Workers = Annotated[int | None, typer.Option(min=1, max=1024, help="Sandboxes at once. Default: the cores.")]

_RICH_ROWS = 200  # Rich takes a millisecond to lay out each row


class Command(TyperCommand):
    """Refuses a second database, of which Click would take the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parser = self.make_parser(ctx)
        for option in self.params:
            if isinstance(option, TyperOption) and "--db" in option.opts and not option.multiple:
                parser.add_option(obj=option, opts=["--db"], dest="every_db", action="append")
        given = parser.parse_args(args=list(args))[0].get("every_db", [])
        if len({Path(name).resolve() for name in given}) > 1:
            raise UsageError(
                f"{self.name} takes one --db, not {' and '.join(given)}. To use several databases together,"
                " join them first: funsearch merge DB... --db all.db"
            )
        return super().parse_args(ctx, args)


@functools.cache
def console(*, stderr: bool = False) -> Console:
    """Never reads markup. Away from a terminal it never wraps, so that nothing is cut from a log."""
    from rich.console import Console

    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, width=None if terminal else 10_000
    )


def say(text: object = "", style: str | None = None) -> None:
    console().print(visible(text), style=style, soft_wrap=True)


def notify(message: str) -> None:
    console(stderr=True).print(visible(message), style="yellow" if message.startswith("Warning") else None)


def print_code(text: str, language: str = "python") -> None:
    if not sys.stdout.isatty():
        print(visible(text).rstrip("\n"))
        return
    from rich.syntax import Syntax

    console().print(Syntax(visible(text).rstrip("\n"), language, theme="ansi_dark", word_wrap=True))


def print_json(document: Any) -> None:
    print(json.dumps(_jsonable(document), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], caption: str | None = None) -> None:
    cells = [[visible(number(cell)) for cell in row] for row in [headers, *rows]]
    if len(cells) > _RICH_ROWS:
        widths = [min(max(map(len, column)), 80) for column in zip(*cells, strict=True)]
        print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
    else:
        from rich import box
        from rich.table import Column, Table

        columns = [Column(header, overflow="fold") for header in cells[0]]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for row in cells[1:]:
            table.add_row(*row)
        console().print(table)
    if caption:
        say(caption, "dim")


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    import csv

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([_csv_cell(cell) for cell in row] for row in [headers, *rows])


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return _jsonable(value) if isinstance(value, bytes) else value
    return csv_text(value)


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else f"{len(value):,} bytes" if isinstance(value, bytes) else str(value)


def pairs(items: Sequence[str] | None, flag: str = "--option") -> dict[str, str]:
    for item in items or ():
        if "=" not in item:
            raise UsageError(f"{flag} takes NAME=VALUE, not {item!r}")
    return {name.strip(): value.strip() for name, _, value in (item.partition("=") for item in items or ())}


def _jsonable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.hex() if isinstance(value, bytes) else str(value) if isinstance(value, Path) else value
