"""Tasks by methods, from runs with scripted scores."""

import csv
import io
import json
import re
import shutil

import pytest
from helpers import write
from stories import guess, story
from typer.testing import CliRunner

from funsearch import api
from funsearch.cli import app
from funsearch.compare import Entry, figures, render, save, tabulate
from funsearch.core import Evaluation, FunsearchError, Status, UsageError
from funsearch.evaluation import measure, results
from funsearch.islands_db import Database, courses, fronts
from funsearch.spec.loader import load_spec

SPEC = """\
import funsearch

@funsearch.run(splits={{"train": [1], "validation": [2], "ood": [3]}}{solved})
def evaluate(n: int) -> float:
  return guess(n)

@funsearch.evolve
def guess(n: int) -> float:
  return -1000.0
"""
ODD = "a_b & 50% $x$ #1 [β≥-2] --y"
SCORES = {
    "balance": {"good": [-110, -120, -130, -140, -150], ODD: [-900, -800, -700, -600, -500]},
    "reach": {"good": [1, 1, 1, 1, 1], ODD: [0, 0, 0, 0, 1]},
}


def result(score, **more):
    return Evaluation(Status.OK, score, score, (score,), (score,), **more)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Runs 1 to 10 are of `balance`, which does not say what solved means, and 11 to 20 of `reach`."""
    folder = tmp_path_factory.mktemp("table")
    for task, methods in SCORES.items():
        path = write(folder / f"{task}.py", SPEC.format(solved=", solved=1" if task == "reach" else ""))
        spec = load_spec(path)
        for label, scores in methods.items():
            for number, score in enumerate(scores):
                with story(folder / "runs.db", path, seed=-1000.0, number=number) as run:
                    run.log.update(label=label)
                    best = run.add(guess(score), result(float(score)))
                    for split in ("validation", "ood"):
                        row = measure.result_of(spec, result(float(score)), spec.splits[split])
                        results.store(run.log.database, best.id, spec, split, row)
    return folder


@pytest.fixture
def specs(made):
    return [made / f"{task}.py" for task in SCORES]


@pytest.fixture
def db(made, tmp_path):
    return shutil.copy(made / "runs.db", tmp_path / "runs.db")


def edit(db, sql):
    with Database(db, write=True) as database:
        database.execute(sql)


def entries(specs, seeds=range(5), **second):
    ids = iter(range(1, 21))
    return [
        Entry(spec, method, seeds, [next(ids) for _ in range(5)], **(second if method == ODD else {}))
        for spec in specs
        for method in ("good", ODD)
    ]


def of_split(items, split):
    return [each for each in items if each["split"] == split]


def test_several_specs_give_one_table_with_an_aggregate_and_corrected_p_values(specs, db):
    printed = CliRunner().invoke(app, ["compare", *map(str, specs), "--db", str(db), "--json"])
    table = json.loads(printed.stdout)
    assert [(c["spec"], c["method"], c["seeds"], c["splits"]["ood"]["score"]) for c in table["cells"]] == [
        ("balance", "good", 5, -130),
        ("balance", ODD, 5, -700),
        ("reach", "good", 5, 1),
        ("reach", ODD, 5, 0.2),
    ]
    assert [cell["splits"]["ood"]["solved_seeds"] for cell in table["cells"]] == [None, None, 5, 1]
    balance, reach = of_split(table["differences"], "ood")
    assert (balance["p_holm"], reach["p_holm"]) == (2 * balance["p"], reach["p"])
    (aggregate,) = of_split(table["aggregate"], "ood")
    assert aggregate["scales"] == {"balance": [-900, -110], "reach": [0, 1]}
    assert aggregate["methods"][1]["iqm"] == pytest.approx((100 + 200 + 300) / 790 / 6)
    assert aggregate["improvements"][0].items() >= {"probability": 0.95, "winner": "good"}.items()
    assert json.loads(render(tabulate(entries(specs), db=db), "json")) == table


def test_a_lead_that_does_not_survive_the_correction_names_no_winner(specs, db):
    alone = tabulate(entries(specs, range(3))[:2], db=db)
    assert {each["winner"] for each in alone["differences"]} == {"good"}
    both = tabulate(entries(specs, range(3)), db=db)
    assert {each["verdict"] for each in both["differences"]} == {
        "no winner: good leads, but within chance for 2 comparisons"
    }
    few = tabulate(entries(specs, range(2)), db=db)
    pairs = [*few["differences"], *few["aggregate"][0]["improvements"]]
    assert {each["verdict"] for each in pairs} == {"no winner: fewer than 3 seeds"}


def test_missing_and_failed_seeds_are_shown(specs, db):
    edit(db, "update runs set state = 'failed' where id = 2")
    edit(db, "update results set status = 'timeout', score = null where policy = '40' and split = 'ood'")
    table = tabulate([*entries(specs, range(6)), Entry(specs[0], "later", [0])], db=db)
    assert table["cells"][0]["missing"] == [
        {"seed": 1, "reason": "run 2 is failed"},
        {"seed": 5, "reason": "no finished run"},
    ]
    assert "good lacks seeds" in table["differences"][0]["verdict"]
    (aggregate,) = of_split(table["aggregate"], "ood")
    assert [each["iqm"] is None for each in aggregate["methods"]] == [False, True, True]
    assert f"{ODD} has no aggregate on ood: it has no tested score on reach" in table["notes"]
    for format in ("markdown", "latex"):
        text = render(table, format)
        assert all(each in text for each in ("n=4 of 6", "timeout in 1 of 5", "unfinished", "not run"))
    rows = list(csv.DictReader(io.StringIO(render(table, "csv"))))
    assert {(row["status"], row["missing"]) for row in rows if row["spec"] and row["method"] == "later"} == {
        ("unfinished", "1")
    }
    save(table, db.with_name("scores.svg"))


def test_a_split_that_chose_a_method_is_no_test_of_it(specs, db):
    table = tabulate(entries(specs, chosen_on="validation"), db=db)
    (aggregate,) = of_split(table["aggregate"], "validation")
    assert not of_split(table["differences"], "validation") and not aggregate["improvements"]
    assert aggregate["methods"][1]["iqm"] is None and of_split(table["differences"], "ood")
    assert re.search(r"\| balance \| validation \| .* \| chosen on it \|", render(table, "markdown"))
    assert f"{ODD} was chosen on validation" in table["notes"][0]


def test_solving_is_left_out_where_the_spec_does_not_define_it(specs, db):
    assert "solve" not in render(api.compare(specs[0], db=db), "markdown")
    assert "| 1 of 5 [1%, 72%] |" in render(api.compare(specs[1], db=db), "markdown")


def test_latex_is_ready_for_a_paper(specs, db):
    text = render(api.compare(specs, db=db), "latex")
    assert r"{\boldmath\textbf{$-$130.0}} {[}$-$149.6,~$-$110.4]" in text
    assert r"\textbf{1.000} {[}0.478,~1.000]" in text and r"\textbf{0.200" not in text
    assert r"a\_b \& 50\% \$x\$ \#1 {[}$\beta$$\geq$$-$2] -{}-y" in text
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert labels[0] == "tab:balance-reach-scores" and len(set(labels)) == text.count(r"\toprule") == 5
    assert text.isascii() and not re.search(r"[ \[]-\d", text)


def test_in_latex_a_mark_is_a_footnote_and_an_interval_too_wide_for_its_column_may_break(specs, db):
    table = tabulate([Entry(specs[0], f"m{i}", range(5), range(1, 6)) for i in range(4)], db=db)
    table["cells"][0]["marks"] = ["no better than random", "still improving"]
    for cell in table["cells"]:
        cell["splits"]["train"] |= {"score": -1234567.5, "ci95": [-1234568.5, -1234566.5]}
    scores = render(table, "latex").split(r"\begin{table}")[1]
    assert r"$^\dagger$No better than random. $^\ddagger$Still improving." in scores
    assert "(still" not in scores and r"$^\dagger$$^\ddagger$" in scores and "568.500,~" not in scores


def test_many_methods_are_spread_over_tabulars_that_fit(specs, db):
    table = tabulate([Entry(specs[0], f"m{i}", range(5), range(1, 6)) for i in range(7)], db=db)
    floats = render(table, "latex").split(r"\begin{table}")[1:]
    assert "& m3 \\\\" in floats[0] and "& m4 &" in floats[1]
    assert max(each.count("\\\\\n") for each in floats) <= 45
    assert sum(each.count("no winner") for each in floats) == 3 * 21


@pytest.mark.parametrize("figure", ["scores", "progress", "pareto"])
def test_a_pdf_has_no_type_3_fonts(specs, db, tmp_path, figure):
    arguments = [*specs, "--db", db, "-o", tmp_path / "figure.pdf", "--figure", figure]
    assert CliRunner().invoke(app, ["compare", *map(str, arguments)]).exit_code == 0
    pdf = (tmp_path / "figure.pdf").read_bytes()
    assert b"/Type3" not in pdf and b"/FontFile2" in pdf


def test_curves_follow_the_fittest_program_and_keep_a_short_runs_last_score(tmp_path):
    db = tmp_path / "runs.db"
    with story(db) as run:
        run.add(guess(1), Evaluation(Status.OK, 7.0, -5.0, (7.0,), (-5.0,), evaluations=10))
        run.add("oops", Evaluation(Status.ERROR, error="oops"))
        run.add(guess(2), Evaluation(Status.OK, 9.0, -6.0, (9.0,), (-6.0,)))
        run.add(guess(3), Evaluation(Status.OK, 6.0, -4.0, (6.0,), (-4.0,)))
    with story(db) as run:
        run.add(guess(1), -50.0)
        run.add(guess(2), 1.0)
    with Database(db) as database:
        runs = [courses.course(database, run) for run in (1, 2)]
    spent, best = figures.staircases(runs, "tokens")
    assert (spent.tolist(), best.tolist()) == ([0, 100, 200, 400], [[-42, 7, 7, 6], [-42, -42, 1, 1]])
    assert figures.staircases(runs, "evaluations")[0].tolist() == [0, 2, 10, 13]


def test_the_pareto_front_holds_what_nothing_beats_in_both(tmp_path):
    db = tmp_path / "runs.db"
    with story(db) as run:
        for i, (score, fuel, margin) in enumerate(
            [(1, 10, 5), (1, 20, 6), (3, 30, 1), (2, 40, 2), (5, 90, 0)]
        ):
            run.add(guess(i), result(float(score), fuel=fuel, metrics={"margin": float(margin)}))
    with Database(db) as database:
        assert [row["id"] for row in fronts.front(database, 1, "fuel")] == [1, 2, 4, 6]
        assert [row["value"] for row in fronts.front(database, 1, "max:margin")] == [6, 2, 1, 0]
        assert [fronts.pick(database, 1, "fuel", limit)["id"] for limit in (29, 30, None)] == [2, 4, 6]
        assert fronts.pick(database, 1, "max:margin", 1.5)["id"] == 5
        with pytest.raises(FunsearchError, match="no program with margin within 7: the nearest has 6"):
            fronts.pick(database, 1, "max:margin", 7)
        with pytest.raises(UsageError, match="unknown metric"):
            fronts.front(database, 1, "margins")


def test_wrong_use_names_its_cause(specs, db, tmp_path):
    namesake = write(tmp_path / "reach.py", specs[1].read_text())
    with pytest.raises(UsageError, match="both named reach"):
        api.compare([*specs, namesake], db=db)
    with pytest.raises(UsageError, match="two methods of balance"):
        tabulate(entries(specs)[:1] * 2, db=db)
    table = tabulate([Entry(specs[0], "none", [0])], db=db)
    with pytest.raises(UsageError, match="unknown figure"):
        save(table, tmp_path / "figure.pdf", figure="curve", db=db)
    with pytest.raises(FunsearchError, match="nothing to draw"):
        save(table, tmp_path / "figure.pdf", figure="samples", db=db)
    assert not (tmp_path / "figure.pdf").exists()
