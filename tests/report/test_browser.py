"""Both the file and the server in headless Chromium: every view, hostile text, and following a search."""

import json
import re

import numpy as np
import pytest
from browsing import MARKS, VIEWS, expect, fits, open_view, pixels
from helpers import ROOT
from racing import needs_torcs
from stories import HOSTILE, guess, hostile, story

from funsearch import api
from funsearch.core import Evaluation, Status

pytestmark = MARKS


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Two real searches, a test of sizes and memory, and a briefly trained network."""
    pytest.importorskip("jax")
    folder = tmp_path_factory.mktemp("real")
    db, spec = folder / "funsearch.db", folder / "stairs.py"
    text = (ROOT / "specs" / "stair_climber.py").read_text()
    spec.write_text(re.sub(r"sizes=\(.*?\)", "sizes=(8, 12)", text.replace("grids(100,", "grids(16,")))
    for seed in (0, 1):
        api.evolve(spec, db=db, samples=120, seed=seed, reset_period=40, baseline="none", workers=1)
    api.test(spec, db=db, memory=True, workers=1)
    api.train(spec, "dqn", seeds=2, steps=1500, db=db)
    return db


@pytest.mark.parametrize("how", ["file", "server"])
def test_every_view_of_a_real_run(visit, real, how):
    page, best = visit(real, how, replays=1), api.show(db=real)
    train, ood = (best["splits"][name]["score"] for name in ("train", "ood"))
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"{train:.3f} on train and {ood:.3f} out of")
    expect(page.locator(".lead:visible")).to_contain_text(
        "Over 2 seeds, dqn (no better than random) averages"
    )
    expect(page.locator(".chart svg:visible")).to_have_count(4)
    page.get_by_role("link", name=f"#{best['id']}", exact=True).first.click()
    assert page.locator(".code:visible").text_content() == best["source"]
    expect(page.locator(".bars:visible")).to_have_count(len(best["splits"]))
    open_view(page, "Generalization")
    for title in ("Score against instance size", "Peak working memory", "dqn, training 1", "best fitness"):
        expect(page.get_by_role("img", name=title)).to_be_visible()
    open_view(page, "Behaviour")
    expect(page.locator("canvas")).to_have_count(2)
    page.get_by_role("slider").press("Home")
    assert np.array_equal(*map(pixels, page.locator("canvas").all())), "both meet the same instance"
    page.get_by_role("button", name="Play").press("Enter")
    expect(page.locator("output")).not_to_have_text("step 0")
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.documentElement).backgroundColor") == "rgb(20, 23, 27)"
    for name in VIEWS:
        open_view(page, name)
        assert fits(page), name
    page.get_by_role("link", name="run 2").click()
    expect(page.get_by_role("heading", name="Islands")).to_be_visible()
    assert fits(page)
    if how == "server":
        page.goto(page.url.replace("runs/2", "trainings/1"))
        expect(page.get_by_role("heading", level=1)).to_contain_text("dqn (no better than random) averages")
        open_view(page, "Generalization")


@pytest.mark.parametrize("how", ["file", "server"])
def test_the_table_sorts_filters_and_works_by_keyboard(visit, tmp_path, how):
    with story(db := tmp_path / "funsearch.db") as run:
        run.add(guess(33), -9.0, island=1, reply="a needle")
        run.add("while 1: pass", Evaluation(Status.TIMEOUT, error="out of fuel"))
        run.add(guess(32), -10.0)
    page = visit(db, how)
    ids = page.locator(".programs tbody tr:visible td:first-child")
    page.get_by_role("link", name="timeout").click()
    expect(ids).to_have_text(["#3"])
    page.get_by_role("combobox", name="Status").select_option("")
    page.get_by_role("searchbox").press("Enter")
    expect(ids).to_have_text(["#2", "#4", "#1", "#3"])
    page.locator("th:visible > *", has_text="Fitness").press("Enter")
    expect(ids).to_have_text(["#1", "#4", "#2", "#3"])
    page.get_by_role("searchbox").fill("needle")
    page.keyboard.press("Enter")
    expect(ids).to_have_text(["#2"])
    page.get_by_role("searchbox").focus()
    for _ in range(25):
        if page.evaluate("document.activeElement.textContent") != "#2":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("ins:visible").last).to_have_text("return 33")
    page.go_back()
    expect(ids).to_have_text(["#2"])


@pytest.mark.parametrize("how", ["file", "server"])
def test_stored_text_never_runs(visit, tmp_path, how):
    hostile(db := tmp_path / "funsearch.db")
    page = visit(db, how)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".banner.failed:visible")).to_contain_text(HOSTILE)
    assert fits(page)
    for name in VIEWS[::-1]:
        open_view(page, name)
        assert page.evaluate("window.pwned") is None and page.locator("img").count() == 0 and fits(page)
        if name == "All runs":
            page.get_by_role("link", name="run 1").click()
    page.get_by_role("link", name="#4").click()
    assert page.locator("details[open] pre:visible").text_content() == f"\n{HOSTILE}"
    assert page.evaluate("window.pwned") is None


def test_the_server_follows_a_search_without_disturbing_the_reader(visit, tmp_path):
    with story(db := tmp_path / "funsearch.db") as run:
        run.reset(0, run.add(guess(1), -41.0, island=1))
        page = visit(db, "server")
        page.get_by_text("Resets and other events").press("Enter")
        run.reset(1, run.add(guess(40), -2.0))
        expect(page.get_by_role("heading", level=1)).to_contain_text("scores -2 on train")
        expect(page.get_by_text("island 1 starts again")).to_be_visible()
        expect(page.get_by_text("Resets and other events")).to_be_focused()
    expect(page.locator(".context .tag")).to_have_text("finished")


@pytest.mark.parametrize("spec", ["parking", "nested_tasks", pytest.param("torcs", marks=needs_torcs)])
def test_a_replay_shows_the_environments_own_pixels(visit, tmp_path, spec):
    with story(db := tmp_path / "funsearch.db", spec):
        pass
    page = visit(db, "file", replays=1)
    steps = [frame[0] for frame in json.loads(page.locator("img").get_attribute("data-frames"))]
    open_view(page, "Behaviour")
    frames = dict(api.watch(spec, db=db).frames("rgb_array", 72))
    for frame in (len(steps) - 1, len(steps) // 2, 0):
        page.get_by_role("slider").fill(str(frame))
        assert np.array_equal(pixels(page.locator("canvas")), frames[steps[frame]])
