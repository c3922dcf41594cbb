"""The share of a real model's replies that run, for the first prompts of one or more checkouts.

    python benchmarks/prompts.py FOLDER --base-url URL --prompts before=OLD_CHECKOUT --prompts after=.

Prompts and replies are kept in FOLDER, so repeat the command to resume. All replies are read and run by
this checkout, so that a difference between the rows comes from the prompts alone.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openai

from funsearch.core import CandidateFailure, Evaluation, Reply
from funsearch.samplers.model.replies import parse_reply
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.loader import load_spec

SPECS = ("four_corner", "sparse_maze")
SAMPLING: dict[str, Any] = {"n": 6, "max_tokens": 500, "temperature": 0.6, "top_p": 0.95, "seed": 100}


def first_prompt(checkout: Path, spec: str, folder: Path) -> str:
    command = [sys.executable, "-m", "funsearch", "evolve", spec, "--dry-run", "--json"]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
    return str(json.loads(done.stdout)["prompt"])


def ask(base_url: str, model: str, prompt: str) -> list[dict[str, str]]:
    """One request for all replies, so that the server reads the prompt once."""
    client = openai.OpenAI(base_url=base_url, api_key=os.getenv("FUNSEARCH_API_KEY", "none"), timeout=7200)
    answer = client.chat.completions.create(
        model=model, messages=[{"role": "user", "content": prompt}], **SAMPLING
    )
    return [{"content": each.message.content, "finish_reason": each.finish_reason} for each in answer.choices]


async def evaluate(name: str, replies: list[dict[str, Any]]) -> tuple[Evaluation, list[Evaluation]]:
    """The seed's result on `train`, and each reply's."""
    spec, results = load_spec(name), []
    async with Sandbox(spec, 1) as sandbox:
        for reply in replies:
            try:
                source = parse_reply(
                    Reply(**reply), spec.function, spec.seed, [spec.seed], prelude=spec.prelude
                )
                results.append(await sandbox.evaluate(source, Target()))
            except CandidateFailure as failure:
                results.append(Evaluation(failure.status, error=str(failure)))
        return await sandbox.evaluate(spec.seed, Target()), results


def row(label: str, name: str, replies: list[dict[str, Any]]) -> str:
    seed, results = asyncio.run(evaluate(name, replies))
    fitnesses = [each.fitness for each in results if each.fitness is not None]
    better = sum(fitness > (seed.fitness or 0) for fitness in fitnesses)
    failures = Counter(str(each.status) for each in results if not each.ok)
    cut = sum(reply["finish_reason"] == "length" for reply in replies)
    listed = ", ".join(f"{count} {status}" for status, count in failures.most_common())
    return f"| {label} | `{name}` | {len(replies)} | {len(fitnesses)} | {better} | {cut} | {listed} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", default="default")
    parser.add_argument("--prompts", action="append", required=True, metavar="LABEL=CHECKOUT")
    parser.add_argument("--spec", action="append", help=f"of one function; default: {SPECS}")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    pairs = [each.partition("=")[::2] for each in arguments.prompts]
    cells = [(label, checkout, name) for name in arguments.spec or SPECS for label, checkout in pairs]

    def replies_for(label: str, checkout: str, name: str) -> list[dict[str, Any]]:
        if not (path := arguments.folder / f"{label}-{name}.json").exists():
            prompt = first_prompt(Path(checkout), name, arguments.folder)
            replies = ask(arguments.base_url, arguments.model, prompt)
            path.write_text(json.dumps({"prompt": prompt, "replies": replies}, indent=1))
        return list(json.loads(path.read_text())["replies"])

    # All requests at once: on a CPU, a batch of replies takes little longer than one.
    with ThreadPoolExecutor(len(cells)) as threads:
        answers = list(threads.map(lambda cell: replies_for(*cell), cells))
    print("| Prompts | Spec | Replies | Ran | Beat the seed | Cut off | Failures |\n" + "|---" * 7 + "|")
    for (label, _, name), replies in zip(cells, answers, strict=True):
        print(row(label, name, replies), flush=True)


if __name__ == "__main__":
    main()
