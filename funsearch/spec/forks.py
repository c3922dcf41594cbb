"""Options that every spec has, for the sandbox's limits and what FunSearch's forks settle elsewhere."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from funsearch.core import UsageError, unknown
from funsearch.spec.decorators import Declarations, RunOptions

_LIMITS = ("cpu_seconds", "fuel", "memory_mb")
COMMON_OPTIONS = (*_LIMITS, "imports", "isolation", "reduce", "prompt", "path")


@dataclass(frozen=True)
class ForkOptions:
    run: RunOptions  # the spec's, as the options change them
    prompt: Path | None  # a file whose preface and seed stand in for the spec's
    is_prompt_named: bool  # by the user, and not only found beside the spec


def import_paths(spec: Path, given: Mapping[str, str]) -> list[str]:
    """Those of `--option path=`, and the folder from which the paper's authors run their specs."""
    named = [_beside(spec, each) for each in given.get("path", "").split(os.pathsep) if each]
    implementation = spec.parent.parent / "implementation"
    usual = [implementation] if (implementation / "funsearch.py").is_file() else []
    return [str(each) for each in [*named, *usual] if each.is_dir()]


def read_options(spec: Path, declared: Declarations) -> ForkOptions:
    """A name that the spec itself asks for is the spec's."""
    given = {name: value for name, value in declared.given.items() if name not in declared.asked}
    if "edit" in given:
        raise UsageError("--edit is for a task with an evaluator file: a spec's program is one file")
    if "ood" in given:
        raise UsageError(f"--ood is for a Gymnasium id, and {spec.name} defines its own splits")
    for name in given.keys() - COMMON_OPTIONS:
        raise UsageError(
            unknown(f"option of {spec.name}:", name, dict.fromkeys([*declared.asked, *COMMON_OPTIONS]))
        )
    for folder in filter(None, given.get("path", "").split(os.pathsep)):
        if not _beside(spec, folder).is_dir():
            raise UsageError(f"there is no folder {folder} to import from")
    paired = spec.with_name(f"{spec.stem}_prompt_spec.py")
    prompt = _beside(spec, given["prompt"]) if "prompt" in given else paired if paired.is_file() else None
    return ForkOptions(_overridden(declared.run, given), prompt, "prompt" in given)


def _overridden(run: RunOptions, given: Mapping[str, str]) -> RunOptions:
    changes: dict[str, Any] = {name: given[name] for name in ("reduce", "isolation") if name in given}
    changes |= {name: _limit(name, given[name]) for name in _LIMITS if name in given}
    if "imports" in given:
        changes["imports"] = [*run.imports, *re.findall(r"[^,:\s]+", given["imports"])]
    try:
        return replace(run, **changes)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _limit(name: str, text: str) -> float | bool:
    if name == "fuel" and text.lower() in ("off", "no", "false", "none"):
        return False
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{name} must be a positive number, not {text!r}") from None


def _beside(spec: Path, name: str) -> Path:
    path = spec.parent / name
    return (path if path.exists() else Path(name)).resolve()
