"""What a probe may know of a task beyond drawing from it: how to list its instances, and to simplify one."""

from collections.abc import Iterator, Sequence
from typing import Any

Layout = dict[str, Any]  # an explicit instance, as `reset(options={"instance": ...})` takes it


class Catalogue:
    """The instances of an environment with one set of options. This one knows nothing of them."""

    is_grid = False  # whether a size is the side of a square
    scope = ""  # what limits `listing`, if it is not every instance that a seed can give
    unit = ""  # what `parts` are

    def __init__(self, *, is_random: bool = True) -> None:
        """`is_random` says whether a seed changes the instance."""
        self.is_random = is_random

    def layout(self, seed: int) -> Layout | None:
        """The seed's instance, written out."""
        return None

    def listing(self) -> Iterator[Layout] | None:
        """Every instance, the simplest first; None if they cannot be listed."""
        return None

    def parts(self, layout: Layout) -> Sequence[Any]:
        """What might be taken out of an instance."""
        return ()

    def without(self, layout: Layout, parts: Sequence[Any]) -> Layout | None:
        """A valid instance that lacks as many of these parts as it can; None if it needs them all."""
        return None
