"""The `merge` command."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Json, notify, print_json, print_table


def _counted(items: Sequence[Mapping[str, Any]]) -> str:
    counts = Counter(item["outcome"] for item in items)
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or "none"


def merge(
    sources: Annotated[list[Path], Argument(metavar="DB...", help="The databases to copy from.")],
    db: Annotated[Path, Option("--db", metavar="FILE", help="The database to add them to.")] = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Join databases. The sources are not changed, and merging twice changes nothing."""
    from funsearch.api.merge import merge

    document = merge(sources, db=db, notify=notify)
    if as_json:
        print_json(document)
        return
    rows = [
        (each["file"], _counted(each["runs"]), _counted(each["trainings"]), f"{each['results']} added")
        for each in document["sources"]
    ]
    print_table(["from", "runs", "trainings", "results"], rows, f"Merged into {db}.")
