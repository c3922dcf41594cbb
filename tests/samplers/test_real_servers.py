"""Short searches against real servers with a 135M model. They prove the protocol, not the search."""

import json

import psutil
import pytest
from helpers import GUESS, INSTALLED, cli, cli_json, query, start, write

MODEL = INSTALLED / "SmolLM2-135M-Instruct"
SHORT = "--samples", 2, "--max-tokens", 8, "--concurrency", 1, "--workers", 1

pytestmark = [
    pytest.mark.xdist_group("servers"),
    pytest.mark.slow,
    pytest.mark.skipif(not (MODEL / ".complete").exists(), reason="run .ci/servers.sh first"),
]


def environment(server, home):
    return {"PATH": str(INSTALLED / server / "bin"), "HOME": str(home), "LLAMA_ARG_THREADS": "1"}


def assert_real_replies(folder):
    replies = query(folder, "select content, prompt_tokens, completion_tokens from replies")
    assert len(replies) == 2
    assert any(content.strip() for content, _, _ in replies)
    assert all(read > 20 and 0 < written <= 8 for _, read, written in replies)


@pytest.fixture(scope="module")
def ollama_run(tmp_path_factory):
    """Its store then holds the model as a GGUF file, which llama.cpp needs."""
    home = tmp_path_factory.mktemp("ollama")
    write(home / "spec.py", GUESS)
    env = environment("ollama", home)
    return home, cli_json("evolve", "spec.py", 1, "--serve", "--model", MODEL, *SHORT, cwd=home, env=env)


def test_evolve_serves_ollama_and_searches(ollama_run):
    home, result = ollama_run
    assert (result["sampler"], result["samples"]) == ("funsearch-smollm2-135m-instruct", 2)
    assert_real_replies(home)


def test_a_search_against_llama_server(ollama_run, tmp_path):
    store = ollama_run[0] / ".ollama" / "models"
    (manifest,) = (store / "manifests").rglob("latest")
    (weights,) = [x for x in json.loads(manifest.read_text())["layers"] if x["mediaType"].endswith(".model")]
    (tmp_path / "smol.gguf").symlink_to(store / "blobs" / weights["digest"].replace(":", "-"))
    write(tmp_path / "spec.py", GUESS)
    write(tmp_path / "long.py", GUESS.replace("Guess the number.", "Guess the number. " * 200))
    flags = "--model", "smol.gguf", "--port", 0, "--context", 512, "--json"
    with start("serve", *flags, cwd=tmp_path, env=environment("llama.cpp", tmp_path), stderr=None) as serve:
        try:
            url = "--base-url", json.loads(serve.stdout.readline())["base_url"]
            family = psutil.Process(serve.pid).children(recursive=True)
            result = cli_json("evolve", "spec.py", 1, *url, "--mode", "completion", *SHORT, cwd=tmp_path)
            overflow = cli("evolve", "long.py", 1, *url, *SHORT, cwd=tmp_path, status=1)
        finally:
            serve.terminate()
    assert (result["sampler"], result["samples"]) == ("smol-gguf", 2)
    assert_real_replies(tmp_path)
    assert "does not fit" in overflow.stderr
    assert psutil.wait_procs(family, timeout=30)[1] == []
