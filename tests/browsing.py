"""What the browser tests share. Their fixtures are in tests/report/conftest.py."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

expect = pytest.importorskip("playwright.sync_api").expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKS = [
    pytest.mark.slow,
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH"),
]
VIEWS = ["Programs", "Family tree", "Pareto front", "Generalization", "Behaviour", "All runs"]


def open_view(page, name):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def pixels(canvas):
    data = base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))
