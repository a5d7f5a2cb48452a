"""The Import page."""

from tests import made_up
from tests.helpers import rows_of

PATH = "A folder, a label file, a video or a zip on this machine"


def test_a_folder_is_previewed_and_imported(empty, open_page, tmp_path):
    page = open_page(empty, "import")
    page.set(PATH, str(made_up.write_folder(tmp_path / "night", range(2))))
    page.set("Split", "test")
    page.press("Import")
    assert [row.split for row in rows_of(empty, "night")] == ["test"] * 2
    assert page.text("success")
