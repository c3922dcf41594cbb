"""Samplers that the user supplies: a function from prompt to reply, or an object with `sample`."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from funsearch.core import Ask, CandidateFailure, FunsearchError, Reply, Sampler
from funsearch.llm.endpoint import Mode
from funsearch.samplers.model.sampler import PromptedSampler
from funsearch.samplers.model.templates import PromptSettings
from funsearch.spec.model import Spec

_CHARS_PER_TOKEN = 4


class FunctionSampler(PromptedSampler):
    """Stands where a model does: it gets the same prompts, and its replies are read in the same way."""

    def __init__(
        self, spec: Spec, function: Callable[[str], Any], name: str, mode: Mode, prompting: PromptSettings
    ) -> None:
        super().__init__(spec, mode, prompting)
        self.name, self._function = name, function

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        prompt = self.with_system(prompt)
        return await _reply(self.name, prompt, self._function, prompt)


class ObjectSampler(Sampler):
    """An object with `sample`, completed by the defaults of `Sampler`."""

    def __init__(self, sampler: Any, name: str) -> None:
        self.name, self._sampler = name, sampler
        for member in ("origin", "repeatable", "edits_blindly", "prompt", "parse"):
            if hasattr(sampler, member):
                setattr(self, member, getattr(sampler, member))
        self._stack = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        if isinstance(self._sampler, contextlib.AbstractAsyncContextManager):
            await self._stack.enter_async_context(self._sampler)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        return await _reply(self.name, prompt, self._sampler.sample, ask, prompt, seed)


def is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


async def _reply(name: str, prompt: str, function: Callable[..., Any], *arguments: Any) -> Reply:
    """The function's answer as a `Reply`. For plain text, the tokens are estimated."""
    started = time.monotonic()
    try:
        answer = function(*arguments) if is_async(function) else await _in_thread(function, *arguments)
        answer = await answer if inspect.isawaitable(answer) else answer
    except (CandidateFailure, FunsearchError):
        raise
    except Exception as error:  # the user's code may raise anything
        cause = error.__cause__ if isinstance(error, _Exhausted) else error
        raise FunsearchError(f"the sampler {name} failed: {type(cause).__name__}: {cause}") from cause
    if isinstance(answer, str):
        read, written = (math.ceil(len(text) / _CHARS_PER_TOKEN) for text in (prompt, answer))
        answer = Reply(answer, prompt_tokens=read, completion_tokens=written)
    if not (isinstance(answer, Reply) and isinstance(answer.content, str)):
        raise FunsearchError(f"the sampler {name} must return text or a Reply, not {type(answer).__name__}")
    storable = answer.content.encode(errors="replace").decode()  # SQLite takes no lone surrogate
    return replace(answer, content=storable, seconds=answer.seconds or time.monotonic() - started)


class _Exhausted(Exception):
    """Carries a `StopIteration`, which a future cannot."""


async def _in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Unlike `asyncio.to_thread`, this lets Ctrl-C and `--time` end the run while a call is under way."""
    result: concurrent.futures.Future[Any] = concurrent.futures.Future()
    result.set_running_or_notify_cancel()

    def call() -> None:
        try:
            try:
                result.set_result(function(*arguments))
            except StopIteration as error:
                raise _Exhausted from error
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(result)
