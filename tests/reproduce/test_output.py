"""What a study prints while it runs, and under its table."""

import pytest
from typer.testing import CliRunner

from funsearch.cli import app, progress
from funsearch.reproduce import _warner, studies, torcs


@pytest.mark.slow
def test_each_experiment_is_announced_once_even_if_it_is_stored(tmp_path, monkeypatch):
    spec = "stair_climber"
    study = [studies.Experiment(spec, "evolve", 1, 2, 2, settings={"islands": count}) for count in (1, 2)]
    monkeypatch.setitem(studies.STUDIES, "stairs", study)
    lines = []
    monkeypatch.setattr(progress, "notify", lines.append)
    monkeypatch.setattr(progress, "_LINE_SECONDS", float("inf"))
    for _ in ("new", "stored"):
        result = CliRunner().invoke(app, ["reproduce", "stairs", "--db", str(tmp_path / "funsearch.db")])
        assert "funsearch (mutator) islands=2" in result.stdout
    assert lines == [f"Experiment {n} of 2, evolve on {spec} (islands={n})" for n in (1, 2)] * 2


def test_a_warning_of_every_search_is_given_once(capsys):
    warn = _warner()
    for line in ("Warning: no Landlock", "Resuming run 1", "Warning: no Landlock"):
        warn(line)
    assert capsys.readouterr().err == "Warning: no Landlock\n"


def test_each_footnote_of_table_1_has_a_line_and_names_its_rows_and_track():
    row = torcs._summary([], None) | {"seeds": [], "paper": "", "beta": None, "remark": ""}
    evolved = row | {"method": "funsearch (mutator)"}
    rows = [
        evolved | {"track": "g-track-1", "trained_on": "g-track-1", "budget": "3 runs of 600 samples"},
        evolved | {"track": "eroad", "trained_on": "g-track-1", "budget": "3 runs of 600 samples"},
        evolved | {"track": "aalborg", "trained_on": "aalborg", "budget": "3 runs of 1,250 samples"},
    ]
    assert torcs.table_1_text(rows)[2].strip().split("\n")[:3] == [
        "programs on g-track-1: funsearch (mutator); 3 runs of 600 samples.",
        "programs on aalborg: funsearch (mutator); 3 runs of 1,250 samples.",
        "",
    ]
