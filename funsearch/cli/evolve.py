"""`funsearch evolve`."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from funsearch.cli.browse import print_program
from funsearch.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    Options,
    Ray,
    Workers,
    notify,
    pairs,
    print_json,
    say,
)
from funsearch.cli.scores import print_marks, print_splits
from funsearch.cli.spec_options import Ood, spec_options
from funsearch.core import UsageError
from funsearch.util.text import visible

# Flags that are not a keyword of `api.evolve` as they stand.
_TRANSLATED = ("set_", "option", "request", "header", "no_test", "as_json")
_NOT_SETTINGS = {"spec", "inputs", "db", "config", "replay", "new", "dry_run", "notify", "progress"}


def evolve(
    context: Context,
    spec: Annotated[
        str | None,
        Argument(
            metavar="SPEC", help="A spec file, a bundled spec's name, a Gymnasium id, or another tool's task."
        ),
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
        float | None,
        Option(metavar="SECONDS", help="Silence that is a stall; --command's time limit. Default: 600."),
    ] = None,
    reasoning_effort: Annotated[
        str | None, Option(metavar="LEVEL", help="For a reasoning model, such as low or high.")
    ] = None,
    request: Annotated[
        list[str] | None, Option(metavar="KEY=JSON", help="Any field of a request's body. Repeatable.")
    ] = None,
    header: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A header to send, kept secret. Repeatable.")
    ] = None,
    command: Annotated[
        str | None, Option(metavar="CMD", help="As the model, a command that reads a prompt and replies.")
    ] = None,
    sampler: Annotated[
        str | None,
        Option(
            metavar="mutator|model|MODULE:NAME", help="Default: a model if one is named, else the mutator."
        ),
    ] = None,
    hint: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Advice that every prompt carries. Repeatable.")
    ] = None,
    template: Annotated[
        str | None, Option(metavar="FILE|bare", help="A Jinja template for the whole prompt.")
    ] = None,
    concurrency: Annotated[int | None, Option(help="Requests in flight. Default: 8.")] = None,
    workers: Workers = None,
    ray: Ray = None,
    sandbox: Annotated[
        str | None, Option(metavar="local|ray|MODULE:NAME", help="Default: local, unless --ray is given.")
    ] = None,
    strategy: Annotated[
        str | None,
        Option(metavar="NAME", help="funsearch (the default), adaptive, best-of-n or MODULE:NAME."),
    ] = None,
    islands: Annotated[
        int | None, Option(help="Default: the strategy's, or the spec's for the mutator.")
    ] = None,
    seed: Annotated[int | None, Option(help="Of the search. Default: 0.")] = None,
    seeds: Annotated[int | None, Option(help="Make this many runs, on the seeds from --seed on.")] = None,
    label: Annotated[str | None, Option(metavar="NAME", help="The method's name in tables.")] = None,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any search setting, such as reset_period."),
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file of settings. Flags override it.")
    ] = None,
    option: Options = None,
    ood: Ood = None,
    evaluator: Annotated[
        Path | None, Option(metavar="FILE", help="Run SPEC as an OpenEvolve task with this evaluator.")
    ] = None,
    edit: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="In such a task, also change this file, folder or pattern. Repeatable."),
    ] = None,
    start_from: Annotated[
        list[str] | None,
        Option("--from", metavar="POLICY", help="A further seed program: a file or an id. Repeatable."),
    ] = None,
    harden: Annotated[
        bool | None, Option("--harden", help="Probe the best program, and train on its failures.")
    ] = None,
    select: Annotated[
        str | None, Option(metavar="validation", help="Choose the result among the leaders on this split.")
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
    from funsearch.cli.live import displaying
    from funsearch.search.evolve import evolve
    from funsearch.search.progress import Progress

    keywords, progress = _keywords(context.params), Progress()
    keywords["db"] = db
    try:
        with displaying(progress):
            result = evolve(**keywords, notify=notify, progress=progress)
    except KeyboardInterrupt:
        if progress.run:
            notify(
                f"Run {progress.run} has {progress.tally.samples:,} samples. Repeat the command to resume."
            )
        raise
    if as_json:
        print_json(result)
    elif dry_run:
        if result["system"]:
            print(visible(f"[system]\n{result['system'].strip()}\n\n[user]"))
        print(visible(result["prompt"]), end="")
    else:
        for each in result.get("runs", [result]):
            _print_result(each, db)
        _print_next(result, spec or result["spec"], spec_options(option, ood), db)


def _keywords(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, as keywords of `api.evolve`. A setting's own flag overrides `--set`."""
    from funsearch.llm.endpoint import parse_headers, parse_request
    from funsearch.util.settings import as_text

    given = {name: value for name, value in flags.items() if value is not False and value not in (None, ())}
    keywords = as_text(pairs(flags["set_"], "--set"))
    for name in keywords.keys() & _NOT_SETTINGS:
        raise UsageError(f"--set cannot give {name}")
    keywords |= {name: value for name, value in given.items() if name not in _TRANSLATED}
    if "option" in given:
        keywords["options"] = pairs(given["option"])
    if "request" in given:
        keywords["request"] = parse_request(given["request"])
    if "header" in given:
        keywords["header"] = parse_headers(given["header"])
    if "no_test" in given:
        keywords["test"] = False
    return keywords


def _print_result(result: Mapping[str, Any], db: Path) -> None:
    best = result["best"]
    title = f"candidate {best['id']}, {best['made_by']}, fitness {best['score']:.6g}"
    say(f"\nBest of run {result['run']}: {title}\n", "bold")
    if result["from"]:
        say(f"The search was given {', '.join(result['from'])} to start from.\n")
    for each in result["steered"]:
        what = f"the hint {each['hint']!r}" if "hint" in each else f"the program {each['add']}"
        if each["sample"] is not None:
            say(f"After {each['sample']:,} samples it was steered with {what}.\n")
    if (hardened := result["hardened"]) and not hardened["probes"]:
        say("Hardening never began: no program solved every training instance. More --samples may help.\n")
    elif hardened:
        probes = f"{hardened['probes']:,} probes of {hardened['tried']:,} instances"
        added = len(hardened["instances"])
        say(f"Hardened: {probes} added {added} to training, and the fitness covers those too.\n")
    if selected := result["selected"]:
        say(
            f"It was chosen from {selected['leaders']} leaders on {selected['on']}, which is no test of it.\n"
        )
    if result["ended_by"] == "optimum":
        say(f"The search stopped after {result['samples']:,} samples, at the spec's optimum.\n")
    print_program(best["id"], best["source"], db)
    say()
    _print_scores(result)
    if best["warning"]:
        say(best["warning"], "yellow")


def _print_next(result: Mapping[str, Any], spec: str, options: Mapping[str, str], db: Path) -> None:
    best = result["best"]
    flags = [word for name, value in options.items() for word in ("--option", f"{name}={value}")]
    where = "" if db == DEFAULT_DB else f" --db {shlex.quote(str(db))}"
    say("\nNext:", "bold")
    for command in (
        *([shlex.join(["compare", spec, *flags])] if "runs" in result else []),
        f"export {best['id']} -o policy.py",
        f"test {shlex.quote(spec)} --run {result['run']} --top 5",
        f"lineage {best['id']}",
        f"report --run {result['run']} -o run.html",
    ):
        say(f"  {_program()} {command}{where}")


def _print_scores(result: Mapping[str, Any]) -> None:
    from funsearch.islands_db.provenance import credited, regimen
    from funsearch.learners.methods import known

    chosen_on = result["selected"] and result["selected"]["on"]
    beyond = regimen({"harden": result["hardened"], "select": chosen_on or "train"})
    program = f"program ({credited(result['sampler'], 'mutator' in result['origins'])}){beyond}"
    splits, baseline = dict(result["splits"]), result["baseline"]
    if chosen_on in splits:
        splits[chosen_on] = splits[chosen_on] | {"score": None, "status": "chosen on it", "metrics": {}}
    if baseline is None:
        print_splits({program: splits})
        say("In brackets: the program's 95% interval over instances.", "dim")
        return
    other = "baseline" if known(baseline["method"]).synthesizes else "network"
    title = f"{other} ({baseline['method']})"
    print_splits({program: splits, title: baseline["splits"], "random": baseline["floor"]})
    print_marks(f"the {title}", baseline["marks"])
    say(f"The program observes: {result['observes']}. The {other} observes: {baseline['observes']}.")
    say(f"The {other}'s training: {baseline['budget']}.")
    if beyond:
        say(f"The {other} met `train` alone. To be fair to it, give `train` the same --harden or --select.")
    say(f"In brackets: 95% intervals, the program's over instances and the {other}'s over seeds.", "dim")
    say("One search names no winner: repeat it with --seeds 3 or more, then run `compare`.", "dim")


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
