import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from labeling.pipeline.face_landmarks import Face
from labeling.pipeline.plugging import StudentLandmarker
from landmarks.errors import CuratorError
from landmarks.images import to_grey
from landmarks.schemes import Scheme
from tests.students.helpers import error, rolled, tiny
from training.cascade.model import CascadeStudent
from training.cascade.trainer import train_student
from training.export import export_student
from training.faces import Faces
from training.gtx.settings import Gtx
from training.library_models import DlibModel, OpenCvModel

GREY, RGB, BGR, RGBA, BGRA = range(5)


def test_the_export_agrees_in_the_stock_library(cascade, unseen, tmp_path):
    student = cascade
    target = student.settings.target
    if target == "native":
        with pytest.raises(CuratorError, match="target dlib"):
            export_student(student, "dlib", tmp_path / "model.dat")
        return
    (path,) = export_student(student, target, tmp_path / ("model.dat" if target == "dlib" else "model.yaml.gz"))
    stock = DlibModel(path) if target == "dlib" else OpenCvModel(path)
    for index, box in enumerate(unseen.boxes):
        gap = np.abs(stock.predict(unseen.image(index), box) - student.predict(unseen.image(index), box)).max()
        assert gap <= (0.51 if target == "dlib" else 0.01)  # dlib rounds its points


class Image(ctypes.Structure):
    _fields_ = [("pixels", ctypes.c_void_p), *((name, ctypes.c_int) for name in ("width", "height", "stride", "kind"))]


class Compiled:
    """A student's C export, compiled with every warning as an error. Its calls give None when they refuse."""

    def __init__(self, student, folder):
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        source, _, self.weights = export_student(student, "c", folder / "my model.c")
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        subprocess.run(["cc", *strict, "-shared", "-fPIC", "-o", "model.so", source.name], cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "model.so"))
        self.count = len(student.scheme)
        assert source.stat().st_size < 50_000
        assert self.follow(np.zeros((99, 99), np.uint8), GREY, student.mean * 90) is None  # before its weights
        assert self.library.my_model_load_file(bytes(self.weights)) == 0

    def signals(self, points, image):
        """Yaw, pitch, roll and the three opennesses, and the hidden points."""
        face = np.zeros(1, np.dtype([("numbers", np.float32, 6), ("hidden", bool, self.count)], align=True))
        assert not self.library.my_model_signals(np.float32(points).ctypes, image.shape[1], len(image), face.ctypes)
        return face[0]

    def _call(self, function, pixels, kind, *arguments):
        image = Image(pixels.ctypes.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind)
        points, confidence = np.empty((self.count, 2), np.float32), ctypes.c_float()
        failed = function(ctypes.byref(image), *arguments, points.ctypes, ctypes.byref(confidence))
        return None if failed else (points, confidence.value)

    def fit(self, pixels, kind, box, roll=0):
        return self._call(self.library.my_model_fit, pixels, kind, np.float32(box).ctypes, ctypes.c_float(roll))

    def follow(self, pixels, kind, last):
        return self._call(self.library.my_model_follow, pixels, kind, np.float32(last).ctypes)

    def predict(self, pixels, box):
        height, width, channels = np.atleast_3d(pixels).shape
        points = np.empty((self.count, 2), np.float32)
        sizes = (width, height, channels, pixels.strides[0])
        assert not self.library.my_model_predict(pixels.ctypes, *sizes, np.float32(box).ctypes, points.ctypes)
        return points


def assert_same(in_c, in_python):
    assert np.allclose(in_c[0], in_python.points, atol=0.01)
    assert in_c[1] == pytest.approx(-1 if in_python.confidence is None else in_python.confidence, abs=1e-4)


@pytest.fixture(scope="module")
def compiled(branched, tmp_path_factory):
    return Compiled(branched, tmp_path_factory.mktemp("c"))


def test_c_gives_the_graphs_signals(compiled, branched, heads):
    landmarker = StudentLandmarker(branched)
    faces, yaws = heads
    for index, roll in zip(np.argsort(yaws)[::70], [0, 90, -170, 37.5, 400] * 2, strict=True):
        image, box, points = rolled(faces.image(index), faces.boxes[index], faces.points[index], roll)
        face = landmarker.with_signals(Face(np.float32(points), box, roll, 1), image)
        numbers, hidden = compiled.signals(points, image)
        assert numbers[:3] == pytest.approx(face.pose, abs=0.1)
        assert numbers[3:] == pytest.approx([*face.eye_openness, face.mouth_openness], abs=1e-3, nan_ok=True)
        assert (hidden == face.hidden).all()


def test_c_takes_its_weights_from_memory_and_refuses_wrong_ones(compiled, branched, heads, tmp_path):
    def load(weights):
        return compiled.library.my_model_load(weights.ctypes, ctypes.c_size_t(weights.size))

    weights = np.fromfile(compiled.weights, np.uint8)
    for place in (0, 5, len(weights) // 2, -1):
        damaged = weights.copy()
        damaged[place] ^= 1
        assert load(damaged) == -1
    assert load(weights[:-4]) == load(np.r_[weights[:1], weights][1:]) == -1  # too short, and out of line
    assert compiled.library.my_model_load_file(bytes(tmp_path / "absent")) == -1
    assert load(weights) == 0
    image, box = heads[0].image(0), np.float32(heads[0].boxes[0])
    assert_same(compiled.fit(image, GREY, box), branched.fit(image, box))
    assert compiled.library.my_model_load_file(bytes(compiled.weights)) == 0  # `weights` is about to be freed


def test_c_takes_every_route_roll_and_last_frame_as_python_does(compiled, branched, heads):
    faces, yaws = heads
    for index, roll in zip(np.argsort(yaws)[::70], [0, 90, -180, 37.5, 400] * 2, strict=True):
        image, box, truth = rolled(faces.image(index), faces.boxes[index], faces.points[index], roll)
        box, truth = np.float32(box), np.float32(truth)
        assert_same(compiled.fit(image, GREY, box, roll), branched.fit(image, box, roll))
        assert_same(compiled.follow(image, GREY, truth), branched.follow(image, truth))
    assert compiled.fit(image, GREY, (500, 500, 600, 600)) is None
    assert compiled.fit(image, GREY, box, float("nan")) is None
    assert compiled.fit(image, RGB, box) is None  # its rows are too short for that
    assert compiled.fit(image, 5, box) is None
    assert compiled.follow(image, GREY, truth * np.nan) is None


def test_c_reads_each_pixel_format_for_a_student_without_a_confidence(faces, one_face, tmp_path):
    trained = train_student(faces, tiny(weights="float32", gtx=Gtx.base(), stages=2, views=300, samples=2000))
    arrays = {name: array for name, array in trained.arrays.items() if name not in ("confidence", "outline")}
    student = CascadeStudent(trained.settings, trained.scheme, arrays, {"mean_face": False})
    compiled = Compiled(student, tmp_path)
    image, box, truth = one_face
    box = np.float32(box)
    bgr, alpha = image[..., ::-1].copy(), 255 - image[..., :1]
    for kind, pixels in {RGB: image, BGR: bgr, RGBA: np.dstack([image, alpha]), BGRA: np.dstack([bgr, alpha])}.items():
        assert_same(compiled.fit(pixels, kind, box), student.fit(image, box))
        assert_same(compiled.follow(pixels, kind, truth), student.follow(image, np.float32(truth)))
    assert np.isnan(compiled.signals(truth, image)["numbers"]).tolist() == [True] * 3 + [False] * 3
    for pixels in (image, to_grey(image), image[:, :150]):
        assert np.allclose(compiled.predict(pixels, box), student.predict(pixels, box), atol=0.01)


def test_512_points_train_and_run_in_c(faces, unseen, tmp_path):
    def dense(some, count=512):
        places = np.linspace(0, 67, count)
        blend = np.maximum(1 - np.abs(places[:, None] - np.arange(68)), 0)
        return Faces(some.image, blend @ some.points, some.boxes, Scheme.numbered("mesh", count))

    student = train_student(dense(faces), tiny("lbf", stages=3, views=300, samples=2000))
    assert error(student, dense(unseen)) < 0.75 * error(student, dense(unseen), stages=0)
    image, box = unseen.image(0), unseen.boxes[0]
    assert_same(Compiled(student, tmp_path).fit(image, RGB, box), student.fit(image, box))
    with pytest.raises(CuratorError, match="2 to 512 points"):
        train_student(dense(faces, 513), tiny())
