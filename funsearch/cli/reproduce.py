"""`funsearch reproduce`."""

from typing import Annotated

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Db, Json, print_json, print_table
from funsearch.cli.train import showing_progress


def reproduce(
    study: Annotated[str, Argument(metavar="STUDY", help="karel, parking, memory or torcs.")],
    quick: Annotated[bool, Option("--quick", help="Two seeds and small budgets: a few minutes.")] = False,
    spec: Annotated[list[str] | None, Option(help="Only this task of the study.")] = None,
    method: Annotated[list[str] | None, Option(help="Only this method; `evolve` is the search.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Run a study, and set its results beside the paper's. Repeat the command to resume."""
    from funsearch.compare.formats import score_text, share_text
    from funsearch.reproduce import reproduce, torcs

    with showing_progress() as progress:
        found = reproduce(
            study, db=db, quick=quick, specs=spec or (), methods=method or (), progress=progress
        )
    if as_json:
        print_json(found)
        return
    if "table_1" in found:
        print_table(*torcs.table_1_text(found["table_1"]))
        return
    rows = []
    for result in found["results"]:
        changes = (f"{name}={value}" for name, value in (result["options"] | result["changes"]).items())
        about = [result["spec"], " ".join([result["method"], *changes]), result["budget"]]
        for split, each in result["splits"].items():
            paper = f"{result['paper'][split]:.2f}" if split in result["paper"] else ""
            rows.append([*about, split, score_text(each), paper, share_text(each["solved_all"])])
            about = [""] * len(about)
    print_table(
        ["task", "method", "budget", "split", "ours", "paper", "seeds that solve all"],
        rows,
        "In brackets: the 95% interval over seeds. --json lists every seed.",
    )
