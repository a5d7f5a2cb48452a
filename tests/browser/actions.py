"""What a person does on a page."""

from contextlib import contextmanager

from filelock import FileLock
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from curator_app import jobs
from tests.browser.runs import is_answered
from tests.helpers import until


def settle(page):
    """Until the page has been drawn again."""
    page.wait_for_timeout(100)  # for it to ask
    until(lambda: is_answered(page) or page.wait_for_timeout(1))  # its messages arrive only during Playwright's calls
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stException")).to_have_count(0, timeout=1)


def go(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Landmark Curator" if title == "Overview" else title)
    settle(page)


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
    settle(page)


def alert(page, kind):
    """The boxes of one kind: Info, Success, Warning or Error."""
    return page.get_by_test_id(f"stAlertContent{kind}")


def table(page):
    """What a screen reader gets of the first table, which is drawn on a canvas."""
    return page.get_by_test_id("stDataFrame").first.locator("table")


def field(page, label):
    return page.get_by_label(label, exact=True)


def fill(page, label, text):
    field(page, label).fill(str(text))
    page.keyboard.press("Enter")
    settle(page)


def pick(page, label, option):
    box = page.get_by_role("combobox", name=label).first
    box.scroll_into_view_if_needed()
    page.wait_for_timeout(150)  # a scroll that ends after the click would close the list
    choice = page.get_by_role("option", name=option, exact=True)

    def is_picked():
        """A panel that is still opening also moves the box, and so closes its list."""
        if box.get_attribute("aria-expanded") != "true":
            box.click()
        try:
            choice.click(timeout=5000)
        except PlaywrightTimeoutError:
            return False
        return True

    until(is_picked)
    page.mouse.click(700, 10)  # closes a list that allows several choices
    settle(page)


def slide(page, label, key):
    page.get_by_role("slider", name=label).press(key)
    page.wait_for_timeout(300)  # a slider reports only once it has rested
    settle(page)


def tick(page, label):
    """A checkbox, a switch or a closed panel."""
    page.get_by_text(label, exact=True).click()
    settle(page)


def view(page, title):
    page.get_by_role("radio", name=title, exact=True).click()
    settle(page)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()
    settle(page)


def download(page, name):
    """The bytes behind a link. A click would fetch them in a new tab, whose download a test can miss."""
    answer = page.request.get(page.get_by_role("link", name=name).evaluate("link => link.href"))
    assert answer.ok and answer.headers["content-disposition"].startswith("attachment")
    return answer.body()


@contextmanager
def jobs_held(workspace):
    """As if a training were running. Yields a function that waits for so many queued jobs, and gives their requests."""

    def requests(count):
        until(lambda: len(jobs.active(workspace)) >= count)
        return [jobs.request_of(job) for job in sorted(jobs.active(workspace), key=lambda job: job.id)]

    with FileLock(workspace.folder("jobs") / "turn.lock"):
        yield requests


# It polls inside the page, since a round trip for each look would cost more than the save.
_UNTIL_SAVED = """async ({ editor }) => {
  for (const end = performance.now() + 90000; performance.now() < end; ) {
    const isShown = editor.ready || (editor.lineup.exhausted && !editor.lineup.current);
    if (isShown && editor.$("saved").textContent === "Saved") return true;
    await new Promise((resume) => setTimeout(resume, 5));
  }
}"""


class Editor:
    def __init__(self, page, address=None):
        self.page, self.canvas = page, page.locator("canvas#canvas[data-face]")
        if address:
            page.goto(address)
        self.wait()

    def ask(self, expression):
        return self.canvas.evaluate(f"({{editor}}) => {expression}")

    def wait(self):
        """Until the face has been painted, and everything has been saved."""
        assert self.canvas.evaluate(_UNTIL_SAVED), "gave up waiting for the editor"

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def spot(self, point):
        """Where a point of the picture is in the window."""
        corner, (x, y) = (
            self.canvas.bounding_box(),
            self.ask(f"editor.view.toScreen({[float(value) for value in point]})"),
        )
        return corner["x"] + x, corner["y"] + y

    def drag(self, start, end, release=True, button="left"):
        start, end = self.spot(start), self.spot(end)
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=3)
        if release:
            self.page.mouse.up(button=button)
            self.wait()
