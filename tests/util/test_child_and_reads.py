import os
import sqlite3

import pytest

from funsearch.core import FunsearchError
from funsearch.util import reads
from funsearch.util.child import Child


def test_a_child_streams_values_passes_errors_on_and_explains_its_death():
    def count(n):
        print("chatter")
        yield from range(n)

    def refuse():
        raise FunsearchError("no")

    with Child({"WORD": "here"}) as child:
        assert list(child.results(count, 3)) == [0, 1, 2]
        with pytest.raises(FunsearchError, match=r"^no$"):
            list(child.results(refuse))
        assert list(child.results(os.getenv, "WORD")) == ["here"]
        with pytest.raises(FunsearchError, match=r"ended \(ZeroDivisionError"):
            list(child.results(divmod, 1, 0))


def test_only_data_that_is_read_and_not_written_is_recorded(tmp_path):
    for name in ("data.csv", "log.txt", "table.db", "module.py"):
        (tmp_path / name).touch()
    with reads.recording("script") as read:
        code = "def load():\n    (folder / 'data.csv').read_text()\nload()"
        exec(compile(code, "script", "exec"), {"folder": tmp_path})
        (tmp_path / "log.txt").read_text()
        (tmp_path / "log.txt").write_text("again")
        (tmp_path / "module.py").read_text()
        sqlite3.connect(tmp_path / "table.db").close()
    assert read == {str(tmp_path / "data.csv"): {3}, str(tmp_path / "table.db"): set()}
