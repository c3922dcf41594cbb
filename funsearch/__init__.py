"""Evolve readable programs and test them out of distribution.

This module holds what a spec needs. The functions behind the commands are in `funsearch.api`.
"""

import sys

from funsearch.core import Episode, FunsearchError, Split
from funsearch.spec.blocks import Blocks
from funsearch.spec.decorators import InvalidOutput, evolve, option, run

if sys.platform == "win32":  # otherwise the first sign would be a traceback about `fcntl`
    raise SystemExit("funsearch needs Linux or macOS. On Windows, install it inside WSL 2 (`wsl --install`).")

__version__ = "0.1.0"
__all__ = [
    "Blocks",
    "Episode",
    "FunsearchError",
    "InvalidOutput",
    "Split",
    "__version__",
    "evolve",
    "option",
    "run",
]
