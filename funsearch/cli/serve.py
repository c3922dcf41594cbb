"""`funsearch serve`."""

import json
import shlex
from typing import Annotated

import typer

from funsearch.cli.common import notify


def serve(
    server: Annotated[
        str | None, typer.Option(help="vllm, ollama or llama.cpp. Default: the first that can run here.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A name that the server can fetch, or a path. Default: Qwen3-Coder.")
    ] = None,
    port: Annotated[int, typer.Option(help="On 127.0.0.1; 0 for any free one.")] = 8000,
    context: Annotated[int | None, typer.Option(help="Context length in tokens. Default: 32768.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the address as JSON once ready.")] = False,
) -> None:
    """Serve a language model on this machine until Ctrl-C."""
    from funsearch.llm.servers import serving

    with serving(notify, server=server, model=model, port=port, context=context) as served:
        if as_json:
            typer.echo(
                json.dumps({"server": served.server, "base_url": served.base_url, "model": served.model})
            )
        else:
            flags = shlex.join(["--base-url", served.base_url, "--model", served.model])
            typer.echo(f"Ready. In another terminal:\n  funsearch evolve sparse_maze {flags}")
        served.wait()
