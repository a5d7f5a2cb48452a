"""What `track` reports and writes."""

import csv
import json

import av
import numpy as np
import pytest

from curator_app.workflows.evaluation.track_files import signals_over_time
from curator_app.workflows.evaluation.tracking import TrackRequest, track
from labeling.frames.traits import Reason
from landmarks.errors import CuratorError
from tests import made_up
from tests.pipeline import acting
from tests.pipeline.conftest import scene
from tests.video.footage import placed, write_clip
from tests.video.test_choosing import photos


def test_one_of_two_faces_fails_for_as_long_as_it_is_missing(empty, tmp_path):
    both, one = scene((1, 0), (2, 280)), scene((1, 0))
    result = track(
        empty, TrackRequest("student", str(write_clip(tmp_path / "a.mp4", [both] * 3 + [one] * 30 + [both] * 5)), [])
    )
    assert result["faces"] == 2 and len(result["failures"]) == 1
    assert (
        result["failed_frames"][0] == 3 and 30 <= len(result["failed_frames"]) <= 32
    )  # it is sought every third frame


def test_a_blink_shows_in_the_table_and_is_sent_although_no_frame_failed(empty, tmp_path):
    face = made_up.face(2)
    shares = [0, 0, 0, 0.5, 1, 0.6, 0, 0]
    clip = write_clip(tmp_path / "a.mp4", (placed(frame) for frame, _ in acting.acted(face.image, face.points, shares)))
    request = TrackRequest(
        "student", str(clip), [str(tmp_path / "a.csv"), str(tmp_path / "a.json")], failures_to="eyes"
    )
    result = track(empty, request)
    assert not result["failures"] and result["sent_for_labelling"] == len(photos(empty))
    assert (0.16, Reason.SHUT_EYES) in [(photo.video_time, photo.chosen_for) for photo in photos(empty)]
    assert track(empty, request)["sent_for_labelling"] == 0

    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    faces = json.loads((tmp_path / "a.json").read_text())
    assert [float(row["left_eye_openness"]) for row in rows] == [face["eye_openness"][0] for face in faces]
    assert [int(rows[0][f"hidden{index}"]) for index in range(68)] == faces[0]["hidden"]
    times, values = signals_over_time(tmp_path / "a.csv", most_rows=2)[1]["right_eye_openness"]
    assert len(times) == 2 and times[np.argmin(values)] == 0.16


def test_a_bad_dataset_name_is_refused_before_tracking(empty, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [scene((1, 0))])
    with pytest.raises(CuratorError):
        track(empty, TrackRequest("student", str(clip), [str(tmp_path / "a.csv")], failures_to=" "))
    assert not (tmp_path / "a.csv").exists()


def test_the_overlay_of_a_variable_rate_clip_is_as_long_as_the_clip(empty, data, tmp_path):
    clip = data / "odd-files/video-vfr-overlay/clip.mkv"
    track(empty, TrackRequest("student", str(clip), [], str(tmp_path / "a.webm")))
    with av.open(str(tmp_path / "a.webm")) as overlay:
        assert overlay.duration / av.time_base == pytest.approx(1.84)


def test_non_square_pixels_give_the_same_yaw(empty, data, tmp_path):
    def yaw(name):
        track(
            empty, TrackRequest("student", str(data / "odd-files/video-non-square" / name), [str(tmp_path / "a.json")])
        )
        return np.mean([face["pose"]["yaw"] for face in json.loads((tmp_path / "a.json").read_text())])

    assert [yaw("sar43.mp4"), yaw("sar2.mp4")] == pytest.approx([yaw("base.mp4")] * 2, abs=3)
