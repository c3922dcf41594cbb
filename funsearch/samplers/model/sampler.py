"""The samplers that write a prompt, hand it to a model, and read a program from its reply."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from funsearch.core import Ask, Edit, FunsearchError, Notify, Reply, Sampler
from funsearch.llm.command import CommandModel
from funsearch.llm.endpoint import Endpoint, Mode
from funsearch.llm.protocol import Model, OnTokens, PromptTooLong, Query, estimated_tokens
from funsearch.samplers.model.patches import apply_patches, find_patches
from funsearch.samplers.model.project_prompt import completed_file
from funsearch.samplers.model.project_replies import parse_project_reply
from funsearch.samplers.model.prompt import prompt_for, stop_text
from funsearch.samplers.model.replies import answer_text, parse_reply
from funsearch.samplers.model.whole import parse_whole_reply
from funsearch.spec.forms import OneFunction, SeveralFiles

if TYPE_CHECKING:
    from funsearch.samplers.model.templates import PromptSettings
    from funsearch.spec.model import Spec

__all__ = ["CommandSampler", "Endpoint", "ModelSampler", "PromptedSampler", "describe", "prompt_for"]


class PromptedSampler(Sampler):
    """Writes prompts and parses replies, which needs no model. A subclass adds `name` and `sample`."""

    def __init__(self, spec: Spec, mode: Mode = "chat", prompting: PromptSettings | None = None) -> None:
        self._spec, self._mode, self._prompting = spec, mode, prompting

    def prompt(self, ask: Ask) -> str:
        return prompt_for(self._spec, ask, self._mode, self._prompting)

    def query(self, ask: Ask, prompt: str, seed: int) -> Query:
        """The prompt with all else that a model is told."""
        if self._mode == "chat":
            return Query(prompt, seed, system=self._spec.system_prompt or "")
        # Left alone, a base model writes version after version until the limit.
        return Query(prompt, seed, stop=stop_text(self._spec, ask))

    def with_system(self, prompt: str) -> str:
        """The prompt after the spec's system prompt, for a model that takes one text."""
        return self.query(Ask(0, ()), prompt, 0).text

    def parse(self, ask: Ask, reply: Reply) -> str:
        spec, completion = self._spec, self._mode == "completion"
        parents = [parent.source for parent in ask.parents if parent.source]
        best = parents[-1] if parents else spec.seed
        if isinstance(spec.form, SeveralFiles):
            return parse_project_reply(spec, best, reply, completed_file(spec, ask) if completion else None)
        # A model may answer in either form, whichever it was asked for. FunSearch itself knows no edits.
        one_function = isinstance(spec.form, OneFunction)
        if (ask.sampler or not one_function) and (patches := find_patches(answer_text(reply)[0])):
            return apply_patches(spec, best, patches)
        if one_function:
            return parse_reply(reply, spec.function, spec.seed, parents, completion, prelude=spec.prelude)
        return parse_whole_reply(spec, best, reply, completion)


class _WithModel(PromptedSampler):
    """Enter it with `async with` before it samples."""

    def __init__(
        self, spec: Spec, model: Model, notify: Notify, mode: Mode, prompting: PromptSettings | None
    ) -> None:
        super().__init__(spec, mode, prompting)
        self.name, self._model, self._notify = model.name, model, notify
        self._has_overflowed = False
        self._too_long: int | None = None  # the tokens of the shortest prompt that has overflowed

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        self.name = self._model.name
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._model.__aexit__(None, None, None)

    def prompt(self, ask: Ask) -> str:
        context = min(filter(None, [self._model.context, self._too_long]), default=None)
        return prompt_for(self._spec, ask, self._mode, self._prompting, context)

    def _can_shorten(self, ask: Ask, prompt: str) -> bool:
        """Only the prompts of a program of several files can, by showing fewer."""
        return len(prompt_for(self._spec, ask, self._mode, self._prompting, context=1)) < len(prompt)

    async def sample(self, ask: Ask, prompt: str, seed: int) -> Reply:
        """One reply. Raises `CandidateFailure` if the model will never answer this one prompt."""
        try:
            return await self._model.complete(self.query(ask, prompt, seed))
        except PromptTooLong as failure:
            shortest = all(parent.origin == "seed" for parent in ask.parents) and ask.kind == Edit.REWRITE
            none_can_fit = failure.context and estimated_tokens(len(self._spec.preface)) > failure.context
            if isinstance(self._spec.form, SeveralFiles) and self._can_shorten(ask, prompt):
                self._too_long = min(filter(None, [self._too_long, estimated_tokens(len(prompt))]))
            elif none_can_fit or (shortest and not failure.others_fit):
                raise FunsearchError(f"{failure}. Serve a longer context, or shorten the spec.") from None
            if not self._has_overflowed:
                self._has_overflowed = True
                self._notify("Some prompts do not fit the context. Each counts as a failed sample.")
            raise


def _unseen(tokens: int) -> None:
    """The `OnTokens` of a search without a display."""


class ModelSampler(_WithModel):
    """Asks a model at an OpenAI-compatible endpoint. Entering it checks the endpoint."""

    def __init__(
        self,
        spec: Spec,
        endpoint: Endpoint,
        notify: Notify,
        prompting: PromptSettings | None = None,
        on_tokens: OnTokens = _unseen,
    ) -> None:
        from funsearch.llm.remote import RemoteModel  # `openai` is slow to import

        super().__init__(spec, RemoteModel(endpoint, notify, on_tokens), notify, endpoint.mode, prompting)


class CommandSampler(_WithModel):
    """Runs a shell command for each sample, for at most `timeout` seconds. `command` is its storable text."""

    def __init__(
        self,
        spec: Spec,
        command: str,
        notify: Notify,
        *,
        timeout: float = Endpoint.request_timeout,
        mode: Mode = "chat",
        prompting: PromptSettings | None = None,
        on_tokens: OnTokens = _unseen,
    ) -> None:
        model = CommandModel(command, timeout, notify, on_tokens)
        super().__init__(spec, model, notify, mode, prompting)
        self.command = model.command


async def describe(endpoint: Endpoint) -> str:
    """One line on a working endpoint, at no cost. Raises `FunsearchError` with the cause if it fails."""
    from funsearch.llm import remote

    return await remote.describe(endpoint)
