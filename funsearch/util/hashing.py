"""Short hashes of values that are the same in every process."""

import copyreg
import hashlib
import inspect
import re
from collections.abc import Callable, Mapping, Set
from pathlib import PurePath
from typing import Any

_MAX_DEPTH = 60
_SCALARS = (int, float, complex, bool, bytes, range, type(None))


def _qualified_name(code: Any) -> str:
    return f"{getattr(code, '__module__', '')}.{getattr(code, '__qualname__', code.__name__)}"


def short_hash(*values: Any, folder: str = "", describe: Callable[[Any], Any] = _qualified_name) -> str:
    """16 hexadecimal digits that depend on what the values hold, and not on addresses or the order of sets.

    Args:
        values: data, arrays, or objects, which count by what `pickle` would save of them.
        folder: a path that is left out of texts, so that a project can be moved.
        describe: gives the value that stands for a function, class or module.
    """
    return hashlib.sha256(_Hasher(folder, describe).text(values).encode()).hexdigest()[:16]


class _Hasher:
    def __init__(self, folder: str, describe: Callable[[Any], Any]) -> None:
        self._folder, self._describe = folder, describe
        self._seen: dict[int, tuple[Any, str]] = {}  # keeps each object alive, so that its id stays its own

    def text(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, str | PurePath):
            return ascii(str(value).replace(self._folder, ""))
        if type(value) is int:
            return hex(value)  # unlike decimal text, it has no limit
        if type(value) in _SCALARS:
            return repr(value)
        if id(value) not in self._seen and depth < _MAX_DEPTH:
            self._seen[id(value)] = value, "cycle"
            whole = self._compound(value, lambda part: self.text(part, depth + 1))
            self._seen[id(value)] = value, hashlib.sha256(whole.encode(errors="replace")).hexdigest()
        return self._seen.get(id(value), (None, "deep"))[1]

    def _compound(self, value: Any, text: Callable[[Any], str]) -> str:
        if isinstance(value, list | tuple):
            return f"[{','.join(map(text, value))}]"
        if isinstance(value, Mapping):
            return f"{{{','.join(f'{text(key)}:{text(each)}' for key, each in value.items())}}}"
        if isinstance(value, Set):
            return f"<{','.join(sorted(map(text, value)))}>"
        if inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value):
            return text(self._describe(value))
        if hasattr(value, "dtype") and hasattr(value, "tobytes"):  # NumPy, which this module does not import
            content = (
                text(value.tolist()) if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
            )
            return f"{value.dtype}{value.shape}{content}"
        if hasattr(value, "detach") and hasattr(value, "tolist"):  # PyTorch pickles a tensor's address
            return text(value.tolist())
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            saved = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:  # a user's class may refuse in any way
            return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
        parts: Any = [saved] if isinstance(saved, str) else saved[1:]
        return text([type(value), *(list(each) if hasattr(each, "__next__") else each for each in parts)])
