"""`funsearch evolve --dry-run`: the first prompt, with no request sent and nothing stored."""

from typing import Any

from funsearch.code.fingerprint import fingerprint
from funsearch.core import Candidate, Evaluation
from funsearch.samplers.model.prompt import prompt_for
from funsearch.sandbox.pool import Sandbox
from funsearch.search.evaluator import Evaluator
from funsearch.search.request import Request
from funsearch.search.seeds import Seed, working_seeds
from funsearch.spec.model import PRIVATE
from funsearch.strategies.protocol import Context


async def preview(request: Request) -> dict[str, Any]:
    spec, settings, sampler = request.spec, request.settings, request.sampler
    models = [each.model or "model" for each in sampler.endpoints] or ["model"]
    strategy = request.strategy.build(settings, Context(spec, models, sampler.mode == "chat"))
    async with Sandbox(spec, 1) as sandbox:
        scored = await working_seeds(Evaluator(sandbox, settings, by_model=True), request.given)
    originals: dict[str, int] = {}
    for id, (seed, result) in enumerate(scored, 1):
        hash, length = fingerprint(seed.source, any_names=settings.ignores_names)
        strategy.tell(_candidate(id, seed, result, length, originals.get(hash)))
        originals.setdefault(hash, id)
    ask = strategy.ask(range(1, 1 + settings.samples_per_prompt))[0]
    system = spec.system_prompt if sampler.mode == "chat" else ""  # a completion has it in the prompt
    if sampler.is_mutator or not hasattr(sampler.source, "prompt") or sampler.endpoints or sampler.command:
        prompt = prompt_for(spec, ask, sampler.mode, sampler.prompting)
    else:
        prompt = sampler.build(spec, lambda _: None, lambda _: None)[0].prompt(ask)
    document = {"spec": spec.name, "strategy": request.strategy.name, "system": system or None}
    return document | {"prompt": ask.prompt or prompt}


def _candidate(id: int, seed: Seed, result: Evaluation, length: int, original: int | None) -> Candidate:
    return Candidate(
        *(id, 0, None, "seed", result.status, result.fitness, result.fitnesses, seed.source),
        length=length,
        duplicate_of=original,
        error=result.error,
        feedback=result.feedback,
        metrics={name: value for name, value in result.metrics.items() if not name.startswith(PRIVATE)},
        score=result.score,
        scores=result.scores,
        cpu_seconds=result.cpu_seconds,
        trace=result.trace,
    )
