"""What a spec defines ahead of every program, and how each instance gets it untouched.

Constants are shared, small containers are copied, and plain functions and classes are bound to the copies.
All else may hold state that no copy would be true to, so a program that can reach it gets a process for each
instance.
"""

import collections
import copy
import enum
import numbers
import re
import sys
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

_MAX_COPIED = 10_000  # elements, or hundreds of bytes of arrays; beyond that a new process is cheaper
_IMMUTABLE = (type(None), numbers.Number, str, bytes, range, re.Pattern, type(...))
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)


def global_names(code: CodeType) -> frozenset[str]:
    """The names that this code, or code within it, may look up."""
    inner = (global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union(*inner)


def is_array(value: Any) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def _members(kind: type) -> dict[str, Any]:
    """What a class's body defines, without what `type` adds for its instances' attributes."""
    added = GetSetDescriptorType | MemberDescriptorType
    return {name: member for name, member in vars(kind).items() if not isinstance(member, added)}


def _functions(value: Any) -> list[Any]:
    """Those that a function, method or property runs."""
    if type(value) is property:
        return [each for each in (value.fget, value.fset, value.fdel) if each]
    if type(value) in (staticmethod, classmethod):
        return [value.__func__]
    return [value] if type(value) is FunctionType else []


def _rebound(value: Any, namespace: dict[str, Any]) -> Any:
    """A new function, method or property like this one, whose globals are `namespace`. Constants stay."""
    if type(value) is FunctionType:
        function = FunctionType(value.__code__, namespace, None, value.__defaults__)
        function.__kwdefaults__, function.__annotations__ = value.__kwdefaults__, value.__annotations__
        return function
    if type(value) is property:
        getter, setter, deleter = (_rebound(each, namespace) for each in (value.fget, value.fset, value.fdel))
        return property(getter, setter, deleter, value.__doc__)
    if type(value) in (staticmethod, classmethod):
        return type(value)(_rebound(value.__func__, namespace))
    return value


def _rebound_class(kind: type, namespace: dict[str, Any]) -> type:
    return type(kind.__name__, (), {name: _rebound(each, namespace) for name, each in _members(kind).items()})


class Prelude:
    """Sorts the names of a module that has run.

    Args:
        namespace: the module's globals.
        keeps_classes: whether an evaluator in this process must find that a program has its own classes.

    Attributes:
        stateful: the names through which a program can reach what cannot be copied.
    """

    def __init__(self, namespace: dict[str, Any], keeps_classes: bool = False) -> None:
        self.namespace = namespace
        modules = [vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
        self._imported = {id(value) for each in modules if each is not namespace for value in each.values()}
        self._helpers: dict[str, frozenset[str]] = {}  # each with the names that it uses
        self._copied: set[str] = set()
        self._constants: dict[int, Any] = {}  # inside containers, by id
        uncopied: set[str] = set()
        for name, value in namespace.items():
            if name.startswith("__") or self._is_constant(value):
                continue
            if self._is_plain_function(value):
                self._helpers[name] = global_names(value.__code__)
            elif not keeps_classes and self._is_plain_class(value):
                methods = [each for member in _members(value).values() for each in _functions(member)]
                self._helpers[name] = frozenset().union(*(global_names(each.__code__) for each in methods))
            else:
                (self._copied if self._can_copy(value) else uncopied).add(name)
        self.stateful = {name for name in [*namespace, "globals"] if self.reached_by({name}) & uncopied}
        del self._imported

    def reached_by(self, names: set[str] | frozenset[str]) -> set[str]:
        """Of the prelude's names, those among these, and those that its functions among them use."""
        reached: set[str] = set()
        while (
            new := (self.namespace.keys() if "globals" in names else self.namespace.keys() & names) - reached
        ):
            reached |= new
            names = {used for name in new for used in self._helpers.get(name, ())}
        return reached

    def copy_into(self, target: dict[str, Any], reached: set[str]) -> None:
        """Define the prelude in `target`, with copies of its own of what has been `reached`."""
        target.update(self.namespace)
        if copied := reached & self._copied:
            target.update(copy.deepcopy({name: target[name] for name in copied}, dict(self._constants)))
        made: dict[Any, Any] = {}  # so that two names for one thing stay that
        for name in reached & self._helpers.keys():
            if (helper := target[name]) not in made:
                made[helper] = (_rebound_class if isinstance(helper, type) else _rebound)(helper, target)
            target[name] = made[helper]

    def _is_constant(self, value: Any) -> bool:
        if isinstance(value, (ModuleType, *_IMMUTABLE)) or type(value).__module__ in ("typing", "types"):
            return type(value).__name__ != "SimpleNamespace"
        if callable(value) and id(value) in self._imported:
            return True
        if isinstance(value, enum.Enum):
            return self._is_constant(type(value)) and self._is_constant(value.value)
        if isinstance(value, type) and issubclass(value, enum.Enum | tuple):
            return not any(map(self._is_own_method, vars(value).values()))
        if isinstance(value, tuple | frozenset):
            return self._is_constant(type(value)) and all(map(self._is_constant, value))
        return False

    def _is_own_method(self, member: Any) -> bool:
        function = getattr(member, "__func__", None) or getattr(member, "fget", member)
        return getattr(function, "__globals__", None) is self.namespace

    def _is_plain_function(self, value: Any) -> bool:
        if type(value) is not FunctionType or value.__globals__ is not self.namespace:
            return False
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        return not value.__closure__ and not vars(value) and self._is_constant(defaults)

    def _is_plain_class(self, value: Any) -> bool:
        """Without a base, and with only constants and plain methods in its body."""
        if type(value) is not type or value.__bases__ != (object,):
            return False
        return all(
            all(map(self._is_plain_function, _functions(member)))
            if _functions(member)
            else self._is_constant(member)
            for name, member in _members(value).items()
            if name != "__annotations__"
        )

    def _can_copy(self, value: Any) -> bool:
        pending, room = [value], _MAX_COPIED
        for each in pending:  # grows as it goes
            if type(each) in _MAPPINGS:
                pending += [*each, *each.values(), getattr(each, "default_factory", None)]
            elif type(each) in (list, tuple, set, collections.deque):
                pending += each
            elif is_array(each) and not each.dtype.hasobject:
                room -= each.nbytes // 100
            elif not self._is_constant(each):
                return False
            elif not isinstance(each, _IMMUTABLE):
                self._constants[id(each)] = each
            if len(pending) > room:
                return False
        return True
