"""Every control of the Label page."""

import numpy as np

from curator_app.workflows.labels.labelling import LabelRequest, photo_thumbnail
from landmarks.images import decode_picture, encode_image
from tests import made_up
from tests.helpers import rows_of
from tests.models.helpers import add


def test_photos_are_labelled_and_those_with_no_face_are_shown(empty, open_page, tmp_path):
    folder = made_up.write_folder(tmp_path / "photos", range(2), labelled=False)
    for number in range(17):
        dark = np.tile(np.linspace(0, 12 + number, 40).astype(np.uint8), (40, 1))
        (folder / f"{number}.png").write_bytes(encode_image(dark, ".png"))
    add(empty, folder, "photos")
    page = open_page(empty, "label")
    assert "19 photos" in page.text()
    page.press("Label")
    assert [row.made_by for row in rows_of(empty)] == ["teacher"] * 2
    assert "2 faces" in page.text("success") and "17" in page.text("success")
    assert page.widget("Label").disabled

    def photos_linked():
        return sum("photo=" in link.proto.query_string for link in page.app.get("page_link"))

    assert photos_linked() == 16
    page.press("Show more")
    assert photos_linked() == 17
    assert decode_picture(photo_thumbnail(empty, 1)).pixels.mean() > 50


def test_each_setting_reaches_the_labelling(workspace, open_page):
    page = open_page(workspace, "label")
    page.hold_jobs = True
    for box in page.app.checkbox:
        box.check()
    page.set("Datasets", ["dark"])
    page.type("Teacher", "teacher")
    page.type("Detector", "detector")
    page.type("Smallest face, in pixels", 30)
    page.press("Label")
    page.type("Or a detector's file", "'yunet.onnx'")
    page.press("Label")
    assert page.requests() == [
        LabelRequest(["dark"], "teacher", detector, 30, True, True, True) for detector in ("detector", "yunet.onnx")
    ]
