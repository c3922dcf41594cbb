"""The commands that read the database."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from funsearch.cli.common import (
    DEFAULT_DB,
    Csv,
    Db,
    Json,
    notify,
    number,
    print_code,
    print_csv,
    print_json,
    print_table,
    say,
)
from funsearch.cli.scores import print_splits
from funsearch.core import UsageError

Id = Annotated[str | None, Argument(metavar="[ID]", help="Default: the best of the latest run.")]
File = Annotated[str | None, Option(metavar="PATH", help="Only this file, of a program that has several.")]
_PAGE = 20
_FRONT = "score against length, fuel or a metric; max:NAME if more is better."


def _print_rows(
    rows: Sequence[Mapping[str, Any]], shown: Sequence[str], as_json: bool, as_csv: bool = False
) -> None:
    if as_json:
        print_json(rows)
    elif as_csv:
        print_csv(list(rows[0] if rows else shown), (list(row.values()) for row in rows))
    elif rows:
        print_table(shown, ([row[name] for name in shown] for row in rows))
    else:
        notify("No rows.")


def _print_candidates(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """`error` also tells a dropped candidate's partial score from a whole one."""
    _print_table([{**row, "error": row["error"].partition("\n")[0][:60]} for row in rows], columns)


def _print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """Without empty columns."""
    shown = [name for name in columns if any(row[name] not in (None, "") for row in rows)]
    _print_rows(rows, shown, as_json=False)


def _steered(events: Sequence[Mapping[str, Any]]) -> str:
    """Such as `2 hints, 1 waiting program`."""
    counts = Counter(
        each["kind"] if each["sample"] is not None else f"waiting {each['kind']}" for each in events
    )
    return ", ".join(
        f"{count} {kind}" if count == 1 else f"{count} {kind}s" for kind, count in counts.items()
    )


def _print_steering(events: Sequence[Mapping[str, Any]]) -> None:
    for event in events:
        if event["kind"] == "hint":
            what = f"the hint: {event['text']}"
        else:
            what = f"the program {event['label']}, as candidate {event['candidate']}"
        say(f"Steered after {event['sample']:,} samples with {what}", "dim")


def runs(db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """List the searches in the database."""
    from funsearch.api import browse
    from funsearch.islands_db.provenance import samplers

    rows = browse.runs(db=db)
    if as_json:
        print_json(rows)
        return
    rows = [row | {"sampler": samplers(row), "steered": _steered(row["steering"])} for row in rows]
    shown = ["id", "label", "spec", "sampler", "strategy", "seed", "state", "samples", "best_score"]
    _print_table(rows, [*shown, "steered", "started"])


def list_(
    run: Annotated[int | None, Option(help="Default: the latest.")] = None,
    status: Annotated[str | None, Option(help="Only these, such as ok or timeout.")] = None,
    origin: Annotated[str | None, Option(help="Only these: seed, model, mutator, tune or simplify.")] = None,
    island: Annotated[int | None, Option(help="Only this island's.")] = None,
    min_score: Annotated[float | None, Option(help="Only those with at least this fitness.")] = None,
    contains: Annotated[str | None, Option(metavar="TEXT", help="Only programs that contain this.")] = None,
    sort: Annotated[
        str | None, Option(help="score (the default), id, newest, length, fuel or island.")
    ] = None,
    pareto: Annotated[str | None, Option(metavar="METRIC", help=f"Only the front of {_FRONT}")] = None,
    limit: Annotated[
        int | None, Option(min=0, help=f"Rows; 0 for all. Default: {_PAGE}; all in CSV or JSON.")
    ] = None,
    db: Db = DEFAULT_DB,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """List a run's candidates, best first."""
    from funsearch.api import browse

    most = _PAGE if limit is None and not (as_csv or as_json or pareto) else limit or None
    filters = {
        "status": status,
        "origin": origin,
        "island": island,
        "min_score": min_score,
        "contains": contains,
    }
    if sort is not None:
        filters["sort"] = sort
    rows = browse.list_candidates(run, db=db, pareto=pareto, limit=most, **filters)
    shown = ["id", "sample", "island", "sampler", "status", "score", "length", "duplicate_of", "error"]
    if as_csv or as_json:
        _print_rows(rows, shown, as_json, as_csv)
    elif pareto is not None:
        columns = ("id", "sample", "sampler", "measure", "value")
        print_table(
            [*columns[:3], "score on train", pareto], ([row[name] for name in columns] for row in rows)
        )
    else:
        _print_candidates(rows, shown)
    if limit is None and len(rows) == most:
        notify(f"These are the first {most}; --limit 0 lists all.")


def _show_trained(row: dict[str, Any]) -> None:
    training = row["training"]
    say(f"Policy {row['id']}: {training['method']} on {training['spec_name']}, seed {row['seed']}", "bold")
    settings = ", ".join(f"{name}={value}" for name, value in training["settings"].items() if value != "")
    say(f"Training {training['id']}, of {training['spent']}; {settings}", "dim")
    if row["remark"]:
        say(row["remark"])
    if row["text"]:
        say()
        print_code(row["text"], "text")
    if row["splits"]:
        say()
        print_splits({"score [95% over instances]": row["splits"]}, failed=True)


def show(
    id: Id = None,
    prompt: Annotated[bool, Option("--prompt", help="Also show the prompt.")] = False,
    reply: Annotated[bool, Option("--reply", help="Also show the model's raw reply.")] = False,
    file: File = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Show a candidate: its program, origin, scores and error."""
    from funsearch.api import browse

    row = browse.show(id, db=db)
    browse.check_file(file, row["source"])
    if file is not None:
        row["files"] = {file: row["files"][file]}
    if as_json:
        print_json(row)
    elif "training" in row:
        _show_trained(row)
    else:
        texts = ["error", "feedback", "output"]
        if prompt:
            texts.append("prompt")
        if reply or not row["source"]:
            texts += ["reasoning", "reply"]
        _show_candidate(row, texts)


def _print_files(files: Mapping[str, str], changed: Sequence[str]) -> None:
    """The changed ones, or else the first."""
    from funsearch.code.files import plain

    shown = [path for path in files if path in changed] or list(files)[:1]
    for path in shown:
        say(f"\n{path}" + (" (changed)" if path in changed else ""), "bold")
        print_code(plain(files[path]), Path(path).suffix[1:] or "text")
    if others := [path for path in files if path not in shown]:
        say(f"\nAs in the seed (--file PATH shows one): {', '.join(others)}", "dim")


def print_program(id: int, source: str, db: str | Path) -> None:
    """A stored candidate's code. Of several files, only how they differ from the seed's."""
    from funsearch.api import browse
    from funsearch.code.files import split_files

    if not split_files(source):
        print_code(source)
    elif text := browse.diff(browse.lineage(id, db=db)[0]["id"], id, db=db):
        print_code(text, "diff")
    else:
        say("No file differs from those that the search began with.")


def _show_candidate(row: dict[str, Any], texts: Sequence[str]) -> None:
    fitness = f", fitness {number(row['score'])}" if row["status"] == "ok" else ""
    if row["dropped"]:
        fitness += " on its first instances"
    say(f"Candidate {row['id']} of run {row['run']}: {row['status']}{fitness}", "bold")
    facts = ("sampler", "sample", "island", "parents", "duplicate_of", "tokens", "fuel")
    say(
        ", ".join(f"{name.replace('_', ' ')} {row[name]}" for name in facts if row[name] not in (None, [])),
        "dim",
    )
    _print_steering(row["steering"])
    if row["reads_clock"]:
        say("It read the clock, so its score may depend on the machine.", "dim")
    if row["metrics"]:
        say(", ".join(f"{name} {number(value)}" for name, value in row["metrics"].items()))
    if "files" in row:
        _print_files(row["files"], row["changed"])
    elif row["source"]:
        say()
        print_code(row["source"])
    if row["splits"]:
        say()
        print_splits({"score [95% over instances]": row["splits"]}, failed=True)
    for name in texts:
        if row[name]:
            say(f"\n{name.capitalize()}:", "bold")
            say(row[name])


def lineage(id: Id = None, file: File = None, db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """Trace a candidate back to the seed, through the best parent of each step."""
    from funsearch.api import browse

    rows = browse.lineage(id, db=db, file=file)
    if as_json:
        print_json(rows)
    else:
        columns = ["id", "sample", "island", "sampler", "score", "length", "parents", "changed", "error"]
        _print_candidates([row | {"changed": ", ".join(row.get("changed", ()))} for row in rows], columns)
        _print_steering([event for row in rows for event in row["steering"]])


def diff(
    a: Annotated[str, Argument(help="The first candidate's id.")],
    b: Annotated[str, Argument(help="The second candidate's id.")],
    file: File = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Show how two candidates' programs differ."""
    from funsearch.api import browse

    text = browse.diff(a, b, db=db, file=file)
    if as_json:
        print_json({"a": int(a), "b": int(b), "diff": text})
    elif text:
        print_code(text, "diff")
    else:
        notify("The programs are the same.")


def sql(
    query: Annotated[str, Argument(help="For example: select status, count(*) from candidates group by 1")],
    db: Db = DEFAULT_DB,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Run a read-only SQL query."""
    from funsearch.api import browse

    rows = browse.sql(query, db=db)
    _print_rows(rows, list(rows[0]) if rows else [], as_json, as_csv)


def export(
    id: Id = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Default: print it. For several files, a folder or a .patch.",
        ),
    ] = None,
    run: Annotated[
        int | None, Option(help="Without an ID, choose from this run. Default: the latest.")
    ] = None,
    pareto: Annotated[str | None, Option(metavar="METRIC", help=f"Choose on the front of {_FRONT}")] = None,
    within: Annotated[
        float | None, Option(metavar="VALUE", help="Choose the best whose METRIC is no worse than this.")
    ] = None,
    check: Annotated[bool, Option(help="Run the file alone on some training instances.")] = True,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write a policy as one file that needs no database, or a project as a patch or folder."""
    from funsearch.api import browse
    from funsearch.evaluation.export import export

    if (run, pareto, within) != (None, None, None):
        if id is not None:
            raise UsageError("give an ID, or choose with --run, --pareto and --within, but not both")
        id = str(browse.pick(run, pareto, within, db))
    text = export(id, db=db, output=output, check=check, notify=notify)
    if as_json:
        print_json({"file": output, "source": text})
    elif output:
        notify(f"Wrote {output}.")
    elif sys.stdout.isatty():
        print_code(text)
    else:
        sys.stdout.buffer.write(text.encode())
