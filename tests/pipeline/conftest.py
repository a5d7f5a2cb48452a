import cv2
import numpy as np
import pytest

from curator_app.workflows.shipping.shipping import ShipRequest, export_model
from db.workspace import Workspace
from labeling import load_pipeline
from tests import made_up
from tests.helpers import TINY
from training.cascade.settings import preset
from training.cascade.trainer import train_student

STUDENTS = ("student", "student-cnn")


def scene(*placed, size=(480, 240)):
    """Made-up faces, each a (number, x) pair, on a grey ground."""
    frame = np.full((size[1], size[0], 3), 90, np.uint8)
    for number, x in placed:
        shift = np.array([[1, 0, x], [0, 1, 0]], float)
        cv2.warpAffine(made_up.face(number).image, shift, size, frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


def miss(points, truth):
    """The mean distance between two shapes, in % of the second one's size."""
    return 100 * np.linalg.norm(np.subtract(points, truth), axis=-1).mean() / np.ptp(truth, axis=0).max()


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def moving_face():
    return np.array([scene((1, 3 * at), size=(224, 192)) for at in range(6)])


def assert_agree(found, student, frames):
    """`found` has another runtime's face, as a dictionary, for each frame as a photo and then for each as video.

    A last digit now and then sends a cascade's tree down another path, and tracking carries that on. So most photos
    must agree exactly, and all else to within the student's own noise.
    """
    ours = load_pipeline(student)
    expected = [*map(ours.detect, frames), *map(ours.track, frames)]
    gaps = []
    for theirs, (face,) in zip(found, expected, strict=True):
        assert (theirs.get("id"), theirs["hidden"]) == (face.id, face.hidden.tolist())
        openness = np.subtract(
            [*theirs["eye_openness"], theirs["mouth_openness"]], [*face.eye_openness, face.mouth_openness]
        )
        pose = np.subtract(theirs["pose"], face.pose)
        gaps.append([miss(theirs["points"], face.points), np.abs(pose).max(), np.abs(openness).max()])
    assert (np.median(gaps[: len(frames)], 0) < [0.01, 0.05, 0.005]).all()
    assert (np.max(gaps, 0) < ([0.1, 0.5, 0.02] if student == "student-cnn" else [2.5, 4, 0.2])).all()


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """A folder with each shipped student's ONNX folder, under its name."""
    workspace = Workspace(tmp_path_factory.mktemp("exporting") / "workspace")
    folder = tmp_path_factory.mktemp("exported")
    for name in STUDENTS:
        export_model(workspace, ShipRequest(name, "onnx", str(folder / name)))
    return folder


@pytest.fixture(scope="session")
def small_students(train_faces, built_once):
    """Files of tiny students: for dlib, for OpenCV, and native ones of the eyes alone and of the lips alone."""
    kinds = {
        "dlib": ("ert", "dlib", None),
        "opencv": ("lbf", "opencv", None),
        "eyes": ("lbf", "native", list(range(36, 48))),
        "lips": ("ert", "native", list(range(48, 68))),
    }

    def build(folder):
        for name, (method, target, points) in kinds.items():
            train_student(train_faces, preset(method, "fast", target=target, **TINY), points).save(
                folder / f"{name}.lcm"
            )

    folder = built_once("small-students", build)
    return {name: folder / f"{name}.lcm" for name in kinds}
