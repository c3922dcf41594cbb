"""The standard library's richer values as plain parts, and back. Building runs no code of the sender's."""

import collections
import enum
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

_FACTORIES = {kind.__name__: kind for kind in (int, float, bool, str, list, tuple, set, dict)}
_ENUM_BASES: dict[str, tuple[type, ...]] = {"str": (str,), "int": (int,), "float": (float,), "": ()}


def standard_parts(value: Any) -> list[Any] | None:
    """The name of its builder and that builder's arguments, if the value's type exists on both sides."""
    kind = type(value)
    if kind is Fraction:
        return ["Fraction", value.numerator, value.denominator]
    if kind is Decimal:
        return ["Decimal", str(value)]
    if kind is range:
        return ["range", value.start, value.stop, value.step]
    if kind is collections.Counter or kind is collections.OrderedDict:
        return [kind.__name__, dict(value)]
    if kind is collections.defaultdict and value.default_factory in _FACTORIES.values():
        return ["defaultdict", value.default_factory.__name__, dict(value)]
    return None


def declared_parts(value: Any) -> list[Any] | None:
    """Likewise for a member of an enum and for a named tuple, whose classes a program may have declared."""
    name = type(value).__name__
    if isinstance(value, enum.Enum) and str(value.name).isidentifier() and not value.name.startswith("_"):
        base = next(base for base, kinds in _ENUM_BASES.items() if not kinds or isinstance(value, kinds))
        return ["member", name, base, value.name, value.value, str(value)]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ["record", name, tuple(value._fields), tuple(value)]
    return None


class Builder:
    """Makes values from their parts. A class that `namespace` has under the sender's name is used."""

    def __init__(self) -> None:
        self.namespace: Mapping[str, Any] = {}
        self._made: dict[tuple[Any, ...], Any] = {}
        self._builders: dict[str, Callable[..., Any]] = {
            "Fraction": lambda numerator, denominator: Fraction(numerator, denominator),
            "Decimal": Decimal,
            "range": range,
            "Counter": collections.Counter,
            "OrderedDict": collections.OrderedDict,
            "defaultdict": lambda factory, items: collections.defaultdict(_FACTORIES[factory], items),
            "member": self._member,
            "record": self._record,
        }

    def build(self, parts: list[Any]) -> Any:
        return self._builders[parts[0]](*parts[1:])

    def _member(self, name: str, base: str, member: str, value: Any, text: str) -> Any:
        known = self.namespace.get(name)
        if isinstance(known, enum.EnumType) and member in known.__members__:
            found: Any = known[member]
            if found.value == value:
                return found
        key = (name, base, member, repr(value), text)
        if key not in self._made:
            kind: Any = enum.Enum(name, {member: value}, type=next(iter(_ENUM_BASES[base]), None))  # type: ignore[misc]
            kind.__str__ = lambda _: text  # type: ignore[method-assign]
            self._made[key] = kind[member]
        return self._made[key]

    def _record(self, name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
        kind: Any = self.namespace.get(name)
        if not (isinstance(kind, type) and issubclass(kind, tuple) and getattr(kind, "_fields", 0) == fields):
            if (name, fields) not in self._made:
                self._made[name, fields] = collections.namedtuple(name, fields, rename=True)
            kind = self._made[name, fields]
        return kind._make(items)
