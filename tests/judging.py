"""Scoring programs in a real sandbox, without the command line."""

import asyncio
import textwrap

from helpers import write

from funsearch.sandbox import Sandbox
from funsearch.spec.loader import load_spec


def judge(tmp_path, text, sources, inputs=None, target="train"):
    """The seed's evaluation, each source's, and why the evaluator shares their process."""

    async def run():
        async with Sandbox(load_spec(write(tmp_path / "s.py", text), inputs), 1) as sandbox:
            results = [await sandbox.check_seed()]
            results += [await sandbox.evaluate(textwrap.dedent(source), target) for source in sources]
            return results, sandbox.shared_because

    return asyncio.run(run())
