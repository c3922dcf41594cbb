"""`--ood`, which is short for `--option ood=`: commands and stored runs see only the option."""

from collections.abc import Sequence
from typing import Annotated

from typer import Option

from funsearch.cli.common import pairs

Ood = Annotated[
    list[str] | None,
    Option(
        "--ood",
        metavar="NAME=VALUE|ID",
        help="For a Gymnasium id: the `ood` split has this keyword, or is this environment. Repeatable.",
    ),
]


def spec_options(option: Sequence[str] | None, ood: Sequence[str] | None) -> dict[str, str]:
    """The values of `--option` and `--ood`, as `load_spec` takes them."""
    from funsearch.spec.gym_ids.names import with_ood

    return with_ood(pairs(option), ood)
