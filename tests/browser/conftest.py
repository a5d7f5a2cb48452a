from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.browser.actions import settle
from tests.browser.runs import watch
from tests.browser.warm import warm_app
from tests.helpers import chromium
from tests.models.conftest import few_faces, quick, small  # noqa: F401
from tests.pipeline.conftest import exported  # noqa: F401
from tests.schemes.conftest import photos  # noqa: F401

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def new_page(browser):
    """Each page is another person's browser. None may meet a script error, or ask for anything beyond the app."""
    contexts, faults = [], []

    def make():
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce"))
        contexts[-1].on("page", watch)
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


@pytest.fixture
def visit(page):
    """`visit(workspace, "train?preset=fast")` opens that page, and serves the workspace until the test ends."""
    urls = {}
    with ExitStack() as servers:

        def open_page(workspace, address=""):
            if workspace.root not in urls:
                urls[workspace.root] = servers.enter_context(warm_app(workspace.root))
            page.goto(f"{urls[workspace.root]}/{address}")
            page.get_by_test_id("stSidebarNav").wait_for()
            settle(page)

        yield open_page
