"""Programs of several files: naming them, prompts, replies, the mutator, storage and patches."""

import asyncio
import shutil
import subprocess
from dataclasses import replace

import pytest
from endpoint import Endpoint, error
from helpers import DATA, write
from hypothesis import example, given, settings
from hypothesis import strategies as st

from funsearch.code.files import changes, join_files, split_files
from funsearch.core import Ask, Candidate, CandidateFailure, Edit, FunsearchError, Reply, Status
from funsearch.llm import endpoint
from funsearch.samplers.model.prompt import prompt_for
from funsearch.samplers.model.sampler import ModelSampler, PromptedSampler
from funsearch.samplers.mutator import Mutator
from funsearch.spec.loader import load_spec
from funsearch.spec.project import with_edit

TASKS = DATA / "tasks"


def c_project(folder=TASKS / "c_project", **options):
    return load_spec(folder / "main.c", options={"edit": "src"} | options, evaluator=folder / "evaluator.py")


def package(folder=TASKS / "package"):
    return load_spec(folder / "shapes/area.py", options={"edit": "."}, evaluator=folder / "evaluator.py")


def project(folder, files, edit=".", **options):
    write(folder / "evaluator.py", "def evaluate(path): ...\n")
    for name, text in {"initial_program.py": "x = 1\n", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_spec(folder, options={"edit": edit} | options)


def parent(source, id=1):
    return Candidate(id, 1, 0, "model", Status.OK, 1.0, (1.0,), source)


def block(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


def edited(spec, reply, mode="chat", **fields):
    child = PromptedSampler(spec, mode).parse(Ask(0, (parent(spec.seed),)), Reply(reply, **fields))
    return {change.path: change.new for change in changes(spec.seed, child)}


TEXTS = st.text("ab \n\r\x0c\ufeff\\", max_size=12)


@settings(max_examples=40)
@given(TEXTS, TEXTS)
@example("a\r\nb\r\n", "a\r\nc")
@example("", "a\n")
@example("a\n", "")
def test_files_survive_joining_and_their_diff_applies(tmp_path_factory, old, new):
    before, after = ({"first": "", "a b/ü.c": text, "last": "\n"} for text in (old, new))
    assert split_files(join_files(before)) == before
    folder = tmp_path_factory.mktemp("patched")
    (folder / "a b").mkdir()
    (folder / "a b/ü.c").write_bytes(old.encode())
    patch = "".join(change.diff() for change in changes(join_files(before), join_files(after)))
    if old != new:
        subprocess.run(["git", "apply"], input=patch.encode(), cwd=folder, check=True, capture_output=True)
    assert (folder / "a b/ü.c").read_bytes() == new.encode()


def test_a_folder_gives_its_text_files_but_nothing_hidden_built_or_linked(tmp_path):
    files = dict.fromkeys(["a.py", "src/b [1].c", ".env", ".git/config", "run.db", "target/x.d"], "y = 2\n")
    files |= {"target/CACHEDIR.TAG": "", "a.o": b"\x7fELF\0", "config.yaml": "llm: {api_key: sk}\n"}
    (tmp_path / "t").mkdir()
    (tmp_path / "t/link.py").symlink_to(write(tmp_path / "outside.py", ""))
    spec = project(tmp_path / "t", files)
    assert list(split_files(spec.seed)) == ["initial_program.py", "a.py", "src/b [1].c"]
    assert "a.o is not UTF-8 text" in spec.warnings[0]
    for edit, names in [
        ("**/*.c", ["initial_program.py", "src/b [1].c"]),
        ("src/b [1].c:a.py", ["initial_program.py", "a.py", "src/b [1].c"]),
        ("../outside.py", ["t/initial_program.py", "outside.py"]),
        ("initial_program.py", []),
    ]:
        assert list(split_files(load_spec(tmp_path / "t", options={"edit": edit}).seed)) == names


def test_the_flag_names_paths_from_the_working_directory_and_any_file_changes_the_digest(
    tmp_path, monkeypatch
):
    spec = project(tmp_path / "t", {"a.py": "y = 2\n"}, edit="a.py")
    monkeypatch.chdir(tmp_path)
    for path in ("t/a.py", "a.py", tmp_path / "t/a.py"):
        again = load_spec("t", options=with_edit({}, path))
        assert (again.options, again.digest) == (spec.options, spec.digest)
    assert project(tmp_path / "t", {"a.py": "y = 3\n"}, edit="a.py").digest != spec.digest
    assert load_spec(spec.path, options=spec.options, text=spec.text).digest == spec.digest


@pytest.mark.parametrize(
    ("files", "edit", "message"),
    [
        ({}, "none.py", "no file or folder matches 'none.py'"),
        ({}, "evaluator.py", "sets the score"),
        ({"a.bin": b"\xff\xfe"}, "a.bin", "a.bin is not UTF-8"),
        ({"d/a.bin": b"\0"}, "d", "no text file"),
        ({"a.c": "x" * 100_001}, "a.c", "over the limit of 100,000"),
        ({"a.c": "\n// EVOLVE-BLOCK-START\n"}, "a.c", r"a\.c:2: .*has no EVOLVE-BLOCK-END"),
        ({"a.c": join_files({"b": ""})}, "a.c", "separate a program's files"),
        ({f"d/{n}": "" for n in range(500)}, "d", "at most 500 files"),
        ({f"d/{n}": "x" * 100_000 for n in range(20)}, "d", "2,000,000 characters"),
    ],
    ids=range(9),
)
def test_what_cannot_be_edited_is_refused_with_the_cause(tmp_path, files, edit, message):
    with pytest.raises(FunsearchError, match=message):
        project(tmp_path, files, edit)


BONUS, HEADER = block("#define BONUS 0", "#define BONUS 5"), "#define BONUS 5\n\nint gain(int n);\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"src/gain.h\n{BONUS}",
        BONUS,
        f"Raise the bonus that `main.c` prints.\n\n{BONUS}",
        f"**File: `./src/gain.h`**\n\n```c\n{BONUS}```\nRun it with:\n```sh\nmake\n```",
        f"```c\ngain.h\n{BONUS}```",
        f"### 1. c_project/src/gain.h (updated)\n{BONUS}\nOnce more:\n{BONUS}",
        f"<think>main.c\n{block('a', 'b')}</think>src\\gain.h:\r\n{BONUS}",
        f"src/gain.h\n```c\n{HEADER}```",
        f"```c:src/gain.h\n{HEADER}```",
        f"```c\n// src/gain.h\n{HEADER}```",
        f"Here is the new gain.h, with a bonus:\n```\n{HEADER}```",
        f"```c\n{HEADER}```",
        f"Old:\n```c\n#define BONUS 0\n```\ngain.h\n```c\n{HEADER}```\nSo main.c calls\n```c\ngain\n```",
    ],
    ids=range(13),
)
def test_the_ways_to_name_a_file(reply):
    assert edited(c_project(), reply) == {"src/gain.h": HEADER}


def test_edits_to_several_files_of_both_kinds_stay_within_marked_blocks():
    spec = c_project()
    files = split_files(spec.seed)
    main = files["main.c"].replace("gain(2)", "gain(3)")
    reply = f"main.c\n```c\n{main.replace('total);', '99);')}```\n\nsrc/gain.c\n"
    reply += block("n + BONUS", "2 * n + BONUS") + block("2 * n", "4 * n") + BONUS
    gain = files["src/gain.c"].replace("n + BONUS", "4 * n + BONUS")
    assert edited(spec, reply) == {"main.c": main, "src/gain.c": gain, "src/gain.h": HEADER}


def test_a_python_module_keeps_what_only_another_module_uses(tmp_path):
    spec = project(
        tmp_path, {"pkg/__init__.py": "", "pkg/a.py": "A = 1\n", "pkg/b.py": "def f():\n    return 1\n"}
    )
    new = {
        "pkg/__init__.py": "from .a import A, table\n",
        "pkg/a.py": "A = 2\ntable = [n * n for n in range(9)]\n\n\ndef g():\n    return 3\n",
        "pkg/b.py": "from .a import g\n\n\ndef f():\n    return g()\n",
    }
    assert edited(spec, "".join(f"{path}\n```python\n{text}```\n" for path, text in new.items())) == new


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        *((f"{path}\n{BONUS}", "is not one of the program's files") for path in ("../gain.h", "/etc/gain.h")),
        *(
            (f"{path}\n```\nx = 1\n```", "is not one of the")
            for path in ("evaluator.py", "new.c", "~/.bashrc")
        ),
        (f"main.c\n{BONUS}", "main.c: the SEARCH text .* is not in the program"),
        (block("int gain(int n)", "int gain(long n)"), "is in src/gain.c and src/gain.h: name the file"),
        (block("nothing like it", ""), "is in none of the files"),
        (block("    return 0;", "    return 1;"), "main.c: .*outside the marked blocks"),
        (BONUS + "main.c\n<<<<<<< SEARCH\n", "incomplete"),
        (block("#define BONUS 0", join_files({"../x": ""})), "not plain text"),
        ("```\nhello there\n```", "does not say which file"),
        ("No change is needed.", "holds no edit"),
    ],
    ids=range(13),
)
def test_a_reply_that_cannot_be_placed_is_unparsed(reply, cause):
    with pytest.raises(CandidateFailure, match=cause) as failure:
        edited(c_project(), reply)
    assert failure.value.status == "unparsed"


def test_a_cut_reply_and_broken_python_are_unparsed():
    with pytest.raises(CandidateFailure, match="cut off"):
        edited(c_project(), BONUS, finish_reason="length")
    with pytest.raises(CandidateFailure, match=r"sides\.py: .*line 6"):
        edited(package(), block("return 1", "return (1"))


def test_a_file_keeps_its_line_endings_and_byte_order_mark(tmp_path):
    spec = project(tmp_path, {"a.py": "\ufeffy = 2\r\nz = 3\r\n"})
    assert "\r" not in prompt_for(spec, Ask(0, (parent(spec.seed),)))
    assert edited(spec, block("y = 2", "y = 4\nw = 5")) == {"a.py": "\ufeffy = 4\r\nw = 5\r\nz = 3\r\n"}


def test_a_prompt_shows_each_file_by_name_and_other_versions_as_differences():
    spec = c_project()
    prompt = prompt_for(spec, Ask(0, (parent(spec.seed), parent(spec.seed.replace("BONUS 0", "BONUS 5"), 2))))
    assert f"src/gain.h\n```h\n{HEADER}```" in prompt and "main.c\n```c\n#include" in prompt
    assert "-#define BONUS 5\n+#define BONUS 0" in prompt and prompt.count("int main") == 1
    assert "funsearch file" not in prompt and "subprocess" not in prompt


def test_a_base_model_completes_the_one_file_that_its_prompt_opens(tmp_path):
    spec = project(tmp_path, {"a.py": "x = 1\n"})
    name, opening = prompt_for(spec, Ask(0, (parent(spec.seed),)), "completion").splitlines()[-2:]
    assert opening == "```python" and edited(spec, "x = 2\n", "completion") == {name: "x = 2\n"}


def large(folder, **options):
    files = {f"m{n}.py": f"value_{n} = 1\n" + "# a remark\n" * 200 for n in range(40)}
    files["long.py"] = "# above\n" * 9000 + "# EVOLVE-BLOCK-START\nknob = 1\n# EVOLVE-BLOCK-END\n"
    return project(folder, files, **options)


def test_a_large_project_is_shown_as_far_as_it_fits_and_each_file_gets_a_turn(tmp_path):
    spec = large(tmp_path, context="8000")
    child, seen = spec.seed.replace("value_7 = 1", "value_7 = 2"), ""
    for number in range(80):
        prompt = prompt_for(spec, Ask(0, (parent(child, number),), notes="Try m31.py."))
        assert len(prompt) < 8000 * 2 and "value_7 = 2" in prompt and "value_31 =" in prompt
        assert all(f"m{n}.py" in prompt for n in range(40))
        seen += prompt
    assert all(f"value_{n} =" in seen for n in range(40)) and "knob = 1" in seen


def test_prompts_shrink_to_a_context_that_only_an_overflow_reveals(tmp_path):
    spec, full = large(tmp_path), error(400, "the request exceeds the available context size")
    ask = Ask(0, (replace(parent(spec.seed), origin="seed"),))

    async def overflows(url):
        async with ModelSampler(spec, endpoint.Endpoint(url), lambda _: None) as sampler:
            for number in range(5):
                try:
                    await sampler.sample(ask, sampler.prompt(ask), 0)
                except CandidateFailure:
                    continue
                return number

    with Endpoint(lambda request: full if len(request.prompt) > 12_000 else "fits") as server:
        assert asyncio.run(overflows(server.url)) == 2


def test_the_mutator_changes_each_file_but_only_where_it_may(tmp_path):
    shutil.copytree(TASKS / "package", tmp_path, dirs_exist_ok=True)
    for spec, fixed in ((package(tmp_path), "LIMIT = 9\n"), (c_project(), "    return 0;\n")):
        mutator, ask = Mutator(spec), Ask(0, (parent(spec.seed),), Edit.REWRITE)
        children = [asyncio.run(mutator.sample(ask, "", seed)).content for seed in range(12)]
        changed = [[change.path for change in changes(spec.seed, child)] for child in children]
        assert all(len(paths) == 1 for paths in changed) and len({paths[0] for paths in changed}) == 2
        assert all(fixed in child for child in children)
