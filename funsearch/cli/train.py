"""`funsearch train`."""

from typing import Annotated

from typer import Option

from funsearch.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    Options,
    Ray,
    SpecName,
    notify,
    pairs,
    print_json,
    print_table,
    say,
)
from funsearch.cli.progress import showing_progress
from funsearch.cli.scores import print_marks
from funsearch.cli.spec_options import Ood, spec_options


def train(
    spec: SpecName,
    method: Annotated[
        str | None,
        Option(
            help="A network (ppo, sac, ppo-conv, ppo-lstm, dqn, dqn-plain, ddpg) or a synthesis method"
            " (hill-climb, leaps, ndps, propel, psm), or your own as module:attr."
            " Default: the spec's baseline, or the one that suits its spaces (auto)."
        ),
    ] = None,
    seeds: Annotated[int | None, Option(help="How many policies to train together.")] = None,
    steps: Annotated[
        int | None, Option(help="Environment steps for each seed; programs or rounds for a synthesis method.")
    ] = None,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A hyperparameter, such as learning_rate."),
    ] = None,
    option: Options = None,
    ood: Ood = None,
    no_test: Annotated[bool, Option("--no-test", help="Touch no split but train.")] = False,
    new: Annotated[bool, Option("--new", help="Start another training instead of resuming.")] = False,
    label: Annotated[str | None, Option(help="The method's name in comparisons.")] = None,
    select: Annotated[
        str | None,
        Option(metavar="validation", help="Keep each seed's checkpoint that does best on this split."),
    ] = None,
    harden: Annotated[
        bool, Option("--harden", help="Train on the spec's hardening range too, as evolve --harden does.")
    ] = False,
    ray: Ray = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Train a baseline on a policy spec, then test it. Repeat the command to resume."""
    from funsearch import training
    from funsearch.compare.formats import score_text, share_text

    with showing_progress() as progress:
        result = training.train(
            *(spec, method, seeds, steps, seed, pairs(set_, "--set"), db),
            options=spec_options(option, ood),
            test=not no_test,
            new=new,
            label=label,
            select=select,
            harden=harden,
            ray=ray,
            notify=notify,
            progress=progress,
        )
    if as_json:
        print_json(result)
        return
    say(f"{result['method']} on {result['spec']}: {result['budget']}", "bold")
    if result["remark"]:
        say(result["remark"])
    say(f"It observes: {result['observes']}. Training took {result['cpu_seconds']:,.1f} CPU seconds.\n")
    chosen = {select: f"{select} (selected on)"} if result["settings"].get("select") else {}
    print_table(
        ["split", "instances", "score", "seeds that solve all", "random"],
        (
            [
                chosen.get(name, name),
                each["episodes"],
                score_text(each),
                share_text(each["solved_all"]),
                score_text(result["floor"][name]),
            ]
            for name, each in result["splits"].items()
        ),
        "In brackets: the 95% interval over seeds.",
    )
    print_marks(result["method"], result["marks"])
    say(f"\nPolicies for show, test, watch and export: {' '.join(result['policies'])}")
