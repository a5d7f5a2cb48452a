"""What only a browser shows of the Import page. `tests/pages` has its other controls."""

from playwright.sync_api import expect

from curator_app import jobs
from tests import made_up
from tests.browser.actions import button, field, fill, tick
from tests.helpers import rows_of


def test_text_typed_without_enter_is_used_by_the_click(empty, visit, page, tmp_path):
    visit(empty, "import")
    fill(page, "A folder, a label file, a video or a zip on this machine", made_up.write_folder(tmp_path / "in", [0]))
    tick(page, "Format, boxes and linking")
    field(page, "Dataset name").fill("night")
    field(page, "Predicted by").press_sequentially("old")
    button(page, "Import").dblclick()
    expect(page.get_by_role("link", name="See its 1 face")).to_be_visible()
    assert [(row.source, row.made_by) for row in rows_of(empty, "night")] == [("teacher", "old")]
    assert len(jobs.recent(empty, "import")) == 1
