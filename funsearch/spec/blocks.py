"""Building blocks that a spec offers to the mutator."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Blocks:
    """Primitives that the mutator may put into a program. A model's prompt never shows them."""

    helpers: Sequence[Any] = ()  # self-contained classes and functions that the blocks call

    @property
    def library(self) -> str:
        """The helpers' source, which the sandbox and exports put ahead of a program."""
        return "\n\n".join(inspect.getsource(helper) for helper in self.helpers)
