"""Prompt in, reply out: all that the rest of the package knows of a model."""

import math
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from funsearch.core import CandidateFailure, Reply, Status

MAX_REPLY_BYTES = 16 * 2**20

OnTokens = Callable[[int], None]
"""Receives the estimated number of tokens in each part of a reply, as it arrives."""


@dataclass(frozen=True)
class Query:
    prompt: str
    seed: int = 0
    system: str = ""  # empty for a raw completion, whose prompt holds it
    stop: str = ""  # the text at which a raw completion should end

    @property
    def text(self) -> str:
        """For a model that takes no system message."""
        return f"{self.system}\n\n{self.prompt}" if self.system else self.prompt


class Model(AbstractAsyncContextManager[Any], Protocol):
    """It is entered with `async with` before the first query, which also settles its name."""

    name: str
    context: int | None  # in tokens, as far as the server has said

    async def complete(self, query: Query) -> Reply:
        """Wait for one reply. Passing faults are retried inside.

        Raises `CandidateFailure` if this one query gets none, and `FunsearchError` if none ever will.
        """


class PromptTooLong(CandidateFailure):
    """A prompt that leaves no room for a reply in the model's context."""

    def __init__(self, cause: str, context: int | None, others_fit: bool) -> None:
        super().__init__(Status.UNPARSED, cause)
        self.context, self.others_fit = context, others_fit


def estimated_tokens(characters: int) -> int:
    return math.ceil(characters / 4)
