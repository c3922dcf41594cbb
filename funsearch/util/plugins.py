"""Parts that the user supplies: a built-in one's name, `module:attr`, or the object itself."""

import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from funsearch.core import FunsearchError, UsageError, unknown


def resolve(what: str, choice: Any, built_in: Mapping[str, Any]) -> Any:
    """The object that `choice` names. A value of `built_in` may itself be a `module:attr`.

    A module is found among the installed ones, then in the working folder; `path/to/file.py:attr` names
    a file. Raises `UsageError` if there is no such thing, and `FunsearchError` if its module fails.
    """
    if isinstance(choice, str):
        choice = built_in.get(choice, choice)
    if not isinstance(choice, str):
        return choice
    name, _, attribute = choice.rpartition(":")
    if not (name and attribute):
        raise UsageError(f"{unknown(what, choice, built_in)}; or MODULE:NAME for your own")
    found = _module(what, name)
    for part in attribute.split("."):
        if not hasattr(found, part):
            public = [each for each in dir(found) if not each.startswith("_")]
            raise UsageError(f"in {name}: {unknown(what, part, public)}")
        found = getattr(found, part)
    return found


def _module(what: str, name: str) -> Any:
    file = Path(name).absolute() if name.endswith(".py") else None
    if file and not file.is_file():
        raise UsageError(f"the {what}'s file {name} does not exist")
    # Last on the path, so that a file there cannot stand in for a library.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()  # a notebook may have just written the file
    wanted = file.stem if file else name
    try:
        module = importlib.import_module(wanted)
    except Exception as error:  # the user's code may raise anything
        if isinstance(error, ModuleNotFoundError) and f"{wanted}.".startswith(f"{error.name}."):
            raise UsageError(f"the {what}'s module {name} is neither installed nor in {folder}") from None
        raise FunsearchError(f"the {what}'s module {name} fails: {type(error).__name__}: {error}") from error
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
        raise UsageError(f"another module is called {wanted}: rename {name}")
    return module


def construct(what: str, factory: Callable[..., Any], **offered: Any) -> Any:
    """Call a class or function with those of `offered` that it has parameters for."""
    try:
        signature = inspect.signature(factory)
        wanted = {name: value for name, value in offered.items() if name in signature.parameters}
        signature.bind(**wanted)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"cannot make the {what} {name_of(factory)} ({error}). It may ask only for: {', '.join(offered)}"
        ) from None
    return factory(**wanted)


def name_of(part: Any) -> str:
    """A part's own `name`, or else that of its function or class."""
    part = getattr(part, "func", part)  # of a `functools.partial`
    names = (getattr(part, each, None) for each in ("name", "__name__"))
    return next((each for each in names if isinstance(each, str) and each), type(part).__name__)
