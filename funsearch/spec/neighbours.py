"""The modules and packages beside the spec that was loaded last. They count as part of it."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from funsearch.code.source import canonical, read_bytes

_ENTRY_POINT = re.compile(r"""["'](\w+)[\w.]*:[\w./-]+["']""")  # Gymnasium imports these only later
_paths: dict[str, Path] = {}


def remember(folder: Path, imported: Iterable[str], text: str) -> None:
    for name in {*(each.partition(".")[0] for each in imported), *_ENTRY_POINT.findall(text)} - {"funsearch"}:
        for path in (folder / f"{name}.py", folder / name):
            if path.exists() and (name not in sys.modules or _comes_from(name, path)):
                _paths[name] = path


def _comes_from(name: str, path: Path) -> bool:
    module = sys.modules[name]
    return str(path) in (getattr(module, "__file__", None), *getattr(module, "__path__", ()))


def forget() -> None:
    """Two specs may each have their own `envs`, or one may have been edited."""
    for name in [each for each in sys.modules if each.partition(".")[0] in _paths]:
        del sys.modules[name]
    _paths.clear()


def sources() -> Iterator[str]:
    """Their code, whether or not all of a package has been imported yet."""
    for _, path in sorted(_paths.items()):
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            yield canonical(read_bytes(file).decode("utf-8-sig", errors="replace"))
