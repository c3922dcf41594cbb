"""What a study file means, and what is said of a wrong one. Nothing here runs a search."""

import math

import pytest
from helpers import GUESS, write
from hypothesis import given
from hypothesis import strategies as st

from funsearch import api
from funsearch.core import UsageError
from funsearch.studies.arms import prepare
from funsearch.studies.file import bundled, read_study
from funsearch.studies.run import part_of

TOP = 'specs = ["guess.py"]\n'
METHOD = '[[method]]\nname = "a"\n'


@pytest.fixture
def file(tmp_path):
    write(tmp_path / "guess.py", GUESS.replace("@funsearch.run", "@funsearch.run(splits={'train': [1]})"))
    return lambda text: write(tmp_path / "study.toml", text)


def test_settings_come_from_the_study_the_method_the_task_and_quick_in_turn(file):
    path = file("""
        specs = ["maze", { spec = "torcs", name = "hill", options = { track = "aalborg" } }]
        seeds = 4
        seed = 101
        [evolve]
        samples = 10
        request = { top_p = 0.5 }
        [[method]]
        name = "a"
        request = { top_k = 3 }
        max-tokens = 7
        on.torcs = { samples = 20, seeds = [9, 5], quick.samples = 2 }
        [[method]]
        name = "b"
        specs = ["maze"]
        train = "ppo"
        quick.seeds = 1
    """)

    def read(**options):
        found = read_study(path, **options).experiments
        return {(each.task.name, each.method): (each.seeds, each.variants[0].settings) for each in found}

    shared = {"request": {"top_p": 0.5, "top_k": 3}, "max_tokens": 7}
    assert read() == {
        ("maze", "a"): ([101, 102, 103, 104], shared | {"samples": 10}),
        ("maze", "b"): ([101, 102, 103, 104], {"train": "ppo"}),
        ("hill", "a"): ([5, 9], shared | {"samples": 20}),
    }
    quick = read(quick=True)
    assert (quick["maze", "b"][0], quick["hill", "a"][1]["samples"]) == ([101], 2)


@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=4, unique=True), max_size=4), st.booleans())
def test_a_sweep_has_each_combination_once_under_a_label_of_its_own(tmp_path_factory, lists, choose):
    lines = [f"s{i} = {values}\n" for i, values in enumerate(lists)] + [f"choose = {str(choose).lower()}"]
    path = write(tmp_path_factory.getbasetemp() / "sweep.toml", TOP + METHOD + "".join(lines))
    experiments = read_study(path).experiments
    variants = [variant for each in experiments for variant in each.variants]
    count = math.prod(map(len, lists))
    assert len(experiments) == (1 if choose else count)
    assert len({each.label for each in variants}) == len({repr(each.settings) for each in variants}) == count
    assert all(each.settings[f"s{i}"] in values for each in variants for i, values in enumerate(lists))


def test_a_setting_that_takes_a_list_is_swept_by_a_list_of_lists_and_no_label_holds_a_key(file):
    path = file(
        TOP + METHOD + 'hint = ["x", "y"]\nmodel = [["m"], ["n"]]\nheader = [{K = "sk-1"}, {K = "sk-2"}]'
    )
    variants = read_study(path).experiments[0].variants
    assert [each.settings["model"] for each in variants] == [["m"], ["m"], ["n"], ["n"]]
    assert all(each.settings["hint"] == ["x", "y"] and "sk-" not in each.label for each in variants)
    assert variants[0].label.startswith("a model=m header=")


def test_a_file_may_have_a_bom_and_crlf_and_finds_its_specs_beside_it(file, tmp_path, monkeypatch):
    path = file("")
    path.write_bytes((TOP + METHOD + "samples = 5\n").replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.chdir("/")
    found = api.study(path, db=tmp_path / "none.db", dry_run=True)
    assert (found["specs"], found["total"]["to_run"], found["total"]["samples"]) == (["guess"], 3, 15)
    assert not [*tmp_path.glob("none.db*")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("specs = [", "not valid TOML"),
        (METHOD, "a study needs `specs"),
        (TOP + "[method]\nname = 'a'", "double brackets"),
        (TOP + "sead = 1\n" + METHOD, "Did you mean 'seed'"),
        (TOP + "[[method]]\nsamples = 1", "needs a `name`"),
        (TOP + METHOD + METHOD, "the method a is there twice"),
        ('specs = ["maze", "maze"]\n' + METHOD, "the spec maze is there twice"),
        ('specs = ["mase"]\n' + METHOD, "Did you mean 'maze'"),
        ("specs = [3]\n" + METHOD, "spec must be text"),
        (TOP + METHOD + "sampels = 3", "the method a on guess: .* Did you mean 'samples'"),
        (TOP + METHOD + "samples = 'many'", "samples must be a whole number"),
        (TOP + METHOD + "samples = []", "empty list"),
        (TOP + METHOD + "samples = [1, 1]", "samples=1 is there twice"),
        (TOP + METHOD + "samples = [1, 2]", "chosen on `validation`, and the spec has no such split"),
        (TOP + METHOD + "seeds = 0", "seeds must be 1 or more"),
        (TOP + METHOD + "seeds = [1, 1]", "the seed 1 is there twice"),
        (TOP + METHOD + "seeds = [1]\nseed = 2", "does not go with a list"),
        (TOP + METHOD + "on.maze.samples = 1", "unknown spec 'maze'"),
        (TOP + METHOD + "serve = true", "funsearch serve"),
        (TOP + METHOD + "published = { ood = 1 }", "unknown split 'ood'"),
        (TOP + METHOD + "x = " + "[" * 30 + "]" * 30, "nested more than 20"),
        (TOP + METHOD + "x = " + "[" * 5000 + "]" * 5000, "nested more than 20"),
        (TOP + METHOD + "".join(f"s{i} = [1, 2, 3]\n" for i in range(40)), "over 100,000 runs"),
    ],
    ids=lambda each: each[-24:],
)
def test_a_wrong_file_is_refused_with_the_cause_before_anything_is_stored(file, tmp_path, text, message):
    with pytest.raises(UsageError, match=message) as caught:
        api.study(file(text), db=tmp_path / "funsearch.db")
    assert str(caught.value).startswith("study.toml: ") and not [*tmp_path.glob("funsearch.db*")]


def test_a_part_is_named_by_task_method_or_what_a_method_runs():
    def part(specs, methods):
        found = part_of(read_study(bundled()["torcs"]), specs, methods).experiments
        return [(each.task.name, each.method) for each in found]

    assert part(["aalborg"], ["ddpg"]) == [("aalborg", "ddpg beta=1.0"), ("aalborg", "ddpg beta=0.5")]
    assert part(["torcs"], ["evolve"]) == [("g-track-1", "programs"), ("aalborg", "programs")]
    with pytest.raises(UsageError, match="Did you mean 'ndps'"):
        part([], ["ndsp"])


def test_the_papers_sweeps_have_its_numbers_of_settings_and_only_its_search_has_the_bare_prompt():
    studies = {name: read_study(path).experiments for name, path in bundled().items()}
    assert (len(studies["karel-sweep"][0].variants), len(studies["parking-sweep"][0].variants)) == (216, 324)
    bare = [name for name, own in studies.items() if any("template" in e.variants[0].settings for e in own)]
    assert bare == ["sparse-maze"]


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled())
def test_every_bundled_study_can_be_planned(name, tmp_path):
    changes = {"base_url": "http://127.0.0.1:9/v1"} if name == "sparse-maze" else {}  # it is not contacted
    for quick in (False, True):
        study = read_study(bundled()[name], quick=quick, changes=changes)
        assert len(prepare(study, tmp_path / "funsearch.db")) == len(study.experiments)
