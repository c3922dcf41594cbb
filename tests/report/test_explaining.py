"""In a browser: the views say why a program fails, keep their state, and give up their figures."""

import contextlib
import csv
import io
import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from browsing import MARKS, VIEWS, expect, fits, open_view
from helpers import GUESS, ROOT, write
from stories import HOSTILE, guess, story
from typer.testing import CliRunner

from funsearch import api
from funsearch.cli import app
from funsearch.core import Evaluation, Status

pytestmark = MARKS

# It has a bundled spec's name, and lies in a subfolder.
SPEC = """
import funsearch

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


@funsearch.evolve
def policy(obs):
    while True:
        obs = yield MOVE


def grids(side, steps):
    return funsearch.Split("funsearch/Maze-v0", 8, height=side, width=side, max_steps=steps)


@funsearch.run(
    splits={"train": grids(8, 200), "ood": grids(14, 3000), "hurried": grids(14, 40)},
    sized=lambda side: grids(side, 60),
    sizes=(8, 10, 12),
    solved=1,
)
def evaluate(episode):
    return round(episode.total_reward, 9)
"""
FOLLOWER = (ROOT / "examples" / "maze.py").read_text()
TIRING = f"""{FOLLOWER.replace("def policy", "def follow")}

def policy(obs):
    follower = follow(obs)
    action = next(follower)
    for left in range(120, -1, -1):
        pace = 1 / left
        action = follower.send((yield action))
"""


def fill(folder):
    """Run 1 solves `ood` but not `hurried`, and was probed. Run 2 raises on `ood`. A network never moves."""
    db, spec = folder / "results" / "my runs.db", write(folder / "tasks" / "maze.py", SPEC)
    db.parent.mkdir()
    with story(db, spec, seed=0.0) as run:
        run.log.update(label="follow")
        run.add(FOLLOWER, Evaluation(Status.OK, 1.0, 1.0, (1.0,) * 8, (1.0,) * 8))
    with story(db, spec, seed=0.0, number=1) as run:
        run.log.update(label="tire", strategy="best-of-n")
        run.add(TIRING, Evaluation(Status.OK, 1.0, 1.0, (1.0,) * 8, (1.0,) * 8))
    api.test(spec, 2, db=db, memory=True, workers=1)
    api.probe(spec, 2, db=db, ranges={"size": (8, 14)}, budget=60)
    api.test(spec, 4, db=db, splits=["train", "ood", "hurried"], workers=1)
    api.add(spec, write(folder / "idle.py", "def policy(obs):\n    return 1\n"), name="idle", db=db)
    text = GUESS.replace("@funsearch.run", '@funsearch.run(splits={"train": [1]})')
    other = write(db.parent / "guess.py", text)
    with story(db, other) as run:
        run.log.update(label="follow")
        run.add(guess(41), -1.0)
    api.test(other, db=db, workers=1)
    return db


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The database, the report of its run 1, and a server."""
    folder = tmp_path_factory.mktemp("explaining")
    with contextlib.chdir(folder):
        api.report("run.html", db=(db := fill(folder)), run=1)
        viewer = api.ui(db=db)
    with viewer:
        yield db, {"file": (folder / "run.html").as_uri(), "server": viewer.url}


@pytest.fixture
def db(shared):
    return shared[0]


@pytest.fixture
def go(shared, open_page):
    return lambda how, path: open_page(shared[1][how], f"#{path}" if how == "file" else path)


both = pytest.mark.parametrize("how", ["file", "server"])


@both
def test_behaviour_shows_failures_from_the_probe_and_from_any_split(go, db, how):
    page, failed = go(how, "runs/1/behaviour"), api.show(2, db=db)["splits"]["hurried"]["failed"]
    expect(page.locator(".outcomes tr", has_text="hurried")).to_contain_text(f"{len(failed)} of 8")
    titles = [re.compile("the probe found"), *(f"Hurried, instance {place}" for place in failed[:2])]
    expect(page.locator(".scene h3")).to_have_text(titles)
    scene = page.locator(".scene").nth(1)
    endings = ["The episode reached the step limit after 40 steps.", re.compile("loop|stuck")]
    expect(scene.locator(".ending")).to_have_text(endings)
    trail, slider = scene.locator(".trail path").first, scene.get_by_role("slider")
    expect(trail).to_have_attribute("d", re.compile(r"^M\d+ \d+((M\d+ \d+)?l-?\d+ -?\d+){5}"))
    slider.press("Home")
    expect(trail).to_have_attribute("d", "")


def test_the_slider_moves_by_frames_in_a_long_episode(go):
    page = go("server", "runs/1/behaviour?split=ood&instance=0")
    slider, label = page.get_by_role("slider"), page.locator("output")
    expect(label).to_have_text("step 3,000")
    slider.press("ArrowLeft")
    expect(label).to_have_text(re.compile(r"step 2,9[0-8]\d"))


def test_a_program_that_raises_is_shown_with_its_error_on_an_instance_that_has_it(go, db):
    first = go("server", "runs/2/behaviour?split=ood").locator(".scene").first
    expect(first).to_contain_text(re.compile(r"fails: error.*ZeroDivisionError.*pace = 1 / left", re.S))
    expect(first.locator("canvas")).to_have_count(2)


@both
def test_a_bar_of_a_candidates_page_leads_to_its_instance(go, how):
    page = go(how, "candidates/2")
    bars = page.get_by_role("link", name="Replay the worst instance of ood")
    bars.click(position={"x": bars.bounding_box()["width"] * 5.5 / 8, "y": 10})
    expect(page.get_by_label("Instance", exact=True)).to_have_value("5")
    if how == "server":
        expect(page.locator(".scene h3")).to_have_text("Out of distribution, instance 5")
        page.get_by_label("Split").select_option("train")
        expect(page.locator(".scene h3")).to_have_text("Train, instance 5")
    else:
        expect(page.locator(".scene:visible")).to_have_count(0)
        expect(page.locator(".absent")).to_contain_text(re.compile(r"watch .*--split=ood .*--instance 5 2"))
        page.get_by_label("Instance", exact=True).fill("")
        page.get_by_label("Split").select_option("hurried")
        expect(page.locator(".scene:visible")).to_have_count(2)


def test_a_run_without_a_curve_is_not_given_anothers(go):
    page = go("server", "runs/2/generalization")
    expect(page.get_by_text("Not measured for this run")).to_have_count(3)
    assert page.get_by_role("img", name=re.compile("instance size|memory")).count() == 0
    labels = page.locator(".chart", has_text="best fitness").locator(".legend li")
    expect(labels).to_have_text(
        [re.compile("run 2 .*best-of-n, seed 1"), re.compile("run 1 .*funsearch, seed 0")]
    )
    page = go("server", "runs/1/generalization")
    for title in ("Score against instance size", "Peak working memory", "Share solved against size"):
        expect(page.get_by_role("img", name=title)).to_be_visible()


def test_every_suggested_command_runs(go, db, tmp_path, monkeypatch):
    page, commands = go("file", "runs/1/behaviour?split=train&instance=1"), set()
    commands.add(page.locator(".absent span code").text_content())
    commands.update(page.locator(".command").all_text_contents())
    commands.update(go("server", "runs/2/generalization").locator(".command").all_text_contents())
    assert {shlex.split(each)[1] for each in commands} == {"watch", "test", "probe", "list", "report"}
    copy = shutil.copytree(
        db.parents[1], tmp_path / "copy"
    )  # they store results, which other tests would see
    monkeypatch.chdir(copy)
    for command in sorted(commands):
        words = shlex.split(command)[1:]
        result = CliRunner().invoke(app, [*words, *(["--budget", "10"] if words[0] == "probe" else [])])
        assert result.exit_code == 0 and "another version" not in result.output, (command, result.exception)


@both
def test_a_network_at_the_floor_is_marked_and_the_study_has_every_task(go, how):
    page = go(how, "runs/1")
    expect(page.locator(".banner:visible")).to_contain_text("idle is no better than random")
    expect(page.locator(".panel:visible .estimate", has_text=re.compile(r"^\s*random"))).to_have_count(2)
    open_view(page, "Study")
    table = page.locator("table:visible").first
    expect(table.locator("th")).to_have_text(["Task", "Split", "follow", "tire", "idle", "random"])
    expect(table.locator("tr", has_text="guess")).to_contain_text("-1.000")
    expect(page.get_by_role("img", name="against samples")).to_have_count(2)


@both
def test_every_view_fits_a_phone_and_prints_whole(go, how):
    page = go(how, "runs/1")
    page.set_viewport_size({"width": 360, "height": 700})
    for name in [*VIEWS[:-1], "Study", "All runs"]:
        open_view(page, name)
        assert fits(page), name
    table = page.locator(".scroll:visible").first
    assert "scrolls" in table.evaluate("box => getComputedStyle(box, '::before').content")
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    assert fits(page) and table.evaluate("box => box.scrollWidth <= box.clientWidth")


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_text()


@both
def test_a_chart_downloads_as_a_whole_svg_and_its_data_as_csv(visit, tmp_path, how):
    with story(db := tmp_path / "funsearch.db", sampler=f"={HOSTILE}") as run:
        run.add(guess(30), -12.5)
    page = visit(db, how)
    page.emulate_media(color_scheme="dark")
    line = page.locator('.chart:visible [style*="stroke: #1470c4"]').first
    assert line.evaluate("line => getComputedStyle(line).stroke") == "rgb(98, 170, 242)"
    open_view(page, "Generalization")
    text = saved(page, "Download Searches: best fitness as SVG")
    svg, words = ElementTree.fromstring(text), "".join(ElementTree.fromstring(text).itertext())
    assert "stroke: #1470c4" in text and "var(" not in text and HOSTILE in words and "best fitness" in words
    assert not svg.findall(".//{*}script")
    assert set(re.findall(r'(?:url\(|href=")#(\w+)', text)) <= {each.get("id") for each in svg.iter()}
    header, *rows = csv.reader(io.StringIO(saved(page, "Download Searches: best fitness as CSV")))
    assert header == ["line", "label", "samples", "value"] and HOSTILE in rows[0][1]
    assert [row[2:] for row in rows] == [["0", "-42"], ["1", "-12.5"], ["1", "-12.5"]]


@both
def test_the_filter_applies_at_once_and_lives_in_the_address(visit, tmp_path, how):
    with story(db := tmp_path / "funsearch.db") as run:
        run.add(guess(33), -9.0, island=1)
        run.add(guess(32), -10.0)
        run.add("oops", Evaluation(Status.ERROR, error="NameError"))
    page = visit(db, how)
    ids, status = page.locator(".programs tbody tr:visible td:first-child"), page.get_by_label("Status")
    open_view(page, "Programs")
    page.locator("th:visible > *", has_text="Fitness").click()
    expect(ids).to_have_text(["#1", "#3", "#2", "#4"])
    status.select_option("ok")
    page.get_by_role("searchbox").fill("return 3")
    expect(ids).to_have_text(["#3", "#2"])
    page.reload()
    expect(ids).to_have_text(["#3", "#2"])
    open_view(page, "Programs")
    expect(ids).to_have_count(4)
    expect(status).to_have_value("")
    page.go_back()
    expect(ids).to_have_text(["#3", "#2"])
    expect(status).to_have_value("ok")


def test_a_followed_page_keeps_up_with_runs_and_says_when_it_cannot(viewers, open_page, tmp_path, faults):
    with story(db := tmp_path / "funsearch.db") as run:
        best, viewer = run.add(guess(30), -12.0), viewers.enter_context(api.ui(db=db))
        page = open_page(viewer.url, f"candidates/{best.id}")
        expect(page.locator(".lead")).to_contain_text("It is this run's best")
        run.add(guess(41), -1.0)
        expect(page.locator(".lead")).not_to_contain_text("best")
        page.goto(viewer.url)
        run.log.update(state="finished")
        expect(page.locator(".context .tag")).to_have_text("testing")
    expect(page.locator(".context .tag")).to_have_text("finished")
    with story(db):
        expect(page.get_by_role("link", name="Programs")).to_have_attribute("href", "/runs/2/programs")
    page.mouse.wheel(0, 600)
    viewer.close()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.close()
    faults[:] = [each for each in faults if "ERR_CONNECTION" not in each]


def test_the_front_is_drawn_against_the_chosen_quantity(visit, tmp_path):
    with story(db := tmp_path / "funsearch.db") as run:
        for value, score, speed in (("1", -9.0, 5.0), ("1 + 1", -3.0, 1.0), ("1 + 1 + 1", -4.0, 9.0)):
            run.add(guess(value), Evaluation(Status.OK, score, score, (score,), (score,), {"speed": speed}))
    page = visit(db, "server")
    open_view(page, "Pareto front")
    ids = page.locator(".front tbody td:first-child")
    expect(ids).to_have_text(["#3", "#2", "#1"])
    page.get_by_label("Against", exact=False).first.select_option("max:speed")
    expect(ids).to_have_text(["#3", "#4"])
