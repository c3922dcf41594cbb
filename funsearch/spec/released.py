"""Release 0.1.0 stored a spec's text, but no `Identity`. This infers one, without running that text."""

import ast
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from funsearch.code.source import is_bare_constant
from funsearch.spec.dependencies import Dependencies
from funsearch.spec.identity import LIMITS, Identity, dependencies_of, identity_of
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.loader import bundled, digest_of
from funsearch.spec.model import Spec
from funsearch.util.hashing import short_hash

UNKNOWN = "unknown"  # in place of a hash: it differs from the present one, or that cannot be ruled out
_BUNDLED_TEXTS = {
    "bin_packing": "b61c5a356a2a4d6a",
    "cap_set": "e741f720ca2909cc",
    "circle_packing": "0db0126c3188bda3",
    "deep_maze": "a1aae86289954324",
    "four_corner": "3ecbca97d562ea6c",
    "harvester": "1c146990355f5238",
    "maze": "a7891d264213aa9b",
    "nested_tasks": "86ffa194fd04963f",
    "parking": "a79571747153e8b8",
    "sparse_maze": "400e12fb65ef48ad",
    "stair_climber": "47428495050e3c88",
    "top_off": "d31860c63fe18a9e",
    "torcs": "fac019f921fd956b",
}


def is_upgrade(spec: Spec, stored: Mapping[str, Any]) -> bool:
    """Whether `stored` is a bundled spec as it was released, and `spec` is today's version of it.

    The user has then changed nothing, so their runs carry over whatever we have edited.
    """
    released = stored["identity"] is None and short_hash(stored["text"]) == _BUNDLED_TEXTS.get(spec.name)
    return released and spec.path == bundled()[spec.name] and stored["options"] == spec.options


def inferred_identity(spec: Spec, stored: Mapping[str, Any]) -> Identity:
    """The hashes of `spec` for each part whose code is the same in the row of `specs`; else `UNKNOWN`."""
    present = identity_of(spec)
    if stored["digest"] == spec.digest:
        return present
    old = _dependencies(spec, stored)
    if old is None:
        return dataclasses.replace(present, evaluator=UNKNOWN, origin="")
    before, now = _parts(old), _parts(new := dependencies_of(spec))
    changes: dict[str, Any] = {name: UNKNOWN for name in now if before[name] != now[name]}
    upgrade = is_upgrade(spec, stored)  # our bundled splits keep their instances, however they are written
    splits = {
        name: instances if upgrade or _split_code(old, name) == _split_code(new, name) else UNKNOWN
        for name, instances in present.splits.items()
        if old.split_expression(name) or not new.split_expression(name)
    }
    return dataclasses.replace(present, splits=splits, origin="", **changes)


def score_alike(first: Mapping[str, Any], second: Mapping[str, Any], split: str) -> bool:
    """Whether two rows of `specs` have the same code for a result on `split`, which one may lack."""
    if any(first[name] != second[name] for name in ("name", "options", "function")) or not first["function"]:
        return False
    both = [Dependencies(each["text"], Path(each["path"]), []) for each in (first, second)]
    ours, theirs = map(_parts, both)
    splits = [code for each in both if (code := _split_code(each, split))]
    return all(ours[name] == theirs[name] for name in ("evaluator", "limits")) and splits[:1] == splits[-1:]


def _dependencies(spec: Spec, stored: Mapping[str, Any]) -> Dependencies | None:
    """None unless the stored text is all that differs: the digest also covers options and neighbours."""
    if isinstance(spec.kind, ForeignTask) or not stored["function"] or stored["options"] != spec.options:
        return None
    return (
        dependencies_of(spec, stored["text"]) if digest_of(spec, stored["text"]) == stored["digest"] else None
    )


def _parts(code: Dependencies) -> dict[str, Any]:
    def keywords(*names: str | None) -> list[list[str] | None]:
        return [code.code(code.keywords[name]) if name in code.keywords else None for name in names]

    return {
        "evaluator": (code.code(code.evaluator, *code.set_up()), keywords("reduce", "plan", None)),
        "limits": keywords(*LIMITS),
        "program": (
            code.code(
                *(node for each in code.program.statements for node in each.nodes if not each.is_import)
            ),
            keywords("imports", "features"),
        ),
        "blocks": keywords("blocks"),
        "wording": [ast.dump(node) for node in ast.walk(code.tree) if is_bare_constant(node)],
    }


def _split_code(code: Dependencies, name: str) -> list[str] | None:
    expression = code.split_expression(name)
    return code.code(expression, *code.registrations) if expression else None
