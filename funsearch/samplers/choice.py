"""From the user's choice of a sampler, ours or their own, to the samplers of a run."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from funsearch.core import Notify, Sampler, UsageError
from funsearch.llm.endpoint import Endpoint, Mode
from funsearch.samplers.model.sampler import CommandSampler, ModelSampler, PromptedSampler
from funsearch.samplers.model.templates import PromptSettings
from funsearch.samplers.mutator import Mutator
from funsearch.samplers.supplied import FunctionSampler, ObjectSampler, is_async
from funsearch.spec.model import Spec
from funsearch.util.hashing import short_hash
from funsearch.util.plugins import construct, name_of, resolve

BUILT_IN: Mapping[str, Any] = {"mutator": Mutator, "model": ModelSampler, "command": CommandSampler}


@dataclass(frozen=True)
class SamplerChoice:
    """`source` is a class, an object with `sample`, or a function from prompt to reply."""

    source: Any
    endpoints: Sequence[Endpoint] = ()  # one for each model, if the class asks for an `endpoint`
    command: str | None = None
    name: str | None = None  # in place of a supplied sampler's own
    mode: Mode = "chat"
    timeout: float = Endpoint.request_timeout
    prompting: PromptSettings = field(default_factory=PromptSettings)

    @property
    def is_mutator(self) -> bool:
        return self.source is Mutator or type(self.source) is Mutator

    @property
    def known_name(self) -> str | None:
        """The run's `sampler`, unless only an endpoint or a class's constructor can tell it."""
        models = [each.model for each in self.endpoints if each.model]
        if models or self.name or (isinstance(self.source, type) and not self.is_mutator):
            return "+".join(models) or self.name
        return name_of(self.source)

    @property
    def uses_our_prompts(self) -> bool:
        kind = self.source if isinstance(self.source, type) else type(self.source)
        return issubclass(kind, PromptedSampler) or not hasattr(self.source, "sample")

    @property
    def takes_turns(self) -> bool:
        """Whether it is an ordinary function, which may not be safe to call from several threads."""
        call = getattr(self.source, "sample", None) or self.source
        return not is_async(call.__call__ if isinstance(call, type) else call)

    def build(self, spec: Spec, notify: Notify, on_tokens: Callable[[int], None]) -> list[Sampler]:
        """One sampler, or one for each model. Those that are context managers have yet to be entered."""
        if not isinstance(self.source, type):
            return [self._adapted(spec, self.source)]
        offered = {"spec": spec, "notify": notify, "on_tokens": on_tokens, "prompting": self.prompting}
        offered |= {"mode": self.mode, "timeout": self.timeout, "command": self.command}
        endpoints: Sequence[Endpoint | None] = self.endpoints or (None,)
        made = [construct("sampler", self.source, **offered, endpoint=each) for each in endpoints]
        return made if self.source in BUILT_IN.values() else [self._adapted(spec, each) for each in made]

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to go on, beside the sampler's name."""
        if self.is_mutator:
            return {}
        facts: dict[str, Any] = self.endpoints[0].identity() if self.endpoints else {"mode": self.mode}
        if self.command:
            facts["command"] = short_hash(self.command)
        if self.source not in BUILT_IN.values() and not self.name and (marks := _marks(self.source)):
            facts["sampler_arguments"] = short_hash(marks)
        return facts

    def _adapted(self, spec: Spec, sampler: Any) -> Sampler:
        name = self.name or name_of(sampler)
        if hasattr(sampler, "sample"):
            return ObjectSampler(sampler, name)
        return FunctionSampler(spec, sampler, name, self.mode, self.prompting)


def find_sampler(choice: Any) -> Any:
    """The `source` that a name or `module:attr` stands for. Raises `UsageError` if it is no sampler."""
    found = resolve("sampler", choice, BUILT_IN)
    if hasattr(found, "sample") or (isinstance(found, type) and "__call__" in dir(found)):
        return found
    if isinstance(found, type) or not callable(found):
        raise UsageError(
            f"a sampler is a function from prompt to reply, or has a method `sample`, unlike {name_of(found)}"
        )
    try:
        inspect.signature(found).bind("prompt")
    except TypeError as error:
        raise UsageError(
            f"the sampler {name_of(found)} must take one argument, the prompt ({error})"
        ) from None
    except ValueError:  # some compiled functions have no signature
        pass
    return found


def asks_for(source: Any, parameter: str) -> bool:
    return isinstance(source, type) and parameter in inspect.signature(source).parameters


def _marks(sampler: Any) -> list[Any]:
    """What tells it from another of the same name: the arguments bound to it, and a lambda's own text.

    Of what it has captured, only text counts, such as a model's name: a number may be a count of calls.
    """
    bound = [*getattr(sampler, "args", ()), *getattr(sampler, "keywords", {}).values()]
    sampler = getattr(sampler, "func", sampler)
    marks = [each for each in bound if isinstance(each, str | int | float)]
    if inspect.isfunction(sampler):
        held = [*inspect.getclosurevars(sampler).nonlocals.values(), *(sampler.__defaults__ or ())]
        if sampler.__name__ == "<lambda>":
            code = sampler.__code__
            marks += [
                *code.co_names,
                *(each for each in code.co_consts if isinstance(each, str | int | float)),
            ]
    else:
        owner = getattr(sampler, "__self__", sampler)
        held = [getattr(owner, "model", None)]
    return [*marks, *(each for each in held if isinstance(each, str))]
