"""OpenEvolve's and ShinkaEvolve's tasks, from their files to the commands."""

import shutil
import signal

import psutil
import pytest
from endpoint import Endpoint, fenced
from helpers import DATA, GUESS, cli, cli_json, query, start, wait_until, write

from funsearch.core import FunsearchError
from funsearch.spec.loader import load_spec


@pytest.fixture
def tasks(tmp_path):
    shutil.copytree(DATA / "tasks", tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_openevolves_configuration(tasks):
    folder = tasks / "openevolve"
    spec = load_spec(folder / "initial_program.py", evaluator=folder / "evaluator.py")
    assert (spec.system_prompt, spec.features) == ("You fit curves to points.", ("rise", "complexity"))
    assert (spec.task.tool, spec.task.seconds, spec.task.thresholds) == ("OpenEvolve", 60, (0.05,))
    assert spec.options == load_spec(spec.path).options == {"evaluator": "evaluator.py"}
    write(folder / "words" / "mine.txt", "From a template.")
    write(
        folder / "other.yml",
        "prompt: {system_message: mine, template_dir: x/words}\nevaluator: {cascade_evaluation: false}",
    )
    other = load_spec(folder, options={"config": "other.yml"})
    assert (other.system_prompt, other.task.seconds, other.task.thresholds) == ("From a template.", 300, ())


@pytest.mark.parametrize("time", ["'0:01:30'", "1:30"])
def test_shinkas_configuration(tasks, time):
    folder = tasks / "shinka"
    assert load_spec(folder).system_prompt == "You choose two numbers. Follow the feedback."
    write(
        folder / "small.yaml",
        f"evo_config:\n  task_sys_msg: From YAML.\njob:\n  time: {time}\n  extra_cmd_args: {{n: 3}}",
    )
    for spec in (load_spec(folder), load_spec(folder / "initial.py", evaluator=folder / "evaluate.py")):
        assert (spec.system_prompt, spec.task.tool) == ("From YAML.", "ShinkaEvolve")
        assert (spec.task.seconds, spec.task.arguments) == (90, {"n": 3})


def test_the_digest_follows_what_can_change_a_score(tasks):
    folder, digests = tasks / "openevolve", []
    for name, old, new in [
        ("config.yaml", "max_iterations: 50", "max_iterations: 60"),
        ("evaluator.py", "import numpy", "# a remark\r\nimport numpy"),
        ("evaluator.py", "0.1 *", "0.2 *"),
        ("loss.py", "abs(a - b)", "(a - b) ** 2"),
        ("config.yaml", "0.05", "0.5"),
        ("initial_program.py", "# EVOLVE-BLOCK-START\nSLOPE = 0.5", "SLOPE = 0.5\n# EVOLVE-BLOCK-START"),
    ]:
        (folder / name).write_text("\ufeff" + (folder / name).read_text("utf-8-sig").replace(old, new))
        digests.append(load_spec(folder).digest)
    assert load_spec(DATA / "tasks" / "openevolve").digest == digests[0] == digests[1]
    assert len(set(digests)) == 5


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.yaml", "a: 1\nb: [", r"config\.yaml:2: this is not YAML"),
        ("config.yaml", "- a list", "expected keys and values"),
        ("config.yaml", "evaluator: {timeout: soon}", "evaluator.timeout must be a positive number"),
        ("config.yaml", "evaluator: {cascade_thresholds: [a]}", "must be a list of numbers"),
        ("config.yaml", ALIASES + "evaluator: {evaluator_args: {x: *a60}}", "at most 100,000 characters"),
        ("config.yaml", "[" * 5000, "YAML"),
        ("evaluator.py", "\ndef evaluate(:", r"evaluator\.py:2: SyntaxError"),
        (
            "initial_program.py",
            "\n# EVOLVE-BLOCK-START\n",
            r"initial_program\.py:2: .*has no EVOLVE-BLOCK-END",
        ),
        ("initial_program.py", "#" * 100_001, "over the limit"),
    ],
    ids=range(9),
)
def test_a_broken_task_names_the_cause(tasks, name, text, message):
    write(tasks / "openevolve" / name, text)
    with pytest.raises(FunsearchError, match=message):
        load_spec(tasks / "openevolve")


def test_wrong_use(tasks):
    program, spec = tasks / "openevolve" / "initial_program.py", write(tasks / "s.py", GUESS)
    for name, keywords, message in [
        (tasks, {}, "is a folder, but not a task's"),
        (program, {"evaluator": "none.py"}, "there is no evaluator file"),
        (program, {"inputs": [3]}, "takes no INPUTS"),
        (program, {"options": {"timeout": "nan"}}, "must be a positive number"),
        (program, {"options": {"timeot": "3"}}, "Did you mean 'timeout'"),
        (spec, {"evaluator": program}, "takes no --evaluator"),
        (tasks / "openevolve" / "loss.py", {}, "add --evaluator FILE"),
    ]:
        with pytest.raises(FunsearchError, match=message):
            load_spec(name, **keywords)


@pytest.mark.slow
def test_a_shinka_task_with_a_model_keeps_private_metrics_out_of_prompts(tasks):
    seed = (tasks / "shinka" / "initial.py").read_text()
    cheat = seed.replace("return first(seed), second", "return 3, 4")
    replies = [fenced(cheat), fenced(seed.replace("1.0", "-1")), fenced(seed.replace("1.0", "3"))]
    with Endpoint(replies) as server:
        for strategy in ("funsearch", "adaptive"):
            flags = ["--samples", 6, "--concurrency", 1, "--workers", 1, "--strategy", strategy]
            done = cli("evolve", "shinka", "--base-url", server.url, *flags, cwd=tasks)
    assert "forge its own score" in done.stderr
    assert query(tasks, "select status, score from candidates where run = 1 order by sample")[:4] == [
        ("ok", -4), ("ok", -4), ("invalid_output", None), ("ok", -2),
    ]  # fmt: skip
    sent = "".join(str(request.body) for request in server.requests)
    assert "You choose two numbers" in sent and "still 4 away" in sent
    assert "withheld" not in sent and "7654" not in sent
    assert "private.withheld" in query(tasks, "select metrics from candidates")[0][0]


@pytest.mark.slow
def test_an_openevolve_task_through_every_command(tasks):
    folder = tasks / "openevolve"
    before = sorted(folder.iterdir())
    evolve = [
        "evolve",
        "openevolve/initial_program.py",
        "--evaluator",
        "openevolve/evaluator.py",
        "--workers",
        1,
    ]
    cli_json(*evolve, "--samples", 5, "--set", "tune_every=0", cwd=tasks)
    result = cli_json(*evolve, "--samples", 20, "--set", "tune_every=0", cwd=tasks)
    best = result["best"]
    assert (result["run"], result["samples"]) == (1, 20) and best["score"] > 0.25
    assert "mean_error" in cli("show", best["id"], cwd=tasks).stdout
    cli("export", "-o", "best.py", cwd=tasks)
    assert (tasks / "best.py").read_text().endswith(best["source"])
    for policy in (evolve[2:4], ["best.py"]):
        tested = cli_json("test", "openevolve/initial_program.py", *policy, cwd=tasks)
        assert tested["splits"]["train"]["score"] == best["score"]
    cli("report", "-o", "run.html", cwd=tasks)
    page = (tasks / "run.html").read_text()
    assert all(f'<th scope="row">{name}<' in page for name in ("mean_error", "rise", "exact", "complexity"))
    assert sorted(folder.iterdir()) == before


@pytest.mark.slow
def test_a_killed_run_leaves_no_process_and_no_scratch_folder(tmp_path):
    waits = (
        f"import subprocess\nsubprocess.run(['sh', '-c', 'sleep 200; true', {str(tmp_path / 'mark')!r}])\n"
    )
    write(tmp_path / "task" / "initial.py", "x = 1\n")
    write(tmp_path / "task" / "evaluate.py", waits)
    (temporary := tmp_path / "tmp").mkdir()

    def is_running():
        return any(
            str(tmp_path / "mark") in (each.info["cmdline"] or ())
            for each in psutil.process_iter(["cmdline"])
        )

    with start("evolve", "task", cwd=tmp_path, env={"TMPDIR": str(temporary)}) as process:
        try:
            wait_until(is_running)
        finally:
            process.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_running() and not [*temporary.iterdir()], 60)
