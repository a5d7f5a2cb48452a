"""The Track page."""

import csv
import json

from tests.pipeline.conftest import scene, write_video


def test_a_typed_path_and_dataset_are_used_and_every_failed_frame_is_shown(empty, open_page, tmp_path):
    clip = write_video(tmp_path / "clip.avi", [scene((1, 0)) * (not 3 <= at < 5) for at in range(8)])
    page = open_page(empty, "track")
    page.set("track-source", "Path on this machine")
    page.type("The video's path", f'"{clip}"')
    page.type("Dataset for frames to label", "hard")
    page.type("Smoothing", "off")
    page.type("Smallest face, pixels", 60)
    page.type("Draw pose3d's score maps too (slow)", True)
    page.hold_jobs = True
    page.press("Track")
    (request,) = page.requests()
    assert (request.source, request.failures_to, request.smoothing, request.min_face) == (str(clip), "hard", 0, 60)
    page.finish_jobs()
    assert page.app.dataframe[0].value["count"].tolist() == [2]
    assert len(list(csv.DictReader(page.download("Points as CSV").decode().splitlines()))) == 6
    plots = [json.loads(chart.proto.spec)["encoding"]["color"]["scale"] for chart in page.app.get("vega_lite_chart")]
    assert [plot["domain"] for plot in plots] == [["yaw", "pitch", "roll"], ["left eye", "right eye", "mouth"]]


def test_a_missing_source_is_named(empty, open_page, tmp_path):
    page = open_page(empty, "track")
    assert {"student", "student-cnn"} <= set(page.widget("Model").options)
    page.hold_jobs = True
    page.press("Track")
    assert page.text("error") and not page.requests()
    page.hold_jobs = False
    page.set("track-source", "Path on this machine")
    page.type("The video's path", str(tmp_path / "absent.avi"))
    page.press("Track")
    assert "absent.avi" in page.text("error")
    page.set("track-source", "Camera")
    page.type("This machine's camera, by number", 99)
    page.press("Track")
    assert "camera 99" in page.text("error")
