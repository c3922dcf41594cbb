"""Finding and loading what SPEC names: a spec file, a Gymnasium id, another tool's task, or a function."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from funsearch.code.source import read_source
from funsearch.core import UsageError, unknown
from funsearch.spec import foreign, forks, from_python
from funsearch.spec.building import build_spec
from funsearch.spec.building import describe_error as describe_error
from funsearch.spec.building import digest_of as digest_of
from funsearch.spec.gym_ids import names as gym_ids
from funsearch.spec.model import Inputs, Recipe, Spec, is_from_python

SpecName = str | Path | Callable[..., Any]
"""A spec's file, name or folder, or a Gymnasium id; with a callable evaluator, a function or its source."""
Evaluator = str | Path | Callable[..., Any] | None
"""Another tool's evaluator file; or a callable that is handed the candidate function."""


def bundled() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    return {path.stem: path.resolve() for path in sorted((package / "specs").glob("[!_]*.py"))}


def find_spec(name: str | Path) -> Path:
    """The file or task folder that SPEC names: a path, a bundled spec, or a Gymnasium id's stand-in."""
    path, known = Path(name), bundled()
    if path.is_file() or (path.is_dir() and foreign.initial_program(path)):
        return path.resolve()
    if path.stem in known and path.parent in (Path(), Path("specs")):
        return known[path.stem]
    if gym_ids.is_id(name) or gym_ids.id_of(name):
        return gym_ids.path_of(gym_ids.id_of(name) or str(name))
    if path.is_dir():
        raise UsageError(
            f"{path} is a folder, but not a task's: that holds initial.py and evaluate.py (ShinkaEvolve),"
            " or initial_program.py and evaluator.py (OpenEvolve)"
        )
    if path.suffix or len(path.parts) > 1:
        raise UsageError(f"there is no spec file {path}. Bundled specs: {', '.join(known)}")
    from funsearch.spec.gym_ids.registry import similar_ids

    hint = "".join(f". Or did you mean the Gymnasium id {id}?" for id in similar_ids(str(name))[:1])
    raise UsageError(unknown("spec", str(name), known) + hint)


def spec_path(name: SpecName, evaluator: Evaluator = None) -> Path:
    """The `path` of the spec that `load_spec` would give, without running it."""
    if callable(name) or callable(evaluator) or from_python.is_program(name):
        return from_python.path_of(name, evaluator)
    return find_spec(name)


def load_spec(
    name: SpecName,
    inputs: Inputs | None = None,
    *,
    options: Mapping[str, str] | None = None,
    text: str | None = None,
    evaluator: Evaluator = None,
) -> Spec:
    """Load a spec, which runs its top level.

    Args:
        name: a spec file, a bundled spec, a Gymnasium id, or another tool's task folder or seed program.
            With a callable `evaluator`: a function, its source text, or a file of that.
        inputs: these become a plain spec's `train` split.
        options: the values of `--option`.
        text: stands in for the file's own.
        evaluator: another tool's evaluator file, or a callable that scores the function that it is handed.

    Raises:
        UsageError: there is no such spec, or the arguments do not suit it.
        FunsearchError: the spec's own code is at fault.
    """
    inputs, options = _listed(inputs), dict(options or {})
    if callable(name) or callable(evaluator) or from_python.is_program(name):
        return _with_inputs(from_python.from_program(name, evaluator, inputs, options), inputs)
    if not isinstance(name, str | PathLike):
        raise UsageError(f"a spec is a name, a path, a function or source text, not {name!r}")
    if not isinstance(evaluator, str | PathLike | None):
        raise UsageError(f"an evaluator is a callable or a file's path, not {evaluator!r}")
    if is_from_python(name):
        raise UsageError(
            f"`{Path(name).stem}` was evolved from Python, and its evaluator is not stored:"
            " give the function and `evaluator=` again, through funsearch.api"
        )
    return _load_file(name, inputs, options, text, evaluator)


def _listed(inputs: object) -> list[Any] | None:
    if inputs is None:
        return None
    if isinstance(inputs, Mapping) or not isinstance(inputs, Iterable) or not (listed := list(inputs)):
        raise UsageError(f"inputs must be a list with at least one input, such as [8], not {inputs!r:.80}")
    return listed


def _load_file(
    name: str | Path,
    inputs: Inputs | None,
    options: dict[str, str],
    text: str | None,
    evaluator: str | Path | None,
) -> Spec:
    path = find_spec(name) if text is None else Path(name)
    if id := gym_ids.id_of(path):
        if evaluator is not None or "evaluator" in options:
            raise UsageError(f"{id} is scored by its return, so it takes no --evaluator")
        return _with_inputs(_from_id(id, options, text), inputs)
    if not path.is_dir():
        text = read_source(path) if text is None else text
        is_spec = re.search(r"(?m)^(?:# *)?@funsearch\.|^(?:import|from) funsearch\b", text)
        if is_spec and evaluator is not None:
            raise UsageError(f"{path.name} is a spec and has its own evaluator, so it takes no --evaluator")
        if is_spec or not (evaluator or "evaluator" in options or foreign.evaluator_beside(path)):
            return _with_inputs(build_spec(path, text, options), inputs)
        if "evaluator" not in options:
            evaluator = evaluator or foreign.evaluator_beside(path)
    if inputs is not None:
        raise UsageError(f"{path.name} takes no INPUTS: its evaluator chooses them")
    given = {} if evaluator is None else {"evaluator": str(Path(evaluator).absolute())}
    return foreign.load_task(path, options | given, text)


def _from_id(id: str, options: Mapping[str, str], text: str | None) -> Spec:
    warnings: tuple[str, ...] = ()
    if text is None:
        from funsearch.spec.gym_ids.writing import write

        written = write(id, options)
        text, options, warnings = written.text, written.options, written.warnings
    spec = build_spec(gym_ids.path_of(id), text, options, used=options.keys() - forks.COMMON_OPTIONS)
    return dataclasses.replace(spec, warnings=warnings)


def load_recipe(recipe: Recipe) -> Spec:
    """Load a spec again from its `recipe`, in a worker or on another machine."""
    if recipe.pickled is not None:
        return _with_inputs(
            *from_python.from_pickle(recipe.path, recipe.text, recipe.options, recipe.pickled)
        )
    return load_spec(recipe.path, recipe.inputs, options=recipe.options, text=recipe.text)


def _with_inputs(spec: Spec, inputs: Inputs | None) -> Spec:
    if inputs is not None:
        spec.kind.check_takes_inputs(spec.path.name)
    if inputs is None and "train" not in spec.splits:
        with contextlib.suppress(TypeError):
            inspect.signature(spec.namespace[spec.evaluator]).bind()
            inputs = [()]  # an evaluator that needs no argument
    if inputs is None:
        return spec
    others = {name: split for name, split in spec.splits.items() if name != "train"}
    return dataclasses.replace(spec, inputs=list(inputs), splits={"train": list(inputs), **others})
