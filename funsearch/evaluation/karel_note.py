"""A note for whoever tests a program in LEAPS's tokens, which may have been written for other rules."""

from pathlib import Path

from funsearch.code.source import read_source
from funsearch.core import Notify
from funsearch.spec.karel import KarelRules
from funsearch.spec.model import Spec
from funsearch.synthesis.karel import looks_like_karel


def note_leaps_rules(spec: Spec, policy: Path, notify: Notify) -> None:
    """Says nothing if the user has chosen the rules, or the spec offers no choice."""
    has_choice = any(isinstance(value, KarelRules) for value in spec.namespace.values())
    if has_choice and "rules" not in spec.options and looks_like_karel(read_source(policy)):
        notify(
            f"Note: {policy.name} is in LEAPS's tokens. If it was written for LEAPS's Karel, where a wall"
            " turns Karel round and the final state is scored, add --option rules=leaps."
        )
