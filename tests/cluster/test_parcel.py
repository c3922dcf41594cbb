"""What travels to a node, and what a node refuses. No cluster is needed for these."""

import dataclasses
import socket

import pytest
from helpers import GUESS, cli, write

from funsearch.cluster import parcel
from funsearch.cluster.parcel import Parcel
from funsearch.core import FunsearchError
from funsearch.sandbox.kernel import Layers
from funsearch.spec.loader import load_spec


@pytest.fixture
def spec(tmp_path, monkeypatch):
    folder = tmp_path / "task"
    write(folder / "tools" / "__init__.py", "ANSWER = 42")
    write(folder / "data" / "points.csv", "1,2")
    monkeypatch.chdir(folder)
    return load_spec(write(folder / "spec.py", GUESS + "\nimport tools\n"), [1])


def test_files_beside_a_spec_travel_but_no_keys_databases_or_environments(spec, tmp_path):
    folder = spec.path.parent
    for name in (".env", ".git/config", "funsearch.db", "funsearch.db-wal", "venv/pyvenv.cfg", "venv/x.py"):
        write(folder / name, "private")
    (folder / "data" / "up").symlink_to(folder)
    (folder / "linked.txt").symlink_to(write(tmp_path / "elsewhere.txt", "far"))
    packed = Parcel.of(spec)
    names = {str(path.relative_to(folder)) for path in packed.files}
    assert names == {"spec.py", "tools/__init__.py", "data/points.csv", "linked.txt"}
    there = packed.unpack(tmp_path / "node")
    assert there.digest == spec.digest and there.path.is_relative_to(tmp_path / "node")
    assert there.path.with_name("linked.txt").read_text() == "far" and there.inputs == [1]


def test_a_spec_without_a_file_travels_and_takes_nothing_from_the_working_folder(spec, tmp_path):
    from_python = load_spec("def guess(n):\n    return 1\n", [3], evaluator=lambda f, n: f(n) + n)
    for here in (from_python, load_spec("CartPole-v1")):
        packed = Parcel.of(here)
        there = packed.unpack(tmp_path / "node")
        assert not packed.files and (there.digest, there.inputs) == (here.digest, here.inputs)


def test_a_bundled_spec_sends_no_files():
    assert not Parcel.of(load_spec("maze")).files


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 5000), ("MAX_FILES", 3)])
def test_too_much_is_refused_with_the_largest_file(spec, monkeypatch, limit, value):
    write(spec.path.parent / "big.bin", "x" * 5000)
    monkeypatch.setattr(parcel, limit, value)
    with pytest.raises(FunsearchError, match=r"too much to send.*big\.bin"):
        Parcel.of(spec)


def test_a_node_that_could_score_differently_is_refused(spec, tmp_path, monkeypatch):
    packed = Parcel.of(spec)
    with pytest.raises(FunsearchError, match="its funsearch differs"):
        dataclasses.replace(packed, release="other").unpack(tmp_path / "a")
    edited = {**packed.files, spec.path.parent / "tools" / "__init__.py": (0o644, b"ANSWER = 41")}
    with pytest.raises(FunsearchError, match="loads other modules"):
        dataclasses.replace(packed, files=edited).unpack(tmp_path / "b")
    monkeypatch.setattr(Layers, "detect", lambda: Layers(0, False))
    with pytest.raises(FunsearchError, match=r"sandbox is weaker.*network"):
        dataclasses.replace(packed, layers=Layers(3, True)).unpack(tmp_path / "c")


@pytest.mark.slow
def test_a_wrong_address_is_refused_before_anything_is_stored(tmp_path):
    write(tmp_path / "spec.py", GUESS)
    assert "HOST:PORT" in cli("evolve", "spec.py", 1, "--ray", "local", cwd=tmp_path, status=2).stderr
    with socket.socket() as holder:  # bound, so that nobody else listens there
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        assert (
            "no Ray cluster answers" in cli("train", "maze", "--ray", address, cwd=tmp_path, status=1).stderr
        )
    assert not (tmp_path / "funsearch.db").exists()


def test_a_folder_to_import_from_travels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "lib" / "far_away.py", "X = 1")
    path = write(tmp_path / "task" / "spec.py", GUESS + "\nimport far_away\n")
    packed = Parcel.of(load_spec(path, [1], options={"path": "../lib"}))
    assert tmp_path / "lib" / "far_away.py" in packed.files
    assert packed.unpack(tmp_path / "node").digest == packed.digest
