"""All SQL lives in islands_db/, and keeps to what SQLite 3.26 (RHEL 8) has."""

import ast
import re

import pytest
from helpers import ROOT

PACKAGE = ROOT / "funsearch"
STATEMENT = re.compile(
    r"^\s*(select\b.*\bfrom\b|with recursive|(insert|replace) into|update \w+ set|delete from|pragma )", re.S
)
USES = re.compile(r"database\.(rows?|value|execute|insert|update|connection)\b|import sqlite|queries\.WHOLE")
TOO_NEW = re.compile(
    r"\bnulls (first|last)\b|\breturning\b|\b(iif|unixepoch|concat|string_agg|octet_length)\(|->"
    r"|\bfilter \(where[^)]*\)(?! over)|\bsqlite_schema\b|\b(right|full) (outer )?join\b|\bdrop column\b"
    r"|\bmaterialized\b|\bdistinct from\b|\) strict\b|\bgenerated always\b"
)


def strings(path):
    """Each string of a module but its docstrings, with the fields of an f-string left out."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield " ".join(part.value for part in node.values if isinstance(part, ast.Constant))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value


def test_no_sql_is_left_outside():
    found = []
    for path in PACKAGE.rglob("*.py"):
        text = path.read_text()
        if path.parent.name != "islands_db" and "islands_db" in text:
            found += [(path.name, each[0]) for each in USES.finditer(text)]
            found += [(path.name, each) for each in strings(path) if STATEMENT.search(each)]
    assert not found


def test_our_sql_and_the_manuals_needs_no_newer_sqlite():
    texts = [each for path in (PACKAGE / "islands_db").glob("*.py") for each in strings(path)]
    texts += re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "database.md").read_text(), re.S)
    assert sum(bool(STATEMENT.search(text)) for text in texts) > 40
    assert not [text for text in texts if TOO_NEW.search(text)]


@pytest.mark.parametrize(
    "sql", ["order by score desc nulls last", "max(x) filter (where ok) best", "a ->> 'b'"]
)
def test_newer_sql_is_recognised(sql):
    assert TOO_NEW.search(sql)
