"""The sampler that asks a language model at an OpenAI-compatible endpoint."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

from funsearch.core import Ask, CandidateFailure, Edit, FunsearchError, Notify, Reply, Status
from funsearch.llm.endpoint import Endpoint, Mode, resolve_base_url
from funsearch.llm.faults import Fault, Kind, error_fault
from funsearch.samplers.model.patches import apply_patches, find_patches, patch_prompt
from funsearch.samplers.model.prompt import build_prompt
from funsearch.samplers.model.replies import answer_text, parse_reply
from funsearch.samplers.model.whole import STOP, build_whole_prompt, parse_whole_reply

if TYPE_CHECKING:
    from funsearch.llm.client import Client
    from funsearch.spec.model import Spec

__all__ = ["Endpoint", "ModelSampler", "describe", "prompt_for", "resolve_base_url"]

# Best first. The last also matches Ollama's `qwen3-coder:30b` and the family's other sizes.
_PREFERRED = (r"qwen3-coder-30b-a3b-instruct$", r"qwen3[-_]coder[-_:]30b", r"qwen3[-_]coder")
_QWEN3_CODER_SAMPLING = {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "repetition_penalty": 1.05}
_NONSTANDARD = ("top_k", "repetition_penalty", "repeat_penalty")
_LONGEST_LIST_TO_CHOOSE_FROM = 5  # in a provider's catalogue, the first model is arbitrary and costs money
_OUTPUT_TOKENS = {"chat": 8192, "completion": 2048}
_FEWEST_OUTPUT_TOKENS = 256
_CHARS_PER_TOKEN = 4
_CROSSOVER = "The two versions behave differently. Combine what is good in each."


def prompt_for(spec: Spec, ask: Ask, mode: Mode) -> str:
    if ask.kind == Edit.PATCH:
        return patch_prompt(spec, ask)
    notes = f"{_CROSSOVER}\n\n{ask.notes}" if ask.kind == Edit.CROSSOVER else ask.notes
    ask = replace(ask, parents=tuple(parent for parent in ask.parents if parent.source), notes=notes)
    return (build_prompt if spec.is_single else build_whole_prompt)(spec, ask, mode)


class ModelSampler:
    """A `Sampler`. Enter it with `async with` to check the endpoint and sample; parsing needs no endpoint."""

    origin = "model"
    _client: Client

    def __init__(self, spec: Spec, endpoint: Endpoint, notify: Notify) -> None:
        self.name = endpoint.model or "model"
        self._spec, self._endpoint, self._notify = spec, endpoint, notify
        self._sampling: dict[str, Any] = {}
        self._refused: set[str] = set()
        self._limit_field = "max_tokens"
        self._limit = endpoint.max_tokens or _OUTPUT_TOKENS[endpoint.mode]
        self._context: int | None = None
        self._said: set[str] = set()

    async def __aenter__(self) -> Self:
        from funsearch.llm.client import Client

        self._client = Client(self._endpoint, self._notify)
        try:
            entry = await _served_model(self._client, self._endpoint, self._notify)
        except BaseException:
            await self._client.close()
            raise
        self._model = entry["id"]
        self.name = self._client.credentials.quote(self._model)
        self._context = int(_number(entry.get("max_model_len"))) or None
        if re.search(_PREFERRED[-1], self._model, re.IGNORECASE):
            self._sampling = dict(_QWEN3_CODER_SAMPLING)
            if entry.get("owned_by") == "llamacpp":
                self._sampling["repeat_penalty"] = self._sampling.pop("repetition_penalty")
        if self._endpoint.temperature is not None:
            self._sampling["temperature"] = self._endpoint.temperature
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()

    def prompt(self, ask: Ask) -> str:
        return prompt_for(self._spec, ask, self._endpoint.mode)

    def parse(self, ask: Ask, reply: Reply) -> str:
        spec, completion = self._spec, self._endpoint.mode == "completion"
        parents = [parent.source for parent in ask.parents if parent.source]
        best = parents[-1] if parents else spec.seed
        # A model may answer in either form, whichever it was asked for. FunSearch itself knows no edits.
        if (ask.sampler or not spec.is_single) and (patches := find_patches(answer_text(reply)[0])):
            return apply_patches(spec, best, patches)
        if spec.is_single:
            return parse_reply(reply, spec.function, spec.seed, parents, completion, prelude=spec.prelude)
        return parse_whole_reply(spec, best, reply, completion)

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        """One reply. Raises `CandidateFailure` if the endpoint will never answer this one prompt."""
        path = "/chat/completions" if self._endpoint.mode == "chat" else "/completions"
        limit = self._limit
        if self._context:
            limit = min(limit, max(_FEWEST_OUTPUT_TOKENS, self._context - len(prompt) // 3))
        while True:
            limit = min(limit, self._limit)
            body = self._body(ask, prompt, seed, limit)
            try:
                return await self._client.post(path, body, partial(self._read, prompt))
            except Fault as fault:
                if fault.kind is Kind.OVERFLOW:
                    limit = self._make_room(fault, ask, prompt, limit)
                elif fault.kind is Kind.FILTERED:
                    cause = f"the endpoint refused this prompt ({self._client.says(fault)})"
                    raise CandidateFailure(Status.UNPARSED, cause) from None
                elif fault.kind is not Kind.REFUSED:
                    raise self._client.fatal(fault) from None
                elif body == self._body(ask, prompt, seed, min(limit, self._limit)):
                    self._adapt(fault, body)  # unless another request has adapted meanwhile

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._notify(message)

    def _body(self, ask: Ask, prompt: str, seed: int, limit: int) -> dict[str, Any]:
        body = {"model": self._model, self._limit_field: limit, "seed": seed % 2**31, **self._sampling}
        system = self._spec.system_prompt
        if self._endpoint.mode == "completion":
            # Left alone, a base model writes version after version until the limit.
            shown = sum(bool(parent.source) for parent in ask.parents)
            stop = f"\ndef {self._spec.function}_v{shown + 1}(" if self._spec.is_single else STOP
            body |= {"prompt": prompt, "stop": [stop]}
        elif system and "system" not in self._refused:
            body["messages"] = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        else:
            body["messages"] = [{"role": "user", "content": f"{system}\n\n{prompt}" if system else prompt}]
        return {name: value for name, value in body.items() if name not in self._refused}

    def _adapt(self, fault: Fault, body: dict[str, Any]) -> None:
        """Change what the endpoint refused, for this request and all later ones."""
        optional = [name for name in body if name not in ("model", "messages", "prompt")]
        blamed = fault.blamed(optional + ["system"] * (len(body.get("messages", ())) > 1))
        dropped = [blamed] if blamed else [name for name in _NONSTANDARD if name in body]
        numbers = [int(digits) for digits in re.findall(r"\b\d{3,7}\b", str(fault).partition(":")[2])]
        allowed = [n for n in numbers if _FEWEST_OUTPUT_TOKENS <= n < body.get(self._limit_field, 0)]
        if blamed == self._limit_field and allowed:
            self._limit = max(allowed)
            change = f"Asking for at most {self._limit:,} tokens"
        elif blamed == "max_tokens" and "max_completion_tokens" in fault.details:
            self._limit_field = "max_completion_tokens"
            change = "Sending max_completion_tokens instead of max_tokens"
        elif dropped:
            self._refused.update(dropped)
            merged = "Sending the system prompt as part of the user's message"
            change = merged if blamed == "system" else f"Going on without {' and '.join(dropped)}"
        else:
            raise self._client.fatal(fault) from None
        self._notify(f"The endpoint refused a parameter ({self._client.says(fault)}). {change}.")

    def _make_room(self, fault: Fault, ask: Ask, prompt: str, limit: int) -> int:
        """A lower output limit to try after the context overflowed."""
        self._context = fault.context_size or self._context
        if limit > _FEWEST_OUTPUT_TOKENS:
            self._say_once("room", "The context is too small for full-length replies. Asking for less.")
            room = (self._context or 0) - (fault.prompt_size or len(prompt) // 3)
            lower = room if self._context and room < limit - 16 else limit // 2
            return max(_FEWEST_OUTPUT_TOKENS, lower)
        cause = f"the prompt does not fit the model's context ({self._client.says(fault)})"
        shortest = all(parent.origin == "seed" for parent in ask.parents) and ask.kind == Edit.REWRITE
        fixed_tokens = len(self._spec.preface) // _CHARS_PER_TOKEN
        if (shortest and not self._client.replies) or fixed_tokens > (self._context or math.inf):
            raise FunsearchError(f"{cause}. Serve a longer context, or shorten the spec.") from None
        self._say_once("overflow", "Some prompts do not fit the context. Each counts as a failed sample.")
        raise CandidateFailure(Status.UNPARSED, cause) from None

    def _read(self, prompt: str, document: Any, seconds: float) -> Reply:
        choices = _fields(document).get("choices")
        choice = _fields(choices[0] if isinstance(choices, list) and choices else None)
        if choice.get("error") or choice.get("finish_reason") in ("error", "abort"):
            raise error_fault(200, choice.get("error") or "generation failed")
        if "message" not in choice and "text" not in choice:
            raise error_fault(
                200, document if _fields(document).get("message") else "a response without a reply"
            )
        message, scrub = _fields(choice.get("message")), self._client.credentials.scrub
        content = scrub(_text(message.get("content") or choice.get("text")))
        reasoning = scrub(_text(message.get("reasoning") or message.get("reasoning_content")))
        usage = _fields(document.get("usage"))
        read, written = self._tokens(usage, prompt, len(content) + len(reasoning))
        priced = (read * self._endpoint.input_price + written * self._endpoint.output_price) / 1e6
        finish_reason = self._client.credentials.quote(_text(choice.get("finish_reason"))) or "stop"
        return Reply(
            content, finish_reason, reasoning, read, written, _number(usage.get("cost")) or priced, seconds
        )

    def _tokens(self, usage: dict[str, Any], prompt: str, reply_chars: int) -> tuple[int, int]:
        read, written = int(_number(usage.get("prompt_tokens"))), int(_number(usage.get("completion_tokens")))
        if not read or (reply_chars and not written):
            self._say_once("usage", "The endpoint does not count tokens. Estimating one for four characters.")
        if read and _looks_truncated(prompt, read):
            self._say_once(
                "truncation",
                f"The endpoint read only {read:,} tokens of a prompt of {len(prompt):,} characters: it has "
                "probably truncated it. Serve a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH).",
            )
        return read or len(prompt) // _CHARS_PER_TOKEN, written or math.ceil(reply_chars / _CHARS_PER_TOKEN)


@lru_cache(maxsize=16)  # one prompt has several replies
def _looks_truncated(prompt: str, tokens: int) -> bool:
    words = len(re.findall(r"\w+", prompt))  # a tokeniser spends about one token on a word at the least
    at_a_limit = tokens >= 511 and any((tokens + spare).bit_count() == 1 for spare in (0, 1))
    return tokens < 0.8 * words or (at_a_limit and tokens < len(prompt) / _CHARS_PER_TOKEN)


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0.0


def _text(value: Any) -> str:
    """A string as it is, and the text parts of a list of content parts."""
    parts = [_fields(part).get("text") for part in value] if isinstance(value, list) else [value]
    return "".join(part for part in parts if isinstance(part, str))


async def _served_model(client: Client, endpoint: Endpoint, notify: Notify) -> dict[str, Any]:
    """The entry of the model to use, from the endpoint's list. This spends no tokens."""
    try:
        entries = await client.list_models()
    except Fault as fault:
        if fault.status not in (400, 404, 405, 501):
            raise client.fatal(fault) from None
        entries = []
    names = client.credentials.quote(", ".join(entry["id"] for entry in entries))
    if endpoint.model:
        named = [entry for entry in entries if entry["id"] in (endpoint.model, f"{endpoint.model}:latest")]
        if entries and not named:
            notify(f"The endpoint does not list {endpoint.model}, only: {names}. Trying it all the same.")
        return (named[0] if named else {}) | {"id": endpoint.model}
    entries = [entry for entry in entries if "embed" not in entry["id"].lower()]
    for pattern in _PREFERRED:
        for entry in entries:
            if re.search(pattern, entry["id"], re.IGNORECASE):
                return entry
    if not entries:
        advice = "Check the URL (most end in /v1), or name a model with --model."
        raise FunsearchError(f"the endpoint {endpoint.base_url} lists no models. {advice}")
    if len(entries) > _LONGEST_LIST_TO_CHOOSE_FROM:
        raise FunsearchError(f"the endpoint serves {len(entries)} models; choose one with --model: {names}")
    if len(entries) > 1:
        notify(f"The endpoint serves {names}. Using the first; --model chooses another.")
    return entries[0]


async def describe(endpoint: Endpoint) -> str:
    """One line on a working endpoint, at no cost. Raises `FunsearchError` with the cause if it fails."""
    from funsearch.llm.client import Client

    notices: list[str] = []
    client = Client(replace(endpoint, patience=min(endpoint.patience, 2.0)), notices.append)
    try:
        model = client.credentials.quote((await _served_model(client, endpoint, notices.append))["id"])
    finally:
        await client.close()
    key = f"the key in {client.credentials.variable}" if client.credentials.variable else "no key"
    return " ".join([f"{endpoint.base_url} answers; model {model}; {key}.", *notices])
