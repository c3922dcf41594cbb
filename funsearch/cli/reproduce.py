"""`funsearch reproduce`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Db, Json, print_json, print_table, say
from funsearch.cli.progress import showing_progress
from funsearch.cli.scores import with_interval


def reproduce(
    study: Annotated[str, Argument(metavar="STUDY", help="Such as karel, parking, torcs or memory.")],
    quick: Annotated[bool, Option("--quick", help="Two seeds and small budgets: a few minutes.")] = False,
    spec: Annotated[list[str] | None, Option(help="Only this task of the study.")] = None,
    method: Annotated[list[str] | None, Option(help="Only this method; `evolve` is the search.")] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="For sparse-maze: the model's endpoint.")
    ] = None,
    model: Annotated[str | None, Option(help="For sparse-maze. Default: the one that is served.")] = None,
    mode: Annotated[
        str | None,
        Option(metavar="chat|completion", help="For sparse-maze. Default: completion, as the authors'."),
    ] = None,
    samples: Annotated[
        int | None, Option(help="For sparse-maze: the most for each run. Default: 400.")
    ] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Run one of the paper's studies, and set the results beside its own. Repeat the command to resume."""
    from funsearch.studies import reproduce
    from funsearch.studies.table_1 import table_1_text

    given: dict[str, Any] = {"base_url": base_url, "model": model, "mode": mode, "samples": samples}
    sampling = {name: value for name, value in given.items() if value is not None}
    with showing_progress() as progress:
        found = reproduce(
            study, db=db, quick=quick, specs=spec or (), methods=method or (), progress=progress, **sampling
        )
    if as_json:
        print_json(found)
    elif "solved" in found:
        _print_searches(found)
    elif "table_1" in found:
        print_table(*table_1_text(found["table_1"]))
    else:
        _print_experiments(found["results"])


def _print_experiments(results: Sequence[Mapping[str, Any]]) -> None:
    from funsearch.compare.formats import score_text, share_text

    rows, remarks = [], []
    for result in results:
        changes = (f"{name}={value}" for name, value in (result["options"] | result["changes"]).items())
        method = " ".join([result["method"], *changes])
        about = [result["spec"], method, result["budget"]]
        for split, each in result["splits"].items():
            paper = f"{result['paper'][split]:.2f}" if split in result["paper"] else ""
            rows.append([*about, split, score_text(each), paper, share_text(each["solved_all"])])
            about = [""] * len(about)
        if result.get("remark"):
            remarks.append(f"{result['method']} on {result['spec']}: {result['remark']}.")
    print_table(
        ["task", "method", "budget", "split", "ours", "paper", "seeds that solve all"],
        rows,
        "\n".join(["", *remarks, "In brackets: the 95% interval over seeds. --json lists every seed."]),
    )


def _print_searches(found: Mapping[str, Any]) -> None:
    runs, paper = found["results"], found["paper"]
    splits = list(runs[0]["splits"])
    rows = [
        [
            run["run"],
            run["candidate"],
            run["samples_to_solution"] if run["solved"] else f"none in {run['samples']}",
            run["iterations_to_solution"],
            *(with_interval(run["splits"][name]) for name in splits),
            run["memory"]["status"]
            if run["memory"]["exponent"] is None
            else f"{run['memory']['exponent']:.2f}",
        ]
        for run in runs
    ]
    print_table(
        ["run", "candidate", "samples to solve", "iterations", *splits, "memory exponent"],
        rows,
        "\nThe candidate is the run's first to solve every training maze, or else its best."
        "\nIn brackets: 95% intervals over mazes. Memory grows as the number of cells to that exponent.\n",
    )
    median = found["median_samples_to_solution"]
    typical = f", after a median of {median:g} samples" if median else ""
    say(f"With {found['sampler']}, {found['solved']} of {len(runs)} runs found a full solution{typical}.")
    say(
        f"The paper, with Qwen3-Coder 30B: {paper['solved']} of {paper['runs']}. The one that it"
        f" prints took {paper['iterations']} iterations, which is {paper['samples']} samples at two for each."
    )
