"""A model at an OpenAI-compatible endpoint: what it is sent, and how that changes when it refuses."""

import re
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

from funsearch.core import CandidateFailure, FunsearchError, Notify, Reply, Status
from funsearch.llm.catalogue import recommended_sampling, served_model
from funsearch.llm.client import Client
from funsearch.llm.endpoint import Endpoint
from funsearch.llm.faults import Fault, Kind
from funsearch.llm.protocol import OnTokens, PromptTooLong, Query, estimated_tokens
from funsearch.llm.responses import counted_tokens, number, stated_cost

_OUTPUT_TOKENS = {"chat": 8192, "completion": 2048}
_FEWEST_OUTPUT_TOKENS = 256
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_NONSTANDARD = ("top_k", "repetition_penalty", "repeat_penalty")
# What to try leaving out, in this order, when an endpoint refuses a request and does not say why.
_SUSPECTS = (
    _NONSTANDARD,
    ("stream_options",),
    (*_NONSTANDARD, "stream_options"),
    ("stream",),
    (*_NONSTANDARD, "stream"),
)
_MOST_UNEXPLAINED_REFUSALS = 12  # in a row; more than a filter's dislike of a few prompts


class RemoteModel:
    """A `Model`. Entering it checks the endpoint and chooses among its models."""

    _client: Client

    def __init__(self, endpoint: Endpoint, notify: Notify, on_tokens: OnTokens) -> None:
        self.name = endpoint.model or "model"
        self._endpoint, self._notify, self._on_tokens = endpoint, notify, on_tokens
        effort = {"reasoning_effort": endpoint.reasoning_effort} if endpoint.reasoning_effort else {}
        self._given = effort | dict(endpoint.request)  # the user's own fields are never changed or dropped
        self._left_out = {name for name, value in self._given.items() if value is None}
        self._limit_field = "max_tokens"
        self._limit = endpoint.max_tokens or _OUTPUT_TOKENS[endpoint.mode]
        for name in _LIMIT_FIELDS:
            if number(self._given.get(name)) >= 1:  # except a limit, which may have to fit the context
                self._limit_field, self._limit = name, int(self._given.pop(name))
        self._sampling: dict[str, Any] = {}
        self.context: int | None = None
        self._has_worked = False  # with the fields that are now sent
        self._helped: Counter[frozenset[str]] = Counter()  # how often leaving these out brought a reply
        self._unexplained = 0
        self._said: set[str] = set()

    async def __aenter__(self) -> Self:
        self._client = Client(self._endpoint, self._notify, self._on_tokens)
        try:
            entry = await served_model(self._client, self._endpoint, self._notify)
        except BaseException:
            await self._client.close()
            raise
        self._model = entry["id"]
        self.name = self._client.credentials.quote(self._model)
        self.context = int(number(entry.get("max_model_len"))) or None
        self._sampling = recommended_sampling(entry)
        if self._endpoint.temperature is not None:
            self._sampling["temperature"] = self._endpoint.temperature
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()

    async def complete(self, query: Query) -> Reply:
        limit = self._limit
        if self.context:
            limit = min(limit, max(_FEWEST_OUTPUT_TOKENS, self.context - len(query.prompt) // 3))
        trial: frozenset[str] = frozenset()  # fields that this request alone goes without
        tried = {trial}
        while True:
            limit = min(limit, self._limit)
            body, started = self._body(query, limit, trial), time.monotonic()
            try:
                reply = await self._ask(query, body, limit)
            except Fault as fault:
                if fault.kind is Kind.CUT_OFF:
                    seconds = time.monotonic() - started
                    return self._priced(Reply("", "length", seconds=seconds), query, limit, 0, limit)
                if fault.kind is Kind.OVERFLOW:
                    limit = self._make_room(fault, query.prompt, limit)
                elif fault.kind is Kind.FILTERED:
                    raise self._refusal(fault) from None
                elif fault.kind is not Kind.REFUSED:
                    raise self._client.fatal(fault) from None
                elif body != self._body(query, min(limit, self._limit), trial):
                    continue  # another request has adapted meanwhile
                elif not self._adapt(fault, body):
                    trial = self._next_trial(fault, self._body(query, limit), tried)
                    tried.add(trial)
                continue
            self._worked(trial)
            return reply

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._notify(message)

    def _body(self, query: Query, limit: int, without: Collection[str] = ()) -> dict[str, Any]:
        body = {"model": self._model, self._limit_field: limit, "seed": query.seed % 2**31, **self._sampling}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        if self._endpoint.mode == "completion":
            body |= {"prompt": query.prompt} | ({"stop": [query.stop]} if query.stop else {})
        elif query.system and "system" not in self._left_out:
            system = {"role": "system", "content": query.system}
            body["messages"] = [system, {"role": "user", "content": query.prompt}]
        else:
            body["messages"] = [{"role": "user", "content": query.text}]
        body = {k: v for k, v in (body | self._given).items() if k not in self._left_out and k not in without}
        if not body.get("stream"):
            body.pop("stream_options", None)
        return body

    def _adapt(self, fault: Fault, body: dict[str, Any]) -> bool:
        """Change the field that a refusal names, for this request and all later ones. False if none."""
        optional = [name for name in body if name not in ("model", "messages", "prompt")]
        blamed = fault.blamed(optional + ["system"] * (len(body.get("messages", ())) > 1))
        if blamed is None:
            return False
        if blamed in self._given:
            advice = f"Change or remove the {blamed} that you gave."
            raise FunsearchError(f"{self._client.fatal(fault)} {advice}") from None
        numbers = [int(digits) for digits in re.findall(r"\b\d{3,7}\b", str(fault).partition(":")[2])]
        allowed = [n for n in numbers if _FEWEST_OUTPUT_TOKENS <= n < body.get(self._limit_field, 0)]
        if blamed == self._limit_field and allowed:
            self._limit = max(allowed)
            change = f"Asking for at most {self._limit:,} tokens"
        elif blamed == "max_tokens" and "max_completion_tokens" in fault.details:
            self._limit_field = "max_completion_tokens"
            change = "Sending max_completion_tokens instead of max_tokens"
        else:
            self._left_out.add(blamed)
            merged = "Sending the system prompt as part of the user's message"
            change = merged if blamed == "system" else f"Going on without {blamed}"
        self._notify(f"The endpoint refused a parameter ({self._client.says(fault)}). {change}.")
        return True

    def _next_trial(self, fault: Fault, body: dict[str, Any], tried: set[frozenset[str]]) -> frozenset[str]:
        """Fields to go without after a refusal that names none. Once they have worked, it is the prompt."""
        ours = body.keys() - self._given.keys()
        trials = [frozenset(ours.intersection(names)) for names in _SUSPECTS]
        if not self._has_worked and (untried := [each for each in trials if each not in tried]):
            return max(untried, key=self._helped.__getitem__)
        self._unexplained += 1
        if not self._client.has_answered or self._unexplained >= _MOST_UNEXPLAINED_REFUSALS:
            raise self._client.fatal(fault) from None
        raise self._refusal(fault) from None

    def _worked(self, trial: frozenset[str]) -> None:
        self._unexplained = 0
        self._has_worked |= not trial
        if not self._has_worked:
            self._helped[trial] += 1
            if self._helped[trial] == 2:  # once may be a filter's whim
                self._left_out |= trial
                self._notify(f"The endpoint answers only without {' and '.join(sorted(trial))}. Going on so.")

    def _refusal(self, fault: Fault) -> CandidateFailure:
        cause = f"the endpoint refused this prompt ({self._client.says(fault)})"
        self._say_once("refusal", f"A sample failed: {cause}. The run goes on.")
        return CandidateFailure(Status.UNPARSED, cause)

    def _make_room(self, fault: Fault, prompt: str, limit: int) -> int:
        """A lower output limit to try after the context overflowed."""
        self.context = fault.context_size or self.context
        if limit <= _FEWEST_OUTPUT_TOKENS:
            cause = f"the prompt does not fit the model's context ({self._client.says(fault)})"
            raise PromptTooLong(cause, self.context, self._client.has_answered) from None
        self._say_once("room", "The context is too small for full-length replies. Asking for less.")
        room = (self.context or 0) - (fault.prompt_size or len(prompt) // 3)
        return max(_FEWEST_OUTPUT_TOKENS, room if self.context and room < limit - 16 else limit // 2)

    async def _ask(self, query: Query, body: dict[str, Any], limit: int) -> Reply:
        path = "/chat/completions" if self._endpoint.mode == "chat" else "/completions"
        answer, seconds = await self._client.post(path, body)
        read, written, reasoning = counted_tokens(answer.usage)
        if not read or (answer.characters and not written):
            self._say_once("usage", "The endpoint does not count tokens. Estimating one for four characters.")
        if read and _looks_truncated(query.prompt, read):
            self._say_once(
                "truncation",
                f"The endpoint read only {read:,} tokens of a prompt of {len(query.prompt):,} characters: it "
                "has probably truncated it. Serve a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH).",
            )
        credentials = self._client.credentials
        reply = Reply(
            credentials.scrub(answer.content),
            credentials.quote(answer.finish_reason) or "stop",
            credentials.scrub(answer.reasoning),
            cost=stated_cost(answer.usage),
            seconds=seconds,
            reasoning_tokens=reasoning,
        )
        return self._priced(reply, query, limit, read, written or estimated_tokens(answer.characters))

    def _priced(self, reply: Reply, query: Query, limit: int, read: int, written: int) -> Reply:
        """The reply with its tokens, and with their price unless it states a cost."""
        if reply.finish_reason == "length":
            spent = "was cut off at" if reply.content.strip() else "held no answer when its thinking reached"
            advice = "Raise --max-tokens" + ", or lower --reasoning-effort" * (not reply.content.strip())
            self._say_once(spent, f"A reply {spent} the limit of {limit:,} tokens. {advice}.")
        read = read or len(query.prompt) // 4
        price = (read * self._endpoint.input_price + written * self._endpoint.output_price) / 1e6
        return replace(reply, prompt_tokens=read, completion_tokens=written, cost=reply.cost or price)


@lru_cache(maxsize=16)  # one prompt has several replies
def _looks_truncated(prompt: str, tokens: int) -> bool:
    words = len(re.findall(r"\w+", prompt))  # a tokeniser spends about one token on a word at the least
    at_a_limit = tokens >= 511 and any((tokens + spare).bit_count() == 1 for spare in (0, 1))
    return tokens < 0.8 * words or (at_a_limit and tokens < estimated_tokens(len(prompt)))


async def describe(endpoint: Endpoint) -> str:
    """One line on a working endpoint, at no cost. Raises `FunsearchError` with the cause if it fails."""
    notices: list[str] = []
    client = Client(replace(endpoint, patience=min(endpoint.patience, 2.0)), notices.append, lambda _: None)
    try:
        model = client.credentials.quote((await served_model(client, endpoint, notices.append))["id"])
    finally:
        await client.close()
    # With no prompt to settle it, a refused key counts as bad unless it only lacks a permission.
    if (fault := client.list_fault) and fault.kind in (Kind.KEY, Kind.CREDIT) and not fault.lacks_permission:
        raise client.fatal(fault)
    key = f"the key in {client.credentials.variable}" if client.credentials.variable else "no key"
    return " ".join([f"{endpoint.base_url} answers; model {model}; {key}.", *notices])
