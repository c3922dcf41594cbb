"""From instances that a probe has chosen to what a job runs: a split of episodes, or a list of inputs."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from funsearch.core import FunsearchError, Split, UsageError
from funsearch.core.instances import SIZE, Instance
from funsearch.spec.kinds import ForeignTask, PolicyTask
from funsearch.spec.loader import describe_error
from funsearch.spec.model import Inputs, Spec

_RESERVED = ("env", "episodes", "first_seed", "render_mode")  # a split's own keywords


def check_parameters(spec: Spec, names: Collection[str]) -> None:
    """Raises `UsageError` if the spec has no way to make instances from parameters with these names."""
    name = spec.path.name
    if isinstance(spec.kind, PolicyTask):
        for reserved in filter(names.__contains__, _RESERVED):
            raise UsageError(f"{reserved} is not a parameter of an instance")
    elif isinstance(spec.kind, ForeignTask):
        raise UsageError(f"the evaluator of {name} chooses its own inputs, so no instance can be chosen")
    elif spec.run.generate is None and spec.run.sized is None:
        raise UsageError(f"{name} cannot make new inputs: give `sized=` or `generate=` to @funsearch.run")
    elif spec.run.generate is None and list(names) != [SIZE]:
        raise UsageError(f"{name} has `sized=` and no `generate=`, so its one parameter is `size`")


def resolve(spec: Spec, chosen: Sequence[Instance]) -> Split | Inputs:
    """Raises `FunsearchError` if the spec cannot make one of them."""
    if not isinstance(spec.kind, PolicyTask):
        return [input_of(spec, each) for each in chosen]
    from funsearch.envs.mixture import Part, mix

    splits = {each: split_at(spec, dict(each)) for each in {instance.parameters for instance in chosen}}
    return mix([Part(splits[each.parameters].but(first_seed=each.seed), each.layout) for each in chosen])


def split_at(spec: Spec, parameters: Mapping[str, Any]) -> Split:
    """A policy spec's episodes with these parameters: `size` goes to `sized`, others to the environment."""
    options = dict(parameters)
    if SIZE not in options or spec.run.sized is None:
        return spec.episodes("train").but(**options)
    with _the_specs_code(spec, parameters):
        split: Any = spec.run.sized(options.pop(SIZE))
    if not isinstance(split, Split):
        raise FunsearchError(f"{spec.path.name}: `sized` must give a funsearch.Split, not {split!r:.80}")
    return split.but(**options)


def input_of(spec: Spec, instance: Instance) -> Any:
    """A plain spec's input: from `generate`, or else the one at the place `seed` among those of `sized`."""
    parameters = dict(instance.parameters)
    if spec.run.generate is not None:
        with _the_specs_code(spec, parameters), _seeded(instance.seed):
            return spec.run.generate(random.Random(instance.seed), **parameters)
    inputs = inputs_of_size(spec, parameters[SIZE])
    if instance.seed >= len(inputs):
        raise FunsearchError(f"{spec.path.name} has only {len(inputs)} inputs of size {parameters[SIZE]}")
    return inputs[instance.seed]


def inputs_of_size(spec: Spec, size: int) -> Inputs:
    assert spec.run.sized is not None
    with _the_specs_code(spec, {SIZE: size}), _seeded(size):
        inputs: Any = spec.run.sized(size)
    if not (isinstance(inputs, list | tuple | range) and inputs):
        raise FunsearchError(
            f"{spec.path.name}: sized({size}) must give a list of inputs, not {inputs!r:.80}"
        )
    return inputs


@contextmanager
def _the_specs_code(spec: Spec, parameters: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except FunsearchError:
        raise
    except Exception as error:  # it is the user's, and may raise anything
        where = ", ".join(f"{name}={value!r}" for name, value in parameters.items()) or "no parameters"
        raise FunsearchError(
            f"cannot make an instance with {where}: {describe_error(error, spec.path)}"
        ) from None


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """An input must be the same in every process, even if it is drawn from the global generators."""
    import numpy as np

    before = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])
