"""A user's dlib and OpenCV models, run by their own libraries behind our `predict`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import cv2
import numpy as np

from landmarks.arrays import Array, BoxLike
from landmarks.detector_boxes import MAPPINGS
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_around, box_centre, box_size, to_box_units
from landmarks.images import to_grey
from landmarks.inputs import checked_face
from landmarks.mean_face import mean_face
from landmarks.schemes import IBUG, Scheme, Schemes
from training.metrics import known_mean
from training.predictor import Prediction

_BLANK = np.zeros((32, 32), np.uint8)
UNKNOWN_POINTS = "unknown"
_SAME_SHAPE = 0.08  # of a box's side


def _usual_scheme(count: int) -> Scheme:
    """These files hold a number of points, and nothing of their meaning."""
    try:
        return Schemes().for_points(count)
    except CuratorError:
        return Scheme.numbered(UNKNOWN_POINTS, count)


def _dlib_mean_shape(path: Path) -> Array:
    """The (L, 2) shape that a shape predictor starts from, in box units. It opens the file, after a version."""
    with path.open("rb") as file:

        def integer() -> int:
            (control,) = file.read(1)
            size = int.from_bytes(file.read(control & 0x0F), "little")
            return -size if control & 0x80 else size

        _, rows, _ = integer(), abs(integer()), integer()
        return np.array([integer() * 2.0 ** integer() for _ in range(rows)]).reshape(-1, 2)


def _as_dlibs_box(box: Array) -> Array:
    """The square that dlib's detector would give the face in one of our boxes."""
    shift, stretch = map(np.array, MAPPINGS["dlib"])
    sides = np.full(2, box_size(box)) / stretch
    return box_around(box_centre(box) - shift * sides, sides)


def _starts_from_dlibs_boxes(mean: Array, scheme: Scheme) -> bool:
    """A model's mean shape shows where a face lay in the boxes that it was trained on."""
    face = mean_face()[:, :2] * [1, -1]  # its y runs upwards
    points = IBUG.convert(face, scheme)
    ours = bounding_box(face)
    in_ours, in_dlibs = (
        known_mean(np.linalg.norm(to_box_units(points, box) - mean, axis=1)) for box in (ours, _as_dlibs_box(ours))
    )
    return bool(in_dlibs < min(in_ours / 2, _SAME_SHAPE))


class LibraryModel(ABC):
    """It takes our kind of box, as every model does."""

    scheme: Scheme

    @abstractmethod
    def predict(self, image: Array, box: BoxLike) -> Array:
        """The points (L, 2) of the face in a box (x0, y0, x1, y1), in the picture's pixels."""

    def predictions(self, images: Sequence[Array], boxes: Sequence[BoxLike] | Array) -> list[Prediction]:
        """A prediction for each picture and its box."""
        return [Prediction(self.predict(image, box)) for image, box in zip(images, boxes, strict=True)]

    def in_scheme(self, scheme: Scheme) -> "LibraryModel":
        """The same model, once the meaning of its points is known."""
        named = copy(self)
        named.scheme = scheme
        return named


class DlibModel(LibraryModel):
    def __init__(self, path: Path) -> None:
        try:
            import dlib
        except ImportError as error:
            raise CuratorError('running a .dat model needs dlib: pip install ".[dlib]"') from error
        try:
            self._model, self._rectangle = dlib.shape_predictor(str(path)), dlib.rectangle
        except RuntimeError as error:
            raise CuratorError(f"{path} is not a dlib shape predictor") from error
        mean = _dlib_mean_shape(path)
        # dlib's five points are eye corners and the base of the nose, not the usual five.
        names = ["right_eye_outer", "right_eye_inner", "left_eye_outer", "left_eye_inner", "nose_base"]
        eyes = {"right_eye_centre": [0, 1], "left_eye_centre": [2, 3]}
        self.scheme = Scheme("dlib5", names, means=eyes) if len(mean) == 5 else _usual_scheme(len(mean))
        self._wants_dlibs_boxes = _starts_from_dlibs_boxes(mean, self.scheme)

    def predict(self, image: Array, box: BoxLike) -> Array:
        """(L, 2) points. A model that was trained on dlib's detector's boxes, as its stock ones were, gets those."""
        corners = np.array(checked_face(image, box))
        if self._wants_dlibs_boxes:
            corners = _as_dlibs_box(corners)
        found = self._model(np.ascontiguousarray(image), self._rectangle(*map(round, corners)))
        return np.array([(point.x, point.y) for point in found.parts()], np.float32)


class OpenCvModel(LibraryModel):
    def __init__(self, path: Path) -> None:
        self._model = cv2.face.createFacemarkLBF()
        try:
            self._model.loadModel(str(path))
            self.scheme = _usual_scheme(len(self.predict(_BLANK, (8, 8, 24, 24))))
        except (cv2.error, SystemError) as error:
            raise CuratorError(f"{path} is not an OpenCV LBF model") from error

    def predict(self, image: Array, box: BoxLike) -> Array:
        x0, y0, x1, y1 = map(round, checked_face(image, box))
        return np.asarray(
            self._model.fit(to_grey(image), np.array([[x0, y0, x1 - x0, y1 - y0]], np.int32))[1][0]
        ).reshape(-1, 2)
