import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A browser page. The test fails if it asks for anything but its own file, or logs an error."""
    opened = browser.new_page(viewport={"width": 1100, "height": 900})
    faults = []
    opened.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    opened.on("console", lambda message: message.type == "error" and faults.append(message.text))
    opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield opened
    opened.close()
    assert faults == []
