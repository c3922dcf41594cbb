"""Where programs are evaluated: on this machine, on a Ray cluster, or by a `Runner` of the user's own."""

import dataclasses
from contextlib import AbstractAsyncContextManager
from typing import Any, Self, cast

from funsearch.cluster.host import Host
from funsearch.cluster.pool import Cluster
from funsearch.core import Evaluation, Notify, UsageError
from funsearch.sandbox.jobs import Job, Runner
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.model import Spec
from funsearch.util.hashing import short_hash
from funsearch.util.plugins import construct, name_of, resolve


class RayRunner:
    """A `Runner` on a cluster, each actor of which holds an ordinary sandbox with a single worker."""

    def __init__(self, spec: Spec, workers: int | None, ray: str | None, notify: Notify) -> None:
        self._cluster = Cluster("auto" if ray is None else ray, spec, workers, notify)

    async def __aenter__(self) -> Self:
        await self._cluster.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cluster.__aexit__()

    async def run(self, job: Job) -> Evaluation:
        result: Evaluation = await self._cluster.run(lambda lease: lease.call(_run_there, job))
        return result


BUILT_IN = {"local": Sandbox, "ray": RayRunner}


def open_sandbox(
    spec: Spec, workers: int | None, ray: str | None, notify: Notify, choice: Any = None
) -> Sandbox:
    """A sandbox for the spec, to be entered with `async with`.

    `choice` is a name, `module:attr`, a `Runner` or `Sandbox`, or a class or function that makes one. By
    default it is on the cluster at the address `ray`, if there is one.
    """
    found = resolve("sandbox", choice or ("local" if ray is None else "ray"), BUILT_IN)
    if found is Sandbox and ray is not None:
        raise UsageError("the sandbox `local` takes no --ray")
    if callable(found):
        found = construct("sandbox", found, spec=spec, workers=workers, ray=ray, notify=notify)
    if not (isinstance(found, AbstractAsyncContextManager) and hasattr(found, "run")):
        raise UsageError(f"a sandbox needs `run`, `__aenter__` and `__aexit__`, unlike {name_of(found)}")
    theirs = getattr(found, "spec", spec)
    if theirs is not spec and len({short_hash(each.digest, each.inputs) for each in (spec, theirs)}) > 1:
        raise UsageError("the sandbox was made for another spec or other inputs: give its class instead")
    return found if isinstance(found, Sandbox) else Sandbox(spec, runner=cast(Runner, found))


async def _run_there(host: Host, job: Job) -> Evaluation:
    if "sandbox" not in host.kept:
        host.kept["sandbox"] = Sandbox(host.spec, 1)
    result: Evaluation = await host.kept["sandbox"].run(job)
    texts = {name: host.as_at_home(getattr(result, name)) for name in ("error", "feedback", "output")}
    changes: dict[str, Any] = {**texts, "data_files": tuple(map(host.as_at_home, result.data_files))}
    return dataclasses.replace(result, **changes)
