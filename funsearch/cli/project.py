"""`funsearch init` and `funsearch doctor`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from funsearch.cli.common import Json, Options, print_json, say
from funsearch.cli.spec_options import Ood, spec_options


def init(
    path: Annotated[
        Path, Argument(metavar="[PATH|ID]", help="The spec to write, a folder for it, or a Gymnasium id.")
    ] = Path("spec.py"),
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Where an id's spec goes. Default: spec.py."),
    ] = None,
    option: Options = None,
    ood: Ood = None,
    as_json: Json = False,
) -> None:
    """Write a spec to edit: that of a Gymnasium id, or one for an environment of your own."""
    from funsearch.api.scaffold import init

    files = init(path, output=output, options=spec_options(option, ood))
    if as_json:
        print_json({"spec": files[0], "files": files})
    else:
        say(f"Wrote {' and '.join(map(str, files))}. Next:\n  funsearch evolve {shlex.quote(str(files[0]))}")


def doctor(
    base_url: Annotated[str | None, Option(metavar="URL", help="The endpoint to check.")] = None,
    model: Annotated[str | None, Option(help="The model to look for there.")] = None,
    as_json: Json = False,
) -> None:
    """Check the sandbox, the endpoint and the optional parts."""
    from funsearch.api.doctor import doctor

    report = doctor(base_url, model)
    if as_json:
        print_json(report)
        raise Exit(0 if report["ok"] else 1)
    say(f"funsearch {report['version']}, Python {report['python']}, {report['platform']}")
    for part in ("endpoint", "sandbox"):
        say(f"\n{part.capitalize()}: {report[part]['detail']}", "bold" if report[part]["ok"] else "bold red")
    for name, layer in report["sandbox"]["protections"].items():
        say(f"  {name:<26}{layer or 'NOT ENFORCED by the kernel'}", None if layer else "yellow")
    say("\nOptional parts:", "bold")
    for name, part in report["optional"].items():
        say(f"  {name:<26}" + ("installed" if part["installed"] else f"missing ({part['how']})"))
    raise Exit(0 if report["ok"] else 1)
