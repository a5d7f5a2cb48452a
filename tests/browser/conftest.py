import pytest
from playwright.sync_api import expect

from tests.helpers import chromium, running_app

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def app(workspace):
    with running_app(workspace.root) as url:
        yield url


@pytest.fixture
def new_page(browser):
    """Each page is another person's browser. None may meet a script error, or ask for anything beyond the app."""
    contexts, faults = [], []

    def make():
        contexts.append(browser.new_context(viewport={"width": 1400, "height": 900}))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1", "blob:", "data:")) or faults.append(request.url)
            ),
        )
        return page

    yield make
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()
