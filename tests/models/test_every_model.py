"""One suite of checks over every kind of model that places points."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from curator_app.workflows.models.kinds import KINDS, LIBRARIES
from curator_app.workflows.models.registry import SHIPPED
from curator_app.workflows.models.resolved import ResolvedModel
from landmarks.errors import CuratorError
from landmarks.images import to_grey
from landmarks.schemes import IBUG
from tests import made_up
from tests.helpers import TINY
from training.cascade.settings import preset
from training.export import export_student
from training.metrics import known_mean, normalising_distance, point_errors
from training.predictor import Prediction

# The file's name, and how to train it if it is not shipped.
MODELS = {
    "student": None,
    "student-cnn": None,
    "teacher": None,
    "pose3d": None,
    "ert.lcm": ("ert", "native"),
    "for-dlib.lcm": ("ert", "dlib"),
    "dlib.dat": ("ert", "dlib"),
    "for-opencv.lcm": ("lbf", "opencv"),
    "opencv.yaml": ("lbf", "opencv"),
}
FACE = made_up.face(300)
BOX = made_up.detector_box(300)


@pytest.fixture(scope="module")
def files(built_once, request):
    def build(root):
        from training.cascade.trainer import train_student

        for method, target in dict.fromkeys(filter(None, MODELS.values())):
            settings = preset(method, "fast", **TINY | {"target": target, "stages": 4, "views": 600, "samples": 3600})
            student = train_student(request.getfixturevalue("train_faces"), settings)
            for name in (name for name, recipe in MODELS.items() if recipe == (method, target)):
                export_student(student, "native" if name.endswith(".lcm") else target, root / name)

    root = built_once("every model", build)
    return {name: root / name if recipe else SHIPPED[name] for name, recipe in MODELS.items()}


@pytest.fixture(params=MODELS)
def resolved(request, files):
    if request.param.endswith(".dat"):
        pytest.importorskip("dlib")
    return ResolvedModel.of_file(files[request.param])


@pytest.fixture
def model(resolved):
    return resolved.load()


def points(model, image=FACE.image, box=BOX):
    return model.predictions([image], [box])[0].points


def nme(found, reference):
    eyes = normalising_distance(FACE.points, BOX, IBUG)
    return known_mean(point_errors(found, reference, eyes))


def test_the_suite_has_every_kind_and_every_library(files):
    kinds = {ResolvedModel.of_file(file).kind for file in files.values()}
    assert kinds == {name for name, kind in KINDS.items() if kind.load}
    assert all(any(file.suffix in library.suffixes for file in files.values()) for library in LIBRARIES)


def test_it_gives_one_type_of_prediction_near_the_truth(model):
    other = made_up.face(301)
    first, second = model.predictions([FACE.image, other.image], [BOX, made_up.detector_box(301)])
    assert isinstance(first, Prediction)
    assert (first.points.shape, first.points.dtype) == ((len(model.scheme), 2), np.float32)
    assert first.confidence is None or 0 <= first.confidence <= 1
    assert first.hidden is None or (first.hidden.shape, first.hidden.dtype) == ((len(model.scheme),), bool)
    assert first.uncertainty is None or (first.uncertainty > 0).all()
    assert nme(first.points, IBUG.convert(FACE.points, model.scheme)) < 10
    assert nme(second.points, IBUG.convert(other.points, model.scheme)) < 10
    assert np.allclose(np.asarray(model.predict(FACE.image, tuple(BOX))), first.points, atol=0.01)
    assert model.predictions([], []) == []


def test_its_points_follow_the_face_in_a_grey_a_shifted_and_a_larger_picture(model):
    shift = np.array([50, 30])
    padded = cv2.copyMakeBorder(FACE.image, shift[1], 0, shift[0], 0, cv2.BORDER_REPLICATE)
    larger = cv2.resize(FACE.image, None, fx=2, fy=2)
    found = [
        points(model, to_grey(FACE.image)),
        points(model, padded, BOX + np.tile(shift, 2)) - shift,
        (points(model, larger, 2 * BOX + 0.5) - 0.5) / 2,
    ]
    # Two pixels at this size. dlib rounds to whole ones, and pose3d's camera moves with the picture's frame.
    assert np.linalg.norm(found - points(model), axis=-1).mean(1).max() < 2


def test_it_keeps_no_state_between_calls_or_threads(model):
    view = np.ascontiguousarray(FACE.image[:, ::-1])[:, ::-1]  # not contiguous
    first = points(model, view)
    assert np.isfinite(points(model, np.zeros((40, 40), np.uint8), (-10, -10, 45, 45))).all()
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(found, first) for found in pool.map(lambda _: points(model), range(2)))


@pytest.mark.parametrize(
    ("image", "box"),
    [
        (FACE.image, (50, 50, 50, 50)),
        (FACE.image, (900, 900, 999, 999)),
        (FACE.image, (0, 0, np.nan, 9)),
        (FACE.image, (1, 2, 3)),
        (FACE.image / 255, BOX),
        (None, BOX),
    ],
    ids=["empty box", "box outside", "NaN", "three numbers", "floats", "no image"],
)
def test_bad_input_is_refused_in_words(model, image, box):
    with pytest.raises(CuratorError):
        model.predict(image, box)


def test_a_copy_is_the_same_model_and_a_cut_one_is_refused(resolved, tmp_path):
    copy = shutil.copyfile(resolved.path, tmp_path / f"copy{resolved.path.suffix}")
    assert pickle.loads(pickle.dumps(ResolvedModel.of_file(copy))).digest == resolved.digest
    copy.write_bytes(copy.read_bytes()[: copy.stat().st_size // 2])
    with pytest.raises(CuratorError, match="copy"):
        ResolvedModel.of_file(copy).load()
