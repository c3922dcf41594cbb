"""`funsearch test` and `funsearch watch`."""

import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from funsearch.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    Options,
    PolicyName,
    Ray,
    SpecName,
    Workers,
    console,
    notify,
    print_json,
    print_table,
    say,
)
from funsearch.cli.scores import print_splits
from funsearch.cli.spec_options import Ood, spec_options
from funsearch.core import FunsearchError
from funsearch.util.files import check_output
from funsearch.util.text import visible


def test(
    spec: SpecName,
    policy: PolicyName = None,
    split: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable. Default: all, and the sizes.")
    ] = None,
    size: Annotated[list[int] | None, Option(help="Instances of this size. Repeatable.")] = None,
    inputs: Annotated[str | None, Option(help="A plain spec's inputs, or a policy spec's sizes.")] = None,
    instance: Annotated[Path | None, Option(metavar="FILE", help="An instance that `probe` saved.")] = None,
    episodes: Annotated[
        int | None, Option(min=1, max=1_000_000, help="Instances of each split or size.")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="K", help="Test the K best programs side by side.")] = 1,
    run: Annotated[int | None, Option(help="Whose best programs. Default: the spec's latest.")] = None,
    memory: Annotated[bool, Option("--memory", help="Measure how working memory grows with size.")] = False,
    check: Annotated[bool, Option("--check", help="Exit with 1 if a split or size gave no score.")] = False,
    option: Options = None,
    ood: Ood = None,
    evaluator: Annotated[
        Path | None, Option(metavar="FILE", help="An OpenEvolve evaluator; SPEC is then its initial program.")
    ] = None,
    edit: Annotated[
        list[str] | None, Option(metavar="PATH", help="A further file of the task's program. Repeatable.")
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Test a policy in and out of distribution."""
    from funsearch.evaluation import assess

    result = assess.test(
        spec,
        policy,
        db=db,
        splits=split or (),
        inputs=inputs,
        sizes=size or (),
        instance=instance,
        episodes=episodes,
        top=top,
        run=run,
        memory=memory,
        options=spec_options(option, ood),
        workers=workers,
        evaluator=evaluator,
        edit=edit or (),
        ray=ray,
        notify=notify,
    )
    if as_json:
        print_json(result)
    else:
        _print_tests(result.get("top", [result]))
    if check:
        _require_scores(result.get("top", [result]))


def _require_scores(tests: Sequence[Mapping[str, Any]]) -> None:
    from funsearch.evaluation.measure import SIZE

    lacking = []
    for each in tests:
        scored = each["splits"] | {f"{SIZE}{point['size']}": point for point in each["curve"]}
        names = [f"{name} ({result['status']})" for name, result in scored.items() if result["score"] is None]
        if each.get("memory", {}).get("error"):
            names.append(f"the sizes of --memory ({each['memory']['status']})")
        if names:
            lacking.append(f"{each['policy']} has no score on {', '.join(names)}")
    if lacking:
        raise FunsearchError("; ".join(lacking))


def _print_tests(tests: Sequence[Mapping[str, Any]]) -> None:
    from funsearch.evaluation.measure import named_splits

    alone = len(tests) == 1
    titles = [each["policy"] + f" ({each['sampler']})" * (alone and each["id"] is not None) for each in tests]
    if named_splits(tests[0]["splits"]):
        print_splits({title: each["splits"] for title, each in zip(titles, tests, strict=True)}, failed=alone)
        say()
    if tests[0]["curve"]:
        curves = [{str(point["size"]): point for point in each["curve"]} for each in tests]
        print_splits(dict(zip(titles, curves, strict=True)), "size", failed=alone)
        say()
    say("In brackets: 95% intervals over instances.", "dim")
    for title, each in zip(titles, tests, strict=True):
        if memory := each.get("memory"):
            say(f"\nPeak working memory of {title}", "bold")
            rows = ([point["size"], f"{point['bytes']:,}", point["score"]] for point in memory["points"])
            print_table(["instance size", "bytes", "score"], rows)
            if memory["exponent"] is None:
                say(f"No exponent: {memory['error'] or 'it takes three sizes'}")
            else:
                say(f"It grows as size^{memory['exponent']:.2f} here: a measurement, not a proof.")


def watch(
    spec: SpecName,
    policy: PolicyName = None,
    split: Annotated[str, Option(metavar="NAME", help="Where the instance comes from.")] = "train",
    size: Annotated[int | None, Option(min=1, help="An instance of this size instead.")] = None,
    instance: Annotated[
        str,
        Option(
            metavar="N|FILE", help="Its place in the split, as `test` lists failures; or a file of `probe`."
        ),
    ] = "0",
    output: Annotated[
        Path | None, Option("--output", "--gif", "-o", metavar="FILE", help="Write a GIF.")
    ] = None,
    fps: Annotated[float, Option(min=0.1, help="Frames a second.")] = 15,
    option: Options = None,
    ood: Ood = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Replay one episode in the terminal, or write it as a GIF."""
    from rich.live import Live
    from rich.text import Text

    from funsearch.evaluation.watch import watch

    if output:
        check_output(output, db)
    chosen = int(instance) if re.fullmatch(r"[+-]?[0-9]{1,18}", instance) else instance
    replay = watch(
        spec,
        policy,
        db=db,
        split=split,
        size=size,
        instance=chosen,
        options=spec_options(option, ood),
        notify=notify,
    )
    steps = len(replay.actions)
    if output:
        replay.save_gif(output, fps)
    elif sys.stdout.isatty() and not as_json:
        with Live(console=console(), auto_refresh=False) as live:
            for step, frame in replay.frames("ansi"):
                live.update(Text.from_ansi(f"step {step} of {steps}\n{frame}", no_wrap=True), refresh=True)
                time.sleep(1 / fps)
    elif not as_json:
        for step, frame in replay.frames("ansi", most=2):
            print(f"step {step} of {steps}\n{visible(Text.from_ansi(frame).plain)}\n")
    if as_json:
        facts = {"policy": replay.policy, "instance": chosen, "score": replay.score, "steps": steps}
        print_json(facts | {"ending": replay.ending, "actions": replay.actions, "file": output})
    else:
        say(
            f"{replay.policy} scores {replay.score:.4g} in {steps:,} steps. {replay.ending}"
            + f" Wrote {output}." * bool(output)
        )
