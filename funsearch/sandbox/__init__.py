"""Running untrusted programs. docs/sandbox.md has the threat model.

coordinator (pool, workers) -> worker (judge, policies, stand_in)
-> fork server (server) -> one process per candidate (guest)
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from funsearch.sandbox.pool import Sandbox

__all__ = ["Sandbox"]


def __getattr__(name: str) -> Any:
    """Import the pool late: the fork server imports this package, and whatever it holds slows every fork."""
    if name == "Sandbox":
        from funsearch.sandbox.pool import Sandbox

        return Sandbox
    raise AttributeError(name)
