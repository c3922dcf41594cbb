"""A program written against release 0.1.0 keeps working. The pins come from record.py, and never change."""

import inspect

import pytest
from released.pinned import FOLDER, ROWS, SEEDED, commands, pinned, resolve

from funsearch import api
from funsearch.spec.loader import bundled, load_spec


@pytest.mark.parametrize(("name", "parameters"), pinned("names").items(), ids=list(pinned("names")))
def test_a_documented_name_imports_and_takes_the_same_calls(name, parameters):
    value = resolve(name)
    if parameters is None:
        return
    signature = inspect.signature(value)
    positional = [each for each, kind, _ in parameters if kind.startswith("POSITIONAL")]
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind_partial(*positional)
    signature.bind_partial(**{each: None for each, kind, _ in parameters if "KEYWORD" in kind})
    required = [(each, kind) for each, kind, needed in parameters if needed and not kind.startswith("VAR")]
    signature.bind(
        *[each for each, kind in required if kind != "KEYWORD_ONLY"],
        **{each: None for each, kind in required if kind == "KEYWORD_ONLY"},
    )


def test_every_command_takes_its_released_flags_and_arguments():
    today = commands()
    for name, released in pinned("commands").items():
        assert released["flags"].items() <= today[name]["flags"].items(), name
        arguments = today[name]["arguments"]
        assert len(arguments) >= len(released["arguments"]) or arguments[-1][1] == -1, name
        assert sum(each for each, _ in arguments) <= sum(each for each, _ in released["arguments"]), name


@pytest.mark.parametrize(("name", "digest"), pinned("digests").items())
def test_a_released_spec_keeps_its_name_and_its_digest(name, digest, tmp_path):
    assert name in bundled()
    (tmp_path / f"{name}.py").write_bytes((FOLDER / "specs" / f"{name}.py.txt").read_bytes())
    assert load_spec(tmp_path / f"{name}.py").digest == digest


def test_a_seeded_run_has_the_same_rows(tmp_path):
    spec, db = tmp_path / "four_corner.py", tmp_path / "funsearch.db"
    spec.write_bytes((FOLDER / "specs" / "four_corner.py.txt").read_bytes())
    api.evolve(spec, db=db, **SEEDED)
    assert api.sql(ROWS, db=db) == list(pinned("rows").values())
