"""The paper's own search, against a scripted server. Its replies are our reference program, not a model's."""

import pytest
from endpoint import MODEL, Endpoint
from helpers import ROOT, cli, cli_json, query

from funsearch.api import reproduce
from funsearch.core import UsageError
from funsearch.search.loop import sample_seed

SOLUTION = (ROOT / "examples" / "sparse_maze.py").read_text()
IDLE = "    return []\n"


def test_it_needs_a_model(tmp_path):
    with pytest.raises(UsageError, match="needs --base-url"):
        reproduce("sparse-maze", db=tmp_path / "funsearch.db")
    with pytest.raises(UsageError, match="only the study sparse-maze"):
        reproduce("karel", db=tmp_path / "funsearch.db", model="any")
    assert not [*tmp_path.iterdir()]


@pytest.mark.slow
def test_three_runs_one_of_which_misses(tmp_path):
    of_first_run = {sample_seed(0, sample) % 2**31 for sample in range(1, 5)}
    with Endpoint(lambda request: IDLE if request.body["seed"] in of_first_run else SOLUTION) as server:
        command = ["reproduce", "sparse-maze", "--base-url", server.url, "--samples", 4]
        table = cli(*command, cwd=tmp_path).stdout
        asked = len(server.requests)
        found = cli_json(*command, cwd=tmp_path)
    assert [request.path for request in server.requests] == ["/v1/completions"] * asked  # it resumed
    assert "none in 4" in table and "2 of 3 runs found a full solution" in table and "21 iterations" in table
    missed, *solved = found["results"]
    assert (found["sampler"], found["solved"], missed["samples_to_solution"]) == (MODEL, 2, None)
    assert missed["splits"]["ood"]["score"] < 0.1
    assert found["median_samples_to_solution"] == max(run["samples_to_solution"] for run in solved)
    for run in solved:
        assert run["splits"]["ood"]["score"] == 1 and 0.7 < run["memory"]["exponent"] < 1.3
        assert run["iterations_to_solution"] == (run["samples_to_solution"] + 1) // 2
        sample = query(tmp_path, "select sample from candidates where id = ?", run["candidate"])
        assert sample == [(run["samples_to_solution"],)]
    for name, value in (("islands", 4), ("samples_per_prompt", 2), ("strategy", "funsearch")):
        sql = "select distinct json_extract(settings, ?) from runs"
        assert query(tmp_path, sql, f"$.search.{name}") == [(value,)]
