"""What `funsearch train` needs from a method, neural or not, and the pickle-free format of what it stores."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import psutil
from numpy.typing import NDArray

from funsearch.core import FunsearchError, Policy, Split

T = TypeVar("T")
_MAX_UNPACKED_BYTES = 2**31


@dataclass(frozen=True)
class Job:
    """One policy for each seed, trained for `steps` of the method's unit each on the split's instances."""

    split: Split
    seeds: Sequence[int]
    steps: int
    checkpoint: bytes | None = None  # to carry on from
    oracle: "Trained | None" = None  # for a method that imitates one


@dataclass(frozen=True)
class Progress:
    """Where a learner stands. Its two functions are valid until the learner is advanced."""

    steps: int  # for each seed
    returns: Sequence[float | None]  # each seed's mean over the episodes that ended since the last report
    checkpoint: Callable[[], bytes]
    policies: Callable[[], list[bytes]]
    finished: bool = False  # for a method that ends before its steps are spent
    note: str = ""  # what it is doing, if its steps and returns do not tell


@dataclass(frozen=True)
class Trained:
    """A stored policy, ready to play. A network has a `source`, and a synthesized one a `program`."""

    policy: Policy
    memory: str = ""  # what it carries from step to step, for the comparison's table; empty for nothing
    size: int = 0  # a network's parameters, or a program's tokens or constants
    source: Callable[[], str] | None = None  # a standalone file with an `Agent` class
    text: str = ""  # in the method's own language
    program: str = ""  # a Python function `policy` that behaves the same, as a spec would evolve it
    remark: str = ""  # what a reader of its scores must know, in a few words


@dataclass(frozen=True)
class Learner:
    """A method of training policies. `train --method` takes one as `module:attr`, and `api.train` as it is.

    Attributes:
        settings: a frozen dataclass that holds the defaults. Its annotations are the rules for `--set`, and
            `setting` gives a number its range.
        train: a generator of a `Job` and the settings. It yields `Progress` at fixed step counts until the
            steps are spent, and from a checkpoint repeats exactly what followed it.
        load: turns the bytes of one of `Progress.policies` into a `Trained`. By default they are a network of
            `funsearch.neural`.
        steps: the default budget for each seed.
        unit: what `steps` counts, if not the environment's.
        defaults: is given the training split, and returns changes to `settings`, and to `steps`, that follow
            from the task. A spec's `methods=` and `--set` go over them.
    """

    settings: Any
    train: Callable[[Job, Any], Iterator[Progress]]
    load: Callable[[bytes], Trained] | None = None
    steps: int = 100_000
    unit: str = "steps"
    defaults: Callable[[Split], Mapping[str, Any]] | None = None


def setting(default: T, low: float, high: float) -> T:
    """A numeric field of a settings dataclass, with the range (ends included) that is accepted."""
    return field(default=default, metadata={"range": (low, high)})


def added(default: T, *bounds: float) -> T:
    """A field that stored trainings may lack. It is left out of a plan while it has this default."""
    return field(default=default, metadata={"added": True} | ({"range": bounds} if bounds else {}))


def require_memory(needed: int, what: str, setting: str) -> None:
    """Refuse at once what would otherwise be killed, or swap, in the middle of a training."""
    if needed > psutil.virtual_memory().total / 2:
        raise FunsearchError(
            f"{what} need {needed / 2**30:.1f} GiB, over half of this machine's memory: "
            f"train fewer seeds at a time, or lower the setting {setting}"
        )


def pack(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> bytes:
    """A JSON header and named arrays as an `.npz` file, which `numpy.load` reads without pickle."""
    named: dict[str, Any] = {"header": np.array(json.dumps(header)), **arrays}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **named)
    return file.getvalue()


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The inverse of `pack`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError("they would unpack to more than 2 GiB")
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            arrays = dict(file)
        return json.loads(str(arrays.pop("header"))), arrays
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise FunsearchError(f"the stored weights are damaged: {error}") from error
