from functools import cache

import numpy as np
import pytest

from landmarks.geometry import bounding_box
from landmarks.mean_face import mean_face
from landmarks.pose import rotation_matrix
from landmarks.schemes import IBUG
from tests import made_up
from tests.students.helpers import drawn, made_up_faces, tiny
from training import load_student
from training.cascade.trainer import train_student
from training.faces import Faces

KINDS = ["lbf-native", "ert-native", "cnn-native", "ert-dlib", "lbf-dlib", "ert-opencv", "lbf-opencv"]


@pytest.fixture(scope="session")
def faces():
    return made_up_faces(range(100))


@pytest.fixture(scope="session")
def unseen():
    return made_up_faces(range(100, 124))


@pytest.fixture(scope="session")
def students(faces):
    @cache
    def trained(kind):
        method, target = kind.split("-")
        if method == "cnn":
            return load_student("student-cnn")
        sizes = {} if kind == "lbf-native" else {"views": 600, "samples": 6000}
        return train_student(faces, tiny(method, target=target, **sizes))

    return trained


@pytest.fixture(scope="session")
def native(students):
    return students("lbf-native")


@pytest.fixture(
    scope="session",
    params=KINDS,
)
def student(request, students):
    """Each kind in turn, for the checks that all must pass."""
    return students(request.param)


@pytest.fixture(scope="session", params=[kind for kind in KINDS if kind != "cnn-native"])
def cascade(request, students):
    return students(request.param)


@pytest.fixture(scope="session")
def heads():
    """Drawings of the mean face from one profile to the other, and their yaws."""
    rng = np.random.default_rng(0)
    yaws = rng.uniform(-85, 85, 700)
    shapes = [(mean_face() @ rotation_matrix(yaw, *rng.normal(0, 8, 2)).T)[:, :2] * [30, -30] + 64 for yaw in yaws]
    images = [drawn(shape) for shape in shapes]
    return Faces(images.__getitem__, np.array(shapes), bounding_box(np.array(shapes)), IBUG), yaws


@pytest.fixture(scope="session")
def branched(heads):
    return train_student(heads[0].take(range(600)), tiny("lbf", views=700, samples=6000, starts=3))


@pytest.fixture
def one_face():
    return made_up.face(100).image, made_up.detector_box(100), made_up.face(100).points
