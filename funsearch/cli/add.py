"""`funsearch add`."""

from typing import Annotated

from typer import Argument, Option

from funsearch.cli.common import DEFAULT_DB, Db, Json, Options, SpecName, notify, print_json, say
from funsearch.cli.scores import print_marks, print_splits
from funsearch.cli.spec_options import Ood, spec_options


def add(
    spec: SpecName,
    policies: Annotated[
        list[str], Argument(metavar="POLICY...", help="A Python file or MODULE:NAME for each seed.")
    ],
    name: Annotated[str, Option(help="The method's name in comparisons.")],
    option: Options = None,
    ood: Ood = None,
    no_test: Annotated[bool, Option("--no-test", help="Touch no split but train.")] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Add a baseline of your own to the comparison. Its code is trusted, and runs outside the sandbox."""
    from funsearch.evaluation.own.adding import add

    options = spec_options(option, ood)
    result = add(spec, policies, name=name, db=db, options=options, test=not no_test, notify=notify)
    if as_json:
        print_json(result)
        return
    print_splits({name: result["splits"], "random": result["floor"]})
    if result["seeds"] > 1:
        say(f"In brackets: the 95% interval over {result['seeds']} seeds.", "dim")
    print_marks(name, result["marks"])
    say(f"\nPolicies for test, watch and probe: {' '.join(result['policies'])}")
