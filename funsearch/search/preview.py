"""`funsearch evolve --dry-run`: the first prompt, with no request sent and nothing stored."""

from typing import Any

from funsearch.code.fingerprint import fingerprint
from funsearch.core import Candidate, Evaluation, Status
from funsearch.samplers.model.sampler import prompt_for
from funsearch.sandbox.pool import Sandbox
from funsearch.search.request import Request
from funsearch.search.seeds import Seed, working_seeds
from funsearch.strategies.registry import build_strategy


async def preview(request: Request) -> dict[str, Any]:
    spec, settings = request.spec, request.settings
    mode = request.endpoints[0].mode if request.endpoints else "chat"
    models = [each.model or "model" for each in request.endpoints] or ["model"]
    strategy = build_strategy(spec, settings, models, mode == "chat", lambda _: False)
    async with Sandbox(spec, 1) as sandbox:
        scored = await working_seeds(sandbox, settings, request.given)
    originals: dict[str, int] = {}
    for id, (seed, result) in enumerate(scored, 1):
        hash, length = fingerprint(seed.source, any_names=settings.is_adaptive)
        strategy.tell(_candidate(id, seed, result, length, originals.get(hash)))
        originals.setdefault(hash, id)
    ask = strategy.ask(range(1, 1 + settings.samples_per_prompt))[0]
    system = spec.system_prompt if mode == "chat" else ""  # a completion has it in the prompt
    prompt = prompt_for(spec, ask, mode)
    return {"spec": spec.name, "strategy": settings.strategy, "system": system or None, "prompt": prompt}


def _candidate(id: int, seed: Seed, result: Evaluation, length: int, original: int | None) -> Candidate:
    told: dict[str, Any] = {"feedback": result.feedback, "metrics": result.metrics, "measure": result.score}
    told |= {"length": length, "duplicate_of": original}
    return Candidate(id, 0, None, "seed", Status.OK, result.fitness, result.fitnesses, seed.source, **told)
