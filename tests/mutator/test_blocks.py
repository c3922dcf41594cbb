import pytest

from funsearch import Blocks
from funsearch.samplers.blocks import WALKER


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"statements": "x = 1"}, "list of strings"),
        ({"statements": [3]}, "takes text"),
        ({"statements": ["x = ("]}, "not Python"),
        ({"statements": ["x = 1; y = 2"]}, "one statement"),
        ({"statements": ["x = " + "1 + " * 1000 + "1"]}, "at most 2000"),
        ({"conditions": ["x = 1"]}, "must be an expression"),
        ({"values": ["NUMBER(2, 1)"]}, "lower first"),
        ({"values": ["NUMBER(a, 1)"]}, "literal bounds"),
        ({"values": ["NUMBER(1)"]}, "literal bounds"),
        ({"values": ["NUMBER"]}, "literal bounds"),
        ({"values": ["abs(VALUE)"]}, "free of VALUE"),
        ({"frame": "return 1"}, "nothing in it could change"),
        ({"frame": "...\n...", "statements": ["f()"]}, "only one"),
        ({"frame": "..."}, "needs statements"),
        ({"frame": "return VALUE"}, "no values"),
        ({"frame": "return CONDITION", "values": ["x"], "arithmetic": False}, "CONDITION"),
        ({"statements": ["f()"], "avoid": [["g()"]]}, "in avoid"),
        ({"statements": ["f()"], "avoid": ["f()"]}, "in avoid"),
        ({"loops": 2}, "share from 0 to 1"),
        ({"size": 0}, "from 1 to 1000"),
        ({"helpers": [lambda: 0]}, "named function"),
    ],
)
def test_a_faulty_block_is_refused_with_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        Blocks(**options)


def test_the_library_runs_on_its_own():
    namespace = {}
    exec(WALKER.library, namespace)
    assert {"Walker", "random"} <= namespace.keys()
    assert "funsearch" not in WALKER.library
    assert Blocks().library == ""
