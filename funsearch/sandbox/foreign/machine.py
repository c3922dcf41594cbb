"""What this machine's kernel leaves open to other tools' tasks, or must refuse them, and why."""

import tempfile
from pathlib import Path

from funsearch.sandbox.foreign import calls, confinement, refusals
from funsearch.sandbox.kernel import Layers


def why_no_namespaces() -> str:
    """Empty if there are some. It forks, so call it in a process without threads."""
    with tempfile.TemporaryDirectory() as folder:
        return confinement.why_no_namespaces(Path(folder))


def why_unconfined(layers: Layers, no_namespaces: str) -> str:
    """Why this machine cannot confine a task; empty if it can."""
    if not layers.seccomp:
        return "it has no seccomp, which needs Linux on x86-64 or 64-bit Arm"
    if no_namespaces and not layers.landlock:
        return f"it has neither Landlock (Linux 5.13) nor user namespaces ({no_namespaces})"
    return ""


def shortcomings(layers: Layers, no_namespaces: str) -> dict[str, str]:
    """Each way in which a task fares worse here than on the newest Linux, with its cause."""
    if cause := why_unconfined(layers, no_namespaces):
        return {"Every task is refused, unless you give --option unconfined=yes": cause}
    found = {}
    landlock = (
        f"this kernel has Landlock {layers.landlock}" if layers.landlock else "this kernel has no Landlock"
    )
    if no_namespaces:
        cause = f"there are no user namespaces: {no_namespaces}"
        found["multiprocessing's shared memory, and its start methods but fork, are refused"] = cause
        found["chmod and setsid do nothing"] = cause
    if not calls.may_signal(not no_namespaces, layers.landlock):
        found["An evaluator cannot signal its own subprocesses"] = (
            f"that needs user namespaces or Landlock 6 (Linux 6.12), and {landlock}"
        )
    if not calls.may_serve(layers.landlock):
        found["Unix sockets are refused, and so multiprocessing.Manager and the start method forkserver"] = (
            f"confining them needs Landlock 9 (Linux 7.1), and {landlock}"
        )
    if not layers.landlock:
        found["An evaluation can read your files"] = f"{landlock} (Linux 5.13)"
    if not refusals.can_listen():
        found["A refusal that the evaluator catches goes unreported"] = "noticing it needs Linux 5.5"
    return found
