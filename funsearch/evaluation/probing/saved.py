"""An instance as JSON: in a file that `probe` saves for `test` and `watch`, and in a run's events."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from funsearch.code.source import read_bytes
from funsearch.core import FunsearchError, Split, UsageError
from funsearch.core.instances import SIZE, Instance, is_plain
from funsearch.sandbox.chosen import check_parameters, resolve
from funsearch.spec.model import Spec

MAX_BYTES = 5_000_000


def as_json(instance: Instance) -> dict[str, Any]:
    layout = json.loads(instance.layout) if instance.layout else None
    return {"parameters": dict(instance.parameters), "seed": instance.seed, "layout": layout}


def from_json(document: Any) -> Instance:
    """Raises `ValueError` if it is no instance. Other keys than those of `as_json` are passed over."""
    if not isinstance(document, Mapping) or "seed" not in document:
        raise ValueError("it must be a JSON object with a `seed`")
    parameters, seed, layout = document.get("parameters", {}), document["seed"], document.get("layout")
    if type(seed) is not int or not 0 <= seed < 2**63:
        raise ValueError("`seed` must be a whole number of 0 or more")
    if not isinstance(parameters, Mapping) or not all(map(is_plain, parameters.values())):
        raise ValueError("`parameters` must map names to numbers or texts")
    if type(parameters.get(SIZE, 0)) is not int:
        raise ValueError("`size` must be a whole number")
    return Instance(tuple(parameters.items()), seed, "" if layout is None else json.dumps(layout))


def read_instance(spec: Spec, path: str | Path) -> Instance:
    """The instance in a file that `probe` saved, or that was written like one.

    Raises:
        UsageError: the file holds no instance, or none that `spec` can make.
        FunsearchError: it cannot be read, or is larger than `MAX_BYTES`.
    """
    text = read_bytes(Path(path), MAX_BYTES)
    try:
        instance = from_json(json.loads(text))
        check_parameters(spec, [name for name, _ in instance.parameters])
        check_starts(spec, instance)
    except (ValueError, RecursionError, FunsearchError) as error:
        raise UsageError(f"{path} is not an instance of {spec.name}: {error}") from None
    return instance


def check_starts(spec: Spec, instance: Instance) -> None:
    """Raises `FunsearchError` unless it can be made, which the sandbox would blame on the policy."""
    if isinstance(split := resolve(spec, [instance]), Split):
        from funsearch.envs.batch import make_batch

        try:
            with contextlib.closing(make_batch(split, 1)) as env:
                env.reset(seed=list(split.seeds))
        except FunsearchError:
            raise
        except Exception as error:  # the environment may be the user's, and raise anything
            raise FunsearchError(f"the environment cannot start: {type(error).__name__}: {error}") from None
