"""Programs from a language model: the prompts that it is sent, and the reading of its replies."""

from typing import Any

from funsearch.llm.endpoint import Endpoint, resolve_base_url

__all__ = ["Endpoint", "resolve_base_url"]


def __getattr__(name: str) -> Any:
    """The sampler's own names, imported late: reading a reply needs no HTTP client."""
    if name in ("ModelSampler", "describe", "prompt_for"):
        from funsearch.samplers.model import sampler

        return getattr(sampler, name)
    raise AttributeError(name)
