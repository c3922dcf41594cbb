"""What a plain spec's evaluator calls in place of an evolved function that lives in another process."""

import functools
import inspect
import types
from typing import Any

from funsearch.core import Obstacle, Status
from funsearch.sandbox import codec, values
from funsearch.sandbox.kept import LARGE_BYTES, Sender
from funsearch.sandbox.process import GuestProcess

_INSIDE = ("__code__", "__globals__", "__closure__", "__defaults__", "__kwdefaults__")


class Caller:
    """Makes one evaluation's calls."""

    def __init__(self, guest: GuestProcess, namespace: dict[str, Any], *, strict: bool) -> None:
        self.guest, self.calls = guest, 0
        self._mode = codec.Mode.EXACT if strict else codec.Mode.FAITHFUL
        self._sender: Sender | None = None  # once a call has been large
        builder = values.Builder()
        builder.namespace = namespace
        guest.decode = codec.Decoder(builder)

    def begin(self, seed: int) -> Any:
        """Start an instance. Returns the values that the program defines for the evaluator."""
        self._sender = None
        return self.guest.ask("begin", seed)

    def end(self) -> None:
        """End an instance. Fails if a call met a large argument that an earlier one had changed."""
        if self._sender and not self.guest.failure:
            self.guest.ask("end")

    def call(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        self.calls += 1
        unused: list[int] = []
        try:
            if self._sender:
                (arguments, keywords), unused = self._sender.shrink((arguments, keywords))
            return self.guest.ask("call", name, arguments, keywords, unused, mode=self._mode)
        except codec.NotData as error:
            self.guest.fail(Status.ERROR, f"an argument is not data: {error}", Obstacle.NOT_DATA)
        finally:
            if not self._sender and self.guest.last_size > LARGE_BYTES:
                self._sender = Sender(self._mode)


class StandIn:
    """It has the function's name, docstring and signature. A look at anything else stops the evaluation."""

    __class__ = types.FunctionType  # type: ignore[assignment]  # so that `inspect` goes on to ask for more

    def __init__(self, caller: Caller, name: str) -> None:
        self._caller = caller
        self.__name__ = self.__qualname__ = name

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._caller.call(self.__name__, list(arguments), keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __deepcopy__(self, memo: object) -> "StandIn":
        return self

    def __getattr__(self, name: str) -> Any:
        if name in _INSIDE or (not name.startswith("_") and name in self._description[2]):
            message = f"the evaluator inspects the function, by reading its {name}"
            self._caller.guest.fail(Status.ERROR, message, Obstacle.INSPECTED)
        raise AttributeError(f"'function' object has no attribute {name!r}")

    @functools.cached_property
    def _description(self) -> Any:
        return self._caller.guest.ask("describe", self.__name__)

    @property
    def __signature__(self) -> inspect.Signature:
        empty = inspect.Parameter.empty
        return inspect.Signature(
            [
                inspect.Parameter(name, kind, default=defaults[0] if defaults else empty)
                for name, kind, defaults in self._description[1]
            ]
        )


StandIn.__doc__ = property(lambda self: self._description[0])  # type: ignore[assignment]
