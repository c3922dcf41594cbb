"""Which of an endpoint's models to use, and the sampling values that its makers recommend."""

import re
from typing import Any

from funsearch.core import FunsearchError, Notify
from funsearch.llm.client import Client
from funsearch.llm.endpoint import Endpoint
from funsearch.llm.faults import Fault, Kind, Stall

# Best first. The last also matches Ollama's `qwen3-coder:30b` and the family's other sizes.
_PREFERRED = (r"qwen3-coder-30b-a3b-instruct$", r"qwen3[-_]coder[-_:]30b", r"qwen3[-_]coder")
_RECOMMENDED: dict[str, dict[str, float]] = {  # from the models' cards; the first match counts
    r"qwen3[-_]coder[-_:]next": {"temperature": 1.0, "top_p": 0.95, "top_k": 40},
    r"qwen3[-_]coder": {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "repetition_penalty": 1.05},
}
_LONGEST_LIST_TO_CHOOSE_FROM = 5  # in a provider's catalogue, the first model is arbitrary and costs money


def recommended_sampling(entry: dict[str, Any]) -> dict[str, Any]:
    """Fields of a request for this entry of a model list; none for a model that we do not know."""
    found = (each for name, each in _RECOMMENDED.items() if re.search(name, entry["id"], re.IGNORECASE))
    sampling = dict(next(found, {}))
    if entry.get("owned_by") == "llamacpp" and "repetition_penalty" in sampling:
        sampling["repeat_penalty"] = sampling.pop("repetition_penalty")
    return sampling


async def served_model(client: Client, endpoint: Endpoint, notify: Notify) -> dict[str, Any]:
    """The entry of the model to use, from the endpoint's list. This spends no tokens."""
    try:
        entries = await client.list_models()
    except Fault as fault:
        entries = []
        if fault.status not in (400, 404, 405, 501):  # those say that there is no list
            _do_without_list(client, endpoint, fault, notify)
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


def _do_without_list(client: Client, endpoint: Endpoint, fault: Fault, notify: Notify) -> None:
    """A restricted key may chat and not list, and a server may not list while it generates."""
    if endpoint.model:
        notify(f"The endpoint did not list its models ({client.says(fault)}). Trying {endpoint.model}.")
        return
    error = client.fatal(fault)
    if isinstance(fault, Stall) or fault.kind is Kind.KEY:
        raise FunsearchError(f"{error} If only its list of models fails, name one with --model.") from None
    raise error from None
