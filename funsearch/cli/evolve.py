"""`funsearch evolve`."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from funsearch.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    Options,
    Ray,
    Workers,
    notify,
    pairs,
    print_code,
    print_json,
    say,
)
from funsearch.cli.scores import print_splits
from funsearch.util.text import visible


def evolve(
    spec: Annotated[
        str | None,
        Argument(metavar="SPEC", help="A spec file, a bundled spec's name, or another tool's task."),
    ] = None,
    inputs: Annotated[str | None, Argument(help="A plain spec's inputs: 8, or 8,9, or a .json file.")] = None,
    samples: Annotated[int | None, Option(help="End when the run has this many samples.")] = None,
    time: Annotated[
        float | None, Option(metavar="SECONDS", help="End when the run has taken this long.")
    ] = None,
    target: Annotated[float | None, Option(help="End when the best program scores this on train.")] = None,
    tokens: Annotated[int | None, Option(help="Request no more once this many tokens are spent.")] = None,
    cost: Annotated[float | None, Option(help="Request no more once this much money is spent.")] = None,
    evaluations: Annotated[
        int | None, Option(help="End when this many evaluations on train are spent, whatever for.")
    ] = None,
    base_url: Annotated[
        list[str] | None,
        Option(
            metavar="URL",
            help="An OpenAI-compatible endpoint; repeat it for replicas."
            " Default: FUNSEARCH_BASE_URL or OPENAI_BASE_URL.",
        ),
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Start a local model server for this run.")] = False,
    model: Annotated[
        list[str] | None, Option(help="Repeat it for several. Default: the one that the endpoint serves.")
    ] = None,
    mode: Annotated[str | None, Option(metavar="chat|completion", help="Default: chat.")] = None,
    temperature: Annotated[float | None, Option(help="The model's. Default: as recommended for it.")] = None,
    max_tokens: Annotated[int | None, Option(help="The longest reply.")] = None,
    input_price: Annotated[
        list[float] | None, Option(help="Of a million prompt tokens; one, or one for each model.")
    ] = None,
    output_price: Annotated[list[float] | None, Option(help="Of a million reply tokens, likewise.")] = None,
    patience: Annotated[
        float | None, Option(metavar="SECONDS", help="Outage to sit out. Default: 600.")
    ] = None,
    request_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For one reply. Default: 600.")
    ] = None,
    concurrency: Annotated[int | None, Option(help="Requests in flight. Default: 8.")] = None,
    workers: Workers = None,
    ray: Ray = None,
    strategy: Annotated[
        str | None, Option(metavar="funsearch|adaptive|best-of-n", help="Default: funsearch.")
    ] = None,
    islands: Annotated[
        int | None, Option(help="Default: the strategy's, or the spec's for the mutator.")
    ] = None,
    seed: Annotated[int | None, Option(help="Of the search. Default: 0.")] = None,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any search setting, such as reset_period."),
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file of settings. Flags override it.")
    ] = None,
    option: Options = None,
    evaluator: Annotated[
        Path | None, Option(metavar="FILE", help="Run SPEC as an OpenEvolve task with this evaluator.")
    ] = None,
    start_from: Annotated[
        list[str] | None,
        Option("--from", metavar="POLICY", help="A further seed program: a file or an id. Repeatable."),
    ] = None,
    baseline: Annotated[str | None, Option(metavar="METHOD|none", help="What to train alongside.")] = None,
    no_test: Annotated[bool, Option("--no-test", help="Touch no split but train.")] = False,
    new: Annotated[bool, Option("--new", help="Start another run instead of resuming.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the first prompt; send and store nothing.")
    ] = False,
    replay: Annotated[int | None, Option(metavar="RUN", help="Repeat a run from its stored replies.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Evolve a spec's program, then test the best one. Repeat the command to resume."""
    flags = dict(locals())
    from funsearch.cli.live import displaying
    from funsearch.search.evolve import evolve
    from funsearch.search.progress import Progress
    from funsearch.search.settings import parse_settings

    for name in ("set_", "option", "no_test", "as_json"):
        del flags[name]
    flags = parse_settings(pairs(set_, "--set")) | {
        name: value for name, value in flags.items() if value is not None
    }
    progress = Progress()
    try:
        with displaying(progress):
            result = evolve(
                **flags,
                options=pairs(option),
                test=False if no_test else None,
                notify=notify,
                progress=progress,
            )
    except KeyboardInterrupt:
        if progress.run:
            notify(f"Run {progress.run} has {progress.samples:,} samples. Repeat the command to resume.")
        raise
    if as_json:
        print_json(result)
    elif dry_run:
        if result["system"]:
            print(visible(f"[system]\n{result['system'].strip()}\n\n[user]"))
        print(visible(result["prompt"]), end="")
    else:
        _print_result(result, spec or result["spec"], db)


def _print_result(result: Mapping[str, Any], spec: str, db: Path) -> None:
    best = result["best"]
    title = f"candidate {best['id']}, {best['made_by']}, fitness {best['score']:.6g}"
    say(f"\nBest of run {result['run']}: {title}\n", "bold")
    if result["from"]:
        say(f"The search was given {', '.join(result['from'])} to start from.\n")
    print_code(best["source"])
    say()
    _print_scores(result)
    where = "" if db == DEFAULT_DB else f" --db {shlex.quote(str(db))}"
    say("\nNext:", "bold")
    for command in (
        f"export {best['id']} -o policy.py",
        f"test {shlex.quote(spec)} --run {result['run']} --top 5",
        f"lineage {best['id']}",
        f"report --run {result['run']} -o run.html",
    ):
        say(f"  {_program()} {command}{where}")


def _print_scores(result: Mapping[str, Any]) -> None:
    from funsearch.islands_db.provenance import credited
    from funsearch.learners.methods import method_named

    program = f"program ({credited(result['sampler'], 'mutator' in result['origins'])})"
    baseline = result["baseline"]
    if baseline is None:
        print_splits({program: result["splits"]})
        say("In brackets: the program's 95% interval over instances.", "dim")
        return
    other = "baseline" if method_named(baseline["method"]).synthesizes else "network"
    print_splits({program: result["splits"], f"{other} ({baseline['method']})": baseline["splits"]})
    say(f"The program observes: {result['observes']}. The {other} observes: {baseline['observes']}.")
    say(f"The {other}'s training: {baseline['budget']}.")
    say(f"In brackets: 95% intervals, the program's over instances and the {other}'s over seeds.", "dim")
    say("One search names no winner: repeat it with other --seed values, then run `compare`.", "dim")


def _program() -> str:
    """How to call us again: `make evolve` runs a virtual environment that the user has not activated."""
    import shutil

    called = Path(sys.argv[0])
    if called.name != "funsearch":
        return shlex.join(
            [sys.executable, *(["-m", "funsearch"] if called.name == "__main__.py" else [str(called)])]
        )
    found = shutil.which("funsearch")
    return "funsearch" if found and called.samefile(found) else shlex.quote(str(called))
