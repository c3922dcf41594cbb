import contextlib

import pytest

from funsearch import api

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """It keeps an event loop running, so it must close before another module's tests start theirs."""
    from browsing import CHROMIUM, expect
    from playwright.sync_api import sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=CHROMIUM, args=[*QUIET, "--disable-sync", "--no-first-run"]
        )


@pytest.fixture
def faults():
    """A console error or a request to anywhere else fails the test, unless it takes them out of this list."""
    yield (found := [])
    assert not found


@pytest.fixture
def open_page(browser, faults):
    """Goes to a report's or a viewer's address, and returns the browser's page."""
    page, homes = browser.new_page(reduced_motion="reduce"), ["data:", "blob:"]
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda each: each.url.startswith(tuple(homes)) or faults.append(each.url))

    def open_page(home, path=""):
        homes.append(home)
        page.goto(home + path)
        return page

    yield open_page
    page.close()


@pytest.fixture
def viewers():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def visit(viewers, open_page):
    """Opens a database as a `file` or as a `server`. The page closes before the server does."""

    def visit(db, how, **options):
        if how == "server":
            return open_page(viewers.enter_context(api.ui(db=db, **options)).url)
        api.report(db.parent / "run.html", db=db, **options)
        return open_page((db.parent / "run.html").as_uri())

    return visit
