"""The app's pages under Streamlit's `AppTest`: real workspaces and workflows, with no server and no browser."""

import sys
from contextlib import suppress
from urllib.parse import parse_qs

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.runtime import context
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Widget
from streamlit.util import calc_hash

from curator_app import jobs
from curator_app.server import downloads
from curator_app.server.site import LOOPBACK, Site
from landmarks.errors import CuratorError


def _script(site):
    from curator_app.ui.main import main

    main(site)


class Page:
    """One person's tab. Each action draws the page again, and runs the jobs that it started to their end.

    `app` is the `AppTest`. With `hold_jobs` set, jobs stay queued until `finish_jobs`.
    """

    def __init__(self, workspace, address, queued):
        path, _, query = address.partition("?")
        self.workspace = workspace
        self.queued = queued
        self.hold_jobs = False
        site = Site(workspace, list(LOOPBACK), is_public=False)
        self.app = AppTest.from_function(_script, args=(site,), default_timeout=300)
        self.app.query_params.update(parse_qs(query))
        self.app._page_hash = calc_hash(path)  # `switch_page` takes only pages that are files
        self.app._bidi_component_manager = BidiComponentManager()  # else it searches every installed package
        self.run()

    def run(self):
        self.app.run()
        assert not self.app.exception, "\n".join([self.app.exception[0].message, *self.app.exception[0].stack_trace])
        if self.queued and not self.hold_jobs:
            self.finish_jobs()

    def finish_jobs(self):
        while self.queued:
            with suppress(CuratorError):  # the job's row has it, and the page shows it
                jobs.work(self.workspace, self.queued.pop(0))
        self.run()

    def requests(self):
        """Those of the jobs that `hold_jobs` has kept waiting, oldest first."""
        return [jobs.request_of(jobs.get(self.workspace, job_id)) for job_id in self.queued]

    def widget(self, name):
        """By its label or its key."""
        widgets = [node for node in self.app if isinstance(node, Widget)]
        found = [widget for widget in widgets if name in (getattr(widget, "label", None), widget.key)]
        assert found, f"no '{name}' among {[getattr(widget, 'label', widget.key) for widget in widgets]}"
        return found[0]

    def type(self, name, value):
        """Set a widget without drawing the page, as for text that is typed with no Enter, or a form's field."""
        self.widget(name).set_value(value)

    def set(self, name, value):
        self.type(name, value)
        self.run()

    def press(self, name):
        button = self.widget(name)
        assert not button.disabled, f"'{name}' is disabled"
        button.click()
        self.run()

    def text(self, *kinds):
        """What the page says in these kinds of element (`error`, `success`…) or in all, without Markdown's escapes."""
        kinds = kinds or ("title", "subheader", "markdown", "caption", "info", "success", "warning", "error")
        said = "\n".join(node.value for node in self.app.main if node.type in kinds)
        return said.replace("\\", "").replace("\u2060", "")

    def download(self, label):
        """The content behind a download link."""
        url = next(link.proto.url for link in self.app.link_button if link.proto.label == label)
        content = downloads._offers[url.rpartition("/")[2]].content
        return content() if callable(content) else content.read_bytes()


@pytest.fixture
def open_page(monkeypatch):
    """`open_page(workspace, "train?preset=fast")` gives that `Page`. Jobs run in this process, with its presets."""
    queued = []
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest leaves its own, which breaks forks
    monkeypatch.setattr(jobs, "start_worker", lambda _, job_id: queued.append(job_id))
    monkeypatch.setattr(context, "_get_client_context", lambda: None)  # no cookies
    return lambda workspace, address="overview": Page(workspace, address, queued)
