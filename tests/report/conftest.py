import shutil

import pytest

from pytest_edueval.report.page import write_page

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        pytest.skip("these tests need chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE).new_page()


@pytest.fixture
def visit(tab, tmp_path):
    """Opens `page.html`, which it first writes if it is given runs.

    Any script error, refusal or further request fails the test, and so does a page that is wider
    than the window.
    """
    file, mishaps = tmp_path / "page.html", []
    listeners = {
        "pageerror": lambda error: mishaps.append(error),
        "console": lambda message: mishaps.append(message.text),
        "request": lambda request: request.url == file.as_uri() or mishaps.append(request.url),
    }

    def visit(*runs, baseline=None, width=1200):
        if runs:
            write_page(runs, file, baseline)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(file.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert mishaps == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
