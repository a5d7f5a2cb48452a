"""Faces from photos and videos. It needs NumPy, ONNX Runtime, and the files that were exported beside it.

    landmarks = FaceLandmarks()
    for face in landmarks.detect(photo):  # or landmarks.track(frame), for each frame of a video in turn
        print(face.points, face.pose, face.eye_openness)

Pictures are uint8 grey, RGB or RGBA. Pixel centres lie at integers. face_landmarks.js is the same, step for step.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]

# Searching. The detector's cost grows with the picture's area over the square of the smallest face.
PHOTO_MIN_FACE = 1 / 58  # of the longer side
VIDEO_MIN_FACE = 1 / 10
LEAST_MIN_FACE = 1 / 200  # whatever is asked for: this much already takes gigabytes
DETECTOR_MIN_FACE = 24  # pixels; for smaller faces a picture has to be enlarged
SMALLEST_FACE = 12  # pixels; below this there is nothing to mark
SAME_FACE_IOS = 0.6  # two boxes that share this much of the smaller one are on one face

# Verifying.
HELD = 0.5  # the confidence above which the points are taken to be on a face
MODEL_WEIGHT = 0.3  # of the model's log odds, beside the detector's
MIN_EVIDENCE = 1  # the sum of both that makes a face
SURE_LOG_ODDS = 4  # the model's own, above which it needs no word from the detector
PART_REACH = 1.1  # ears and necks fool the detector, so within so many sizes of a sure face...
PART_SIZE = 0.75  # ...one that is smaller by this factor needs the model's word
SURE_EVIDENCE = 2.5  # with no upright face above this, the picture is also searched on its sides and upside down
HOPELESS_EVIDENCE = -0.5  # a detection that falls under this gets no further fit
FITS = 3  # of a new face, each from the one before; their mean is more accurate than any one
ODDS_MARGIN = 0.02  # a fit weighs its odds in that mean, but no more than one over this
UPRIGHT_WITHIN = 8  # degrees of roll that a model takes in its stride; an upright cut is cheaper

# Tracking, in frames.
LOST = 0.2  # the confidence under which a followed face is let go
SEARCH_EVERY = 90  # for newcomers, while every known face is held
SEARCH_LOST_EVERY = 3
SEARCH_ROTATED_EVERY = 15  # for a camera on its side, while no face is held
MEMORY = 150  # for which a lost face's id is kept


class HeadPose(NamedTuple):
    """In degrees, in the camera's frame."""

    yaw: float  # above 0, the nose points to the picture's left
    pitch: float  # above 0, the face looks up
    roll: float  # above 0, counter-clockwise


class Eyes(NamedTuple):
    """Left and right are the picture's."""

    left: float
    right: float


@dataclass(frozen=True)
class Face:
    """A signal that the model's points cannot tell is None."""

    points: Array  # (L, 2) x and y
    box: Array  # x0 y0 x1 y1: the square from the brows to the chin, before it is rolled about its centre
    roll: float  # of that square, in degrees counter-clockwise
    confidence: float  # the chance that the points are on a face
    id: int | None = None  # from `track`: the same for as long as the face is followed
    time: float | None = None  # from `track`: the frame's, in seconds
    hidden: Array | None = None  # (L,) True for a point that is out of sight
    pose: HeadPose | None = None
    position: Array | None = None  # (3,) of the face's centre, in eye distances: right, down and away from the camera
    eye_openness: Eyes | None = None  # from 0 for shut to about 1; NaN for an eye that is out of sight
    mouth_openness: float | None = None  # from 0 for shut to about 1

    @property
    def size(self) -> float:
        return _size(self.box)


class Detection(NamedTuple):
    box: Array  # x0 y0 x1 y1, from the brows to the chin
    roll: float  # degrees, counter-clockwise
    score: float  # from 0 to 1


# An (H, W, C) picture and the smallest face wanted, in pixels -> what may be faces, the best first.
Detector = Callable[[Array, float], Sequence[Detection]]


class FittedDetection(NamedTuple):
    """A detection, and what the landmark model made of it."""

    detection: Detection
    face: Face
    log_odds: float  # the model's, that there is a face

    @property
    def evidence(self) -> float:
        """The detector's and the model's log odds together."""
        return _log_odds(self.detection.score) + MODEL_WEIGHT * self.log_odds


def open_graph(graph: Path | bytes) -> Any:
    """On one thread, since these graphs are too small to share out without waste."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxDetector:
    def __init__(self, graph: Path | bytes) -> None:
        self._session = open_graph(graph)

    def __call__(self, image: Array, min_face: float) -> list[Detection]:
        boxes, rolls, scores = self._session.run(None, {"image": image, "min_face": np.array([min_face], np.float32)})
        return list(map(Detection, boxes, rolls.tolist(), scores.tolist()))


class Landmarker(ABC):
    """A model that turns a box into points, with the graphs that steady those points and read their signals."""

    def __init__(self, smoother: Path | bytes, signals: Path | bytes) -> None:
        self._smoother = open_graph(smoother)
        self._signals = open_graph(signals)
        self.first_state = np.zeros(self._smoother.get_inputs()[-1].shape, np.float32)

    @abstractmethod
    def fit(self, image: Array, box: Array, roll: float) -> Face:
        """The face in a box that is rolled by so many degrees, with the box and the roll to start from next."""

    def fit_again(self, image: Array, start: Face | Detection) -> Face:
        """Fit from an earlier face's or detection's box and roll. A small roll is taken as upright."""
        return self.fit(image, start.box, start.roll if abs(start.roll) > UPRIGHT_WITHIN else 0)

    def fit_detections(self, image: Array, detections: Sequence[Detection]) -> list[FittedDetection]:
        """A fit for each detection that may be a face, and that is not on a sure one before it."""
        fits = []
        sure: list[Face] = []
        for detection in detections:
            if _is_in_view(detection.box, image) and not _is_among(detection.box, sure):
                fits.append(fit := self._settled(image, detection))
                if fit.evidence > SURE_EVIDENCE:
                    sure.append(fit.face)
        return fits

    def _settled(self, image: Array, detection: Detection) -> FittedDetection:
        """The mean of several fits, each from the one before."""
        faces: list[Face] = []
        while len(faces) < FITS:
            faces.append(self.fit_again(image, faces[-1] if faces else detection))
            fit = FittedDetection(detection, faces[-1], sum(_log_odds(face.confidence) for face in faces) / len(faces))
            if fit.evidence <= HOPELESS_EVIDENCE or not _is_in_view(fit.face.box, image):
                break
        odds = [(face.confidence + 1e-6) / (1 + ODDS_MARGIN - face.confidence) for face in faces]
        points = np.average([face.points for face in faces], 0, odds).astype(np.float32)
        return fit._replace(face=replace(max(faces, key=lambda face: face.confidence), points=points))

    def smoothed(self, image: Array, face: Face, strength: float, state: Array) -> tuple[Face, Array]:
        """The steadied face, and the state for the video's next frame."""
        numbers = np.array([*face.box.tolist(), face.roll, strength], np.float32)
        inputs = {"image": image, "points": face.points, "state": state}
        inputs |= {"box": numbers[:4], "roll": numbers[4:5], "strength": numbers[5:]}
        points, box, roll, state = self._smoother.run(None, inputs)
        return Face(points, box, roll.item(), face.confidence, hidden=face.hidden), state

    def with_signals(self, face: Face, image: Array, focal: float | None = None) -> Face:
        """`focal` is the camera's focal length in pixels; by default, the picture's longer side."""
        height, width = image.shape[:2]
        camera = np.array([focal or max(width, height), (width - 1) / 2, (height - 1) / 2], np.float32)
        by_model = np.zeros(len(face.points), bool) if face.hidden is None else face.hidden
        inputs = {"points": face.points, "camera": camera, "hidden_by_model": by_model}
        pose, position, eyes, mouth, hidden = self._signals.run(None, inputs)
        return Face(
            face.points,
            face.box,
            face.roll,
            face.confidence,
            hidden=hidden if hidden.size else None,
            pose=HeadPose(*pose.tolist()) if pose.size else None,
            position=position if position.size else None,
            eye_openness=Eyes(*eyes.tolist()) if eyes.size else None,
            mouth_openness=mouth.item() if mouth.size else None,
        )


class OnnxStudent(Landmarker):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "smoother.onnx", folder / "signals.onnx")
        self._session = open_graph(folder / "student.onnx")

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        inputs = {"image": image, "box": box.astype(np.float32), "roll": np.array([roll], np.float32)}
        points, confidence, next_box, next_roll, hidden = self._session.run(None, inputs)
        return Face(points, next_box, next_roll.item(), confidence.item(), hidden=hidden)


def _checked(image: Array) -> Array:
    """As a contiguous (H, W, 1, 3 or 4) array."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise ValueError(f"an image is a uint8 array, not {getattr(image, 'dtype', type(image).__name__)}")
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise ValueError(f"an image has the shape (H, W), (H, W, 3) or (H, W, 4), not {image.shape}")
    return np.ascontiguousarray(image).reshape(*image.shape[:2], -1)


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-6) / (1 - chance + 1e-6))


def _size(box: Array) -> float:
    x0, y0, x1, y1 = box.tolist()
    return math.sqrt((x1 - x0) * (y1 - y0))


def _is_among(box: Array, faces: Sequence[Face]) -> bool:
    for face in faces:
        shared = (np.minimum(box[2:], face.box[2:]) - np.maximum(box[:2], face.box[:2])).clip(0).prod()
        if shared > SAME_FACE_IOS * min(_size(box), face.size) ** 2:
            return True
    return False


def _is_in_view(box: Array, image: Array) -> bool:
    x0, y0, x1, y1 = box.tolist()
    height, width = image.shape[:2]
    return bool(0 <= (x0 + x1) / 2 < width and 0 <= (y0 + y1) / 2 < height and _size(box) >= SMALLEST_FACE)


def _may_be_part(box: Array, face: Face) -> bool:
    """Whether a box has the size and the place of that face's ear, neck or hair."""
    x0, y0, x1, y1 = (box - face.box).tolist()
    return _size(box) < PART_SIZE * face.size and math.hypot(x0 + x1, y0 + y1) / 2 < PART_REACH * face.size


def verified(fits: Sequence[FittedDetection], least: float = MIN_EVIDENCE) -> list[int]:
    """The indices of the fits that are faces: one for each face, the largest and surest first.

    `least` is the evidence that is asked of all but the smallest faces, among which most false detections are.
    """
    sure = [at for at, fit in enumerate(fits) if fit.log_odds > SURE_LOG_ODDS and fit.face.size >= SMALLEST_FACE]
    likely = [
        at
        for at, fit in enumerate(fits)
        if fit.evidence > (least if _size(fit.detection.box) >= DETECTOR_MIN_FACE else MIN_EVIDENCE)
        and not any(_may_be_part(fit.detection.box, fits[other].face) for other in sure)
    ]
    kept: list[int] = []
    for at in sorted(sure + likely, key=lambda at: -fits[at].evidence):
        if not _is_among(fits[at].face.box, [fits[other].face for other in kept]):
            kept.append(at)
    return sorted(kept, key=lambda at: -fits[at].face.size / (1 + math.exp(-fits[at].log_odds)))


def detections_in(
    image: Array, detector: Detector, min_face: float | None = None, usual_share: float = PHOTO_MIN_FACE
) -> Sequence[Detection]:
    """Of faces from `min_face` pixels up; by default, from the usual share of the picture's longer side."""
    side = max(image.shape[:2])
    smallest = min_face or max(DETECTOR_MIN_FACE, usual_share * side)
    return detector(_checked(image), max(smallest, LEAST_MIN_FACE * side))


@dataclass
class _Track:
    id: int
    measured: Face  # the next frame starts from this, so that smoothing changes nothing that the model sees
    face: Face
    seen: int  # the last frame that it was in
    state: Array  # the smoother's


class FaceLandmarks:
    """`min_face` is the smallest face to look for, in pixels. `smoothing` is 0 for none, and more than 1 for more.
    `focal` is the camera's focal length in pixels, for the pose.

    Any number of threads may call `detect`. `track` follows one video at a time.
    """

    def __init__(
        self,
        folder: Path | str = Path(__file__).parent,
        min_face: float | None = None,
        smoothing: float = 1,
        focal: float | None = None,
        *,
        detector: Detector | None = None,
        landmarker: Landmarker | None = None,
    ) -> None:
        if min_face is not None and not SMALLEST_FACE <= min_face < math.inf:
            raise ValueError(f"min_face is a size in pixels, at least {SMALLEST_FACE}, not {min_face}")
        if not 0 <= smoothing < math.inf:
            raise ValueError(f"smoothing is 0 for none, or more, not {smoothing}")
        if focal is not None and not 0 < focal < math.inf:
            raise ValueError(f"focal is a length in pixels, above 0, not {focal}")
        self.min_face = min_face
        self.focal = focal
        self.smoothing = smoothing
        self.detector = detector or OnnxDetector(Path(folder) / "detector.onnx")
        self.landmarker = landmarker or OnnxStudent(Path(folder))
        self.reset()

    def reset(self) -> None:
        """Forget the faces followed so far, before another video."""
        self._held: list[_Track] = []
        self._lost: list[_Track] = []
        self._frame = -1
        self._last_id = 0
        self._began = 0.0

    def detect(self, image: Array) -> list[Face]:
        """The faces in a photo, the largest and surest first. Where none is upright, it is searched on its sides."""
        image = _checked(image)
        faces = self._search(image, PHOTO_MIN_FACE, [], rotated=True)
        return [self.landmarker.with_signals(face, image, self.focal) for face in faces]

    def track(self, frame: Array, time: float | None = None) -> list[Face]:
        """The faces in a video's next frame. `time` is in seconds; by default, since the first call."""
        image = _checked(frame)
        self._frame += 1
        if self._frame == 0:
            self._began = monotonic()
        followed, self._held = self._held, []
        for track in followed:
            (self._held if self._follow(track, image) else self._lost).append(track)
        self._lost = [track for track in self._lost if self._frame - track.seen <= MEMORY]
        is_missing = any((self._frame - track.seen - 1) % SEARCH_LOST_EVERY == 0 for track in self._lost[-1:])
        if not self._held or is_missing or self._frame % SEARCH_EVERY == 0:
            rotated = not self._held and (bool(followed) or self._frame % SEARCH_ROTATED_EVERY == 0)
            for face in self._search(image, VIDEO_MIN_FACE, [track.face for track in self._held], rotated):
                self._held.append(_Track(self._id_for(face), face, face, self._frame, self.landmarker.first_state))
                self._update(self._held[-1], image, face)
        time = monotonic() - self._began if time is None else time
        return [replace(track.face, id=track.id, time=time) for track in self._held]

    def _follow(self, track: _Track, image: Array) -> bool:
        if not _is_in_view(track.measured.box, image):
            return False
        face = self.landmarker.fit_again(image, track.measured)
        if face.confidence < HELD and _is_in_view(face.box, image):  # after a jerk, one fit gets only part of the way
            face = self.landmarker.fit_again(image, face)
        if face.confidence < LOST or _is_among(face.box, [other.face for other in self._held]):
            return False
        self._update(track, image, face)
        return True

    def _update(self, track: _Track, image: Array, face: Face) -> None:
        track.measured = face
        track.seen = self._frame
        if self.smoothing:
            face, track.state = self.landmarker.smoothed(image, face, self.smoothing, track.state)
        track.face = self.landmarker.with_signals(face, image, self.focal)

    def _id_for(self, face: Face) -> int:
        """A face found near where one was lost, or as the only one missing, is that one again."""
        distances = [np.abs(track.face.box - face.box).mean() / face.size for track in self._lost]
        if distances and (min(distances) < 1 or len(distances) == 1):
            return self._lost.pop(int(np.argmin(distances))).id
        self._last_id += 1
        return self._last_id

    def _search(self, image: Array, usual_share: float, known: list[Face], rotated: bool) -> list[Face]:
        """The faces that are not among the known ones."""
        fits: list[FittedDetection] = []
        for quarters in (0, 1, 3, 2) if rotated else (0,):
            detections = self._detections(image, usual_share, quarters)
            new = self.landmarker.fit_detections(image, [one for one in detections if not _is_among(one.box, known)])
            sure = [fit for fit in new if fit.evidence > SURE_EVIDENCE]
            fits += sure if quarters else new
            if any(abs(math.remainder(fit.face.roll + 90 * quarters, 360)) < 45 for fit in sure):
                break  # this way is up
        return [fits[at].face for at in verified(fits) if not _is_among(fits[at].face.box, known)]

    def _detections(self, image: Array, usual_share: float, quarters: int) -> list[Detection]:
        """What the detector finds in the picture rotated counter-clockwise, put back onto the picture."""
        view = np.rot90(image, quarters)
        detections = []
        for box, roll, score in detections_in(view, self.detector, self.min_face, usual_share):
            height, width = view.shape[:2]
            for _ in range(quarters):
                box = np.array([height - 1 - box[3], box[0], height - 1 - box[1], box[2]])
                height, width = width, height
            detections.append(Detection(box, math.remainder(roll - 90 * quarters, 360), score))
        return detections
