"""Tables as LaTeX floats that need only `booktabs`, and fit the line and the page."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from funsearch.compare.documents import Comparison, Grid, as_grid
from funsearch.compare.tables import NOTHING, Best, NoWinner, Table, tables
from funsearch.util.text import printable

_LINE = 76  # characters of \footnotesize in the line of the article class
_GAP = 2  # between columns, in characters
_PAGE = 44  # lines
_METHODS = 4  # side by side; more go into a further tabular

_GREEK = {
    letter: rf"$\{case(unicodedata.name(letter).split()[-1].replace('LAMDA', 'LAMBDA'))}$"
    for letters, case in (("αβγδεζηθικλμνξπρστυφχψω", str.lower), ("ΓΔΘΛΞΠΣΦΨΩ", str.title))
    for letter in letters
}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | _GREEK
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # or it would be read as an option of the line break before it
        "*": "{*}",
        "`": "{`}",
        "\N{DAGGER}": r"$^\dagger$",
        "\N{DOUBLE DAGGER}": r"$^\ddagger$",
        "\N{MINUS SIGN}": "$-$",
        "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
        "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    }
)
_MINUS = re.compile(r"(?:(?<![\w-])|(?<=\de))-(?=\d)")  # starts a number or its exponent
_INTERVAL = re.compile(r"\[\S+, \S+\]")
_LONG_WORD = 14  # characters; a longer one may break anywhere, should it not fit


def latex(document: Comparison | Grid) -> str:
    """Every table as a float, labelled `tab:SPECS-NAME`. The notes are comments."""
    grid = as_grid(document)
    prefix = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(["tab:", *grid["specs"], ""])).replace("tab-", "tab:", 1)
    lines = [r"% Needs \usepackage{booktabs}", *(f"% {printable(note)}" for note in grid["notes"])]
    marks = sorted({mark for cell in grid["cells"] for mark in cell["marks"]})
    for table in (_with_footnotes(each, marks) for each in tables(document)):
        caption = table.title + "."
        if any(isinstance(cell, Best) for row in table.rows for cell in row):
            caption += " The highest mean is in bold."
        for number, tabular in enumerate(_tabulars(table), 1):
            label = prefix + table.name + (f"-{number}" if number > 1 else "")
            lines += ["", r"\begin{table}[tbp]", r"\centering"]
            lines.append(rf"\caption{{{_text(caption)}{' (Continued.)' if number > 1 else ''}}}")
            lines += [rf"\label{{{label}}}", r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}"]
            lines += [*tabular, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _with_footnotes(table: Table, marks: Sequence[str]) -> Table:
    """A method's marks as symbols after its means, which the title explains."""
    for mark, symbol in zip(marks, "\N{DAGGER}\N{DOUBLE DAGGER}", strict=False):
        said = re.compile(rf"^(\S+)(.*) \({re.escape(mark)}\)")
        rows = [[type(cell)(said.sub(rf"\1{symbol}\2", cell)) for cell in row] for row in table.rows]
        if rows != list(map(list, table.rows)):
            table = table._replace(rows=rows, title=f"{table.title}. {symbol}{mark.capitalize()}")
    return table


def _tabulars(table: Table) -> Iterator[list[str]]:
    """The table in as many parts as the page needs: a few methods at a time, and so many rows."""
    count, keys = len(table.header), list(range(table.keys))
    parts = math.ceil((count - table.keys) / _METHODS) if table.keys else 1
    step = math.ceil((count - table.keys) / parts)
    for start in range(table.keys, count, step):
        columns = [*keys, *range(start, min(start + step, count))]
        header, *rows = ([_brief(row[i]) for i in columns] for row in [table.header, *table.rows])
        widths = _widths([header, *rows])
        top = [rf"\begin{{tabular}}{{@{{}}{'l' * len(columns)}@{{}}}}", r"\toprule"]
        top += [_row(header, widths), r"\midrule"]
        bottom = [r"\bottomrule", r"\end{tabular}"]
        body: list[str] = []
        used = 0
        for i, row in enumerate(rows):
            height = max(len(textwrap.wrap(cell, width)) for cell, width in zip(row, widths, strict=True))
            if body and used + height > _PAGE:
                yield [*top, *body, *bottom]
                body, used = [], 0
            if body and i == len(rows) - table.footer:
                body.append(r"\midrule")
            body.append(_row(row, widths))
            used += height
        yield [*top, *body, *bottom]


def _brief(cell: str) -> str:
    return "no winner" if isinstance(cell, NoWinner) else cell


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    """Each column's characters. The column with the most slack gives way until they fit the line."""
    columns = list(zip(*rows, strict=True))
    widths = [max(1, *map(len, column)) for column in columns]
    least = [max(map(_least_width, column)) for column in columns]
    while sum(widths) + _GAP * (len(widths) - 1) > _LINE:
        slack = [width - own for width, own in zip(widths, least, strict=True)]
        giving = slack if max(slack) > 0 else widths
        widths[giving.index(max(giving))] -= 1
    return widths


def _least_width(cell: str) -> int:
    words = [min(len(word), _LONG_WORD) for word in cell.split()]
    # Brackets, points and commas are narrow, but signs are wide.
    return max(
        [
            1,
            *words,
            *(len(interval) - 3 + len(re.findall("[+-]", interval)) for interval in _INTERVAL.findall(cell)),
        ]
    )


def _row(cells: Sequence[str], widths: Sequence[int]) -> str:
    return " & ".join(map(_cell, cells, widths)) + r" \\"


def _cell(cell: str, width: int) -> str:
    if cell == NOTHING:
        return "--"
    words = [_word(word, width) for word in printable(cell).split(" ")]
    if isinstance(cell, Best):
        words[0] = rf"{{\boldmath\textbf{{{words[0]}}}}}" if "$" in words[0] else rf"\textbf{{{words[0]}}}"
    text = " ".join(words)
    if _INTERVAL.search(cell) and _least_width(cell) <= width:
        text = text.replace(", ", ",~")  # a line breaks before an interval, and within it only if it must
    if len(cell) > width:
        return rf"\parbox[t]{{{width / _LINE:.3f}\linewidth}}{{\raggedright\strut {text}\strut}}"
    return text


def _word(word: str, width: int) -> str:
    return r"\allowbreak{}".join(_text(word[i : i + width]) for i in range(0, len(word), width))


def _text(text: str) -> str:
    escaped = _MINUS.sub("\N{MINUS SIGN}", printable(text)).translate(_ESCAPES)
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash
