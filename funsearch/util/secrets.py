"""Keeping keys out of the environment of the processes that we start."""

import os
from collections.abc import Iterable

from funsearch.core import KEY_VARIABLES

_withheld: set[str] = set()


def withhold(secrets: Iterable[str]) -> None:
    """Treat these values as the API key is treated, for as long as this process lives."""
    _withheld.update(secrets)


def environment_without_secrets() -> dict[str, str]:
    """This process's environment, without any variable whose value is a key or a withheld secret."""
    secrets = (_withheld | {os.environ.get(name, "").strip() for name in KEY_VARIABLES}) - {""}
    return {name: value for name, value in os.environ.items() if value.strip() not in secrets}
