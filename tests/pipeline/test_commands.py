"""Predicting and tracking with every kind of model, as the commands do."""

import csv
import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from curator_app.workflows.evaluation.predicting import predict
from curator_app.workflows.evaluation.tracking import TrackRequest, track
from curator_app.workflows.shipping.shipping import ShipRequest, export_model
from db.tables.faces import Photo
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.images import encode_image
from landmarks.schemes import IBUG
from tests import made_up
from tests.helpers import command, in_process
from tests.pipeline.conftest import miss, scene, write_video
from training.pose3d.model import SEVEN

FACE = made_up.face(1)


@pytest.fixture
def clip(tmp_path):
    """Thirty frames, of which four in the middle are black."""
    return write_video(tmp_path / "clip.avi", [scene((1, 2 * at)) * (not 10 <= at < 14) for at in range(30)])


@pytest.mark.parametrize("model", ["student", "teacher", "pose3d", "dlib", "opencv", "dlib's own file", "eyes"])
def test_every_kind_of_model_predicts_and_tracks(empty, tmp_path, small_students, model):
    name = str(small_students.get(model.removesuffix("'s own file"), model))
    if model == "dlib's own file":
        name = export_model(empty, ShipRequest(name, "dlib", str(tmp_path / "model.dat")))["files"][0]
    truth = {"pose3d": IBUG.convert(FACE.points, SEVEN), "eyes": FACE.points[36:48]}.get(model, FACE.points)
    made_up.write_face(photo := tmp_path / "face.png", 1, labelled=False)
    ((_, (found,)),) = predict(empty, name, [str(photo)])
    assert miss(found["points"], truth) < 8
    assert (found["pose"]["yaw"] is None) == (model == "eyes")
    assert (found["eye_openness"] is None) == (model == "pose3d")

    video = write_video(tmp_path / "clip.avi", [scene((1, 0)), scene((1, 4)), scene((1, 8)), scene()])
    result = track(empty, TrackRequest(name, str(video), [str(out := tmp_path / "out.json")]))
    assert (result["faces"], result["failed_frames"]) == (1, [3])
    assert miss(json.loads(out.read_text())[-1]["points"], truth + np.array([8, 0])) < 8


def test_predict_names_the_photos_with_no_face(tmp_path):
    made_up.write_face(photo := tmp_path / "face.png", 1, labelled=False)
    (blank := tmp_path / "blank.png").write_bytes(encode_image(np.full((99, 99), 90, np.uint8), ".png"))
    arguments = command(tmp_path / "new", "predict", "student", photo, blank, "--min-face", 40, "--json")
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    (face,) = json.loads(done.stdout)
    assert set(face) == {
        "image",
        "box",
        "points",
        "pose",
        "position",
        "confidence",
        "eye_openness",
        "mouth_openness",
        "hidden",
    }
    assert done.stderr == f"no face found in {blank}\n"


def test_predict_from_given_boxes_detects_nothing(empty, tmp_path):
    (photo := tmp_path / "two.png").write_bytes(encode_image(scene((1, 0), (2, 280)), ".png"))
    (boxes := tmp_path / "boxes.csv").write_text(
        "file,x0,y0,x1,y1\ntwo.png," + ",".join(map(str, made_up.detector_box(1)))
    )
    ((_, (found,)),) = predict(empty, "student", [str(photo)], str(boxes))
    assert miss(found["points"], FACE.points) < 4


@pytest.mark.parametrize("model", ["student", "pose3d"])
def test_poses_follow_real_heads(empty, data, model):
    photos = [str(next((data / "pitch/pool/person01").glob(f"*{angles}.jpg"))) for angles in ("+60+30", "-60-30")]
    up_left, down_right = (faces[0]["pose"] for _, faces in predict(empty, model, photos))
    assert all(up_left[angle] > down_right[angle] + 15 for angle in ("yaw", "pitch"))


def test_tracking_writes_its_files_and_sends_failed_frames_to_be_labelled(tmp_path, clip):
    table, overlay = tmp_path / "points.csv", tmp_path / "shown.webm"
    options = ["--out", table, "--overlay", overlay, "--failures-to", "lost", "--smoothing", "off"]
    result = in_process(tmp_path / "new", "track", "student", clip, *options)
    assert (result["video"], result["model"], result["files"]) == ("clip.avi", "student", [str(table), str(overlay)])
    assert (result["faces"], result["failed_frames"]) == (1, [10, 11, 12, 13])
    with Workspace(tmp_path / "new").read() as session:
        sent = [round(25 * time) for time in session.scalars(select(Photo.video_time))]
    assert 2 <= len(sent) == result["sent_for_labelling"] <= 5  # the other frames are near-duplicates
    assert [frame for frame in sent if frame in result["failed_frames"]] == [10]
    assert result["failures"] == [{"first": 10, "last": 13, "time": 0.4, "cause": "no face was found"}]
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert list(rows[0])[:10] == ["frame", "id", "yaw", "pitch", "roll", "box_x0", "box_y0", "box_x1", "box_y1", "x0"]
    assert [float(row["time"]) for row in rows] == [face["frame"] / 25 for face in result["tracks"]]
    assert len(rows) == 26
    assert cv2.VideoCapture(str(overlay)).get(cv2.CAP_PROP_FRAME_COUNT) == 30


def test_a_damaged_video_is_tracked_to_its_end_and_says_so(empty, tmp_path):
    video = write_video(tmp_path / "clip.avi", [scene((1, at)) for at in range(20)])
    content = bytearray(video.read_bytes())
    start = [at for at in range(len(content)) if content[at : at + 3] == b"\xff\xd8\xff"][8]
    end = content.index(b"\xff\xd9", start)
    content[start:end] = bytes(end - start)
    video.write_bytes(content)
    result = track(empty, TrackRequest("student", str(video), []))
    assert result["frames"] == 19
    assert "damaged" in result["damage"]
    assert [(run["first"], run["last"], run["cause"]) for run in result["failures"]] == [(8, 8, "the video is damaged")]


def test_a_camera_is_tracked_until_ctrl_c(empty, tmp_path, monkeypatch):
    class Camera:
        """What OpenCV gives for a webcam: no length, no clock and no end."""

        def __init__(self, number):
            assert number == 2
            self.taken = 0

        def isOpened(self):
            return True

        def read(self):
            self.taken += 1
            if self.taken > 12:
                raise KeyboardInterrupt
            return True, cv2.cvtColor(scene((1, 3 * self.taken)), cv2.COLOR_RGB2BGR)

        def release(self):
            released.append(self)

    released = []
    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    result = track(empty, TrackRequest("student", "2", [str(out := tmp_path / "out.json")]))
    faces = json.loads(out.read_text())
    assert (result["video"], result["frames"], result["failures"], len(released)) == ("camera 2", 12, [], 1)
    assert (np.diff([face["time"] for face in faces]) > 0).all()
    assert miss(faces[-1]["points"], FACE.points + np.array([36, 0])) < 4


def test_a_run_that_stops_leaves_the_old_files(empty, tmp_path, clip):
    def cancel(done, message):
        if done > 0.5:
            raise KeyboardInterrupt

    for name in ("old.csv", "old.webm"):
        (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        track(
            empty, TrackRequest("student", str(clip), [str(tmp_path / "old.csv")], str(tmp_path / "old.webm")), cancel
        )
    assert [path.read_text() for path in tmp_path.glob("*old.*")] == ["old", "old"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"outs": ["points.txt"]}, r"\.csv or a \.json"),
        ({"outs": ["clip.webm/points.csv"]}, "is a file, not a folder"),
        ({"overlay": "clip.webm"}, "the video that is being tracked"),
        ({"name": "detector"}, "places no points"),
        ({"detector": "student"}, "not a face detector"),
    ],
)
def test_a_wrong_request_is_refused_before_any_frame(empty, tmp_path, clip, monkeypatch, changes, words):
    monkeypatch.chdir(tmp_path)
    clip.rename("clip.webm")
    with pytest.raises(CuratorError, match=words):
        track(empty, TrackRequest(**{"name": "student", "source": "clip.webm", "outs": []} | changes))
    assert sorted(path.name for path in Path().iterdir()) == ["clip.webm", "empty"]
