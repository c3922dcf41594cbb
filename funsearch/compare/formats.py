"""A comparison as tables of text, and those as Markdown, LaTeX, CSV or JSON. Names stay text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from funsearch.compare.comparison import Comparison, MethodResult
from funsearch.core import UsageError, unknown
from funsearch.util.text import csv_text, printable

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or it would be read as an option of the line break before it
    "*": "{*}",
}
_CSV_COLUMNS = (
    *("spec", "method", "versus", "split", "status", "score", "ci_low", "ci_high", "solved_all"),
    *("episodes", "drop", "verdict", "seeds", "observes", "budget"),
    *("steps", "tokens", "cpu_seconds", "size", "size_unit"),
)


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def tables(comparison: Comparison) -> list[Table]:
    """Scores, what each method saw and spent, and differences (if there are any)."""
    scores = [
        (each["method"], split, str(each["seeds"]), score_text(result), share_text(result["solved_all"]))
        for each in comparison["methods"]
        for split, result in each["splits"].items()
    ]
    differences = [
        (
            each["split"],
            f"{each['first']} - {each['second']}",
            _estimate(each["difference"], each["ci95"], "+"),
            each["verdict"],
        )
        for each in comparison["differences"]
    ]
    found = [
        Table(
            f"{comparison['spec']}: means, with 95% intervals over seeds",
            ("Method", "Split", "Seeds", "Score", "Seeds that solve all"),
            scores,
        ),
        Table(
            "What each method observed, and spent on each seed",
            ("", *(each["method"] for each in comparison["methods"])),
            list(zip(_FACTS, *map(_facts, comparison["methods"]), strict=True)),
        ),
        Table(
            "Differences on the same instances, with 95% intervals over seeds and instances",
            ("Split", "Methods", "Difference", "Verdict"),
            differences,
        ),
    ]
    return [table for table in found if table.rows]


_FACTS = (
    "Observes",
    "Budget",
    "Environment steps",
    "Tokens",
    "CPU seconds",
    "Size",
    "Drop from train to ood",
)


def _facts(result: MethodResult) -> Sequence[str]:
    return (
        result["observes"],
        result["budget"],
        "-" if result["steps"] is None else f"{result['steps']:,.0f}",
        f"{result['tokens']:,.0f}",
        f"{result['cpu_seconds']:,.1f}",
        f"{result['size']:,.0f} {result['size_unit']}",
        _estimate(result["drop"]["score"], result["drop"]["ci95"]) if result["drop"] else "-",
    )


def score_text(result: Mapping[str, Any]) -> str:
    """A method's result on a split. If a seed failed there, its status stands in place of a mean."""
    if result["score"] is None:
        return f"{result['status']} in {result['scores'].count(None)} of {len(result['scores'])}"
    return _estimate(result["score"], result["ci95"])


def share_text(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _estimate(value: float, bounds: Sequence[float] | None, sign: str = "") -> str:
    text = f"{value:{sign}z.3f}"
    return f"{text} [{bounds[0]:{sign}z.3f}, {bounds[1]:{sign}z.3f}]" if bounds else text


def _markdown(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_|<>&~$]|\](?=[(\[]))", r"\\\1", printable(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    blocks = [
        f"**{escaped(title)}**\n\n{line(header)}{'|---' * len(header)}|\n{''.join(map(line, rows))}"
        for title, header, rows in tables(comparison)
    ]
    return "\n".join([*blocks, *(f"Note: {escaped(note)}\n" for note in comparison["notes"])])


def _latex(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}", *(f"% {printable(note)}" for note in comparison["notes"])]
    for title, header, rows in tables(comparison):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escaped(title)}}}"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", line(header), r"\midrule"]
        lines += [*map(line, rows), r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _csv(comparison: Comparison) -> str:
    """A row for each method and split, then one for each difference, which names the other in `versus`."""
    rows: list[dict[str, Any]] = []
    for each in comparison["methods"]:
        drop = each["drop"] and each["drop"]["score"]
        rows += [{**each, **result, "split": split, "drop": drop} for split, result in each["splits"].items()]
    for pair in comparison["differences"]:
        rows.append({**pair, "method": pair["first"], "versus": pair["second"], "score": pair["difference"]})
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for row in rows:
        row["spec"], (row["ci_low"], row["ci_high"]) = comparison["spec"], row["ci95"] or (None, None)
        writer.writerow(_cell(row.get(column)) for column in _CSV_COLUMNS)
    return file.getvalue()


def _cell(value: Any) -> Any:
    return csv_text(printable(value)) if isinstance(value, str) else value


def _json(comparison: Comparison) -> str:
    return json.dumps(comparison, indent=2) + "\n"


FORMATS: dict[str, Callable[[Comparison], str]] = {
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}


def render(comparison: Comparison, format: str) -> str:
    """The comparison as `csv`, `json`, `markdown` or `latex`."""
    if format not in FORMATS:
        raise UsageError(unknown("format", format, FORMATS))
    return FORMATS[format](comparison)
