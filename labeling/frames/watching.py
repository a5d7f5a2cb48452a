"""Following the faces through footage at less cost than decoding it.

A frame is looked at only if the faces' pixels have changed, and only while the allowance of work lasts. Work is counted
and not timed, so the same footage gives the same sightings on any machine.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from labeling.frames import traits
from labeling.frames.traits import Reason, Sighting, thumbnail
from labeling.pipeline.face_landmarks import DETECTOR_MIN_FACE, VIDEO_MIN_FACE, Detection, Face, FaceLandmarks
from landmarks.arrays import Array
from landmarks.geometry import box_iou
from landmarks.video import Frame

# Work, in about milliseconds on a 720p frame.
_ALLOWANCE = 15_000  # what may be saved up, so that short or eventful stretches are seen in full
_EARNED_A_FRAME = 0.15
_EARNED_A_VIDEO = 200  # so that none of many short clips goes unseen
_LOOK = 2
_SEARCH = 10  # for faces of the pipeline's usual size; it grows as they shrink
KEEPING = 3  # a frame as a JPEG

_CHANGE = 0.2  # of a thumbnail's contrast, in any one cell
_LEAST_CHANGE = 4  # grey levels
_SEARCH_EVERY = 5  # seconds, for newcomers, if the scene has changed
_SMALL_FACE = 1 / 30  # of the longer side; searched for at first, and ever more rarely while none is found
_DETECTED = 0.7  # the score above which the detector alone is believed
_SURE = 0.7  # the student's confidence
_JUMP = 0.06  # of the face's size, while its pixels change by less than `_STILL` of their contrast
_STILL = 0.25
_CUT = 0.5  # of their contrast; pixels that change by more may show another face
_HARDLY_ANY = 0.01


class _Watched:
    """A face, or with None the whole picture, and its pixels when it was looked at."""

    def __init__(self, grey: Array, face: Face | None = None) -> None:
        self.face = face
        self.settled = self  # the look at which this head came to rest
        self._box = face.box if face else None
        self._cells = thumbnail(grey, self._box)
        self._contrast = float(self._cells.std())

    def has_changed(self, grey: Array) -> bool:
        largest = cv2.norm(thumbnail(grey, self._box), self._cells, cv2.NORM_INF)
        return largest > max(_LEAST_CHANGE, _CHANGE * self._contrast)

    def is_at(self, face: Face) -> bool:
        return self._box is not None and bool(np.abs(self._box - face.box).max() < face.size / 2)

    def has_jumped_to(self, face: Face, grey: Array) -> bool:
        if not self.face or np.abs(face.points - self.face.points).mean() < _JUMP * face.size:
            return False
        return self._change(grey) < _STILL * self._contrast

    def may_be_cut(self, grey: Array) -> bool:
        return self.face is not None and self._change(grey) > _CUT * self._contrast

    def _change(self, grey: Array) -> float:
        return float((thumbnail(grey, self._box) - self._cells).std())

    def eye_change(self, grey: Array) -> float | None:
        return traits.eye_change(self._cells, thumbnail(grey, self._box))


class Watcher:
    """Takes a pipeline over, and gives each frame's sightings."""

    def __init__(self, pipeline: FaceLandmarks) -> None:
        self._pipeline = pipeline
        self._detector = pipeline.detector
        pipeline.detector = self._detect
        self.allowance: float = _ALLOWANCE
        self._detections: Sequence[Detection] | None = None
        self._frames = 0
        self._frames_with_a_face = 0
        self.start_video()

    @property
    def is_faceless(self) -> bool:
        """Whether the student has held a face in hardly any frame, as where it cannot see this camera's faces."""
        return self._frames_with_a_face < _HARDLY_ANY * self._frames

    def start_video(self) -> None:
        """Forget the last video's faces and searches, and top up the allowance."""
        self.allowance = max(self.allowance, _EARNED_A_VIDEO)
        self._smallest = math.inf  # of the faces found so far, in shares of the longer side
        self._watched: list[_Watched] = []
        self._searched: _Watched | None = None
        self._searched_at = -math.inf
        self._vain_looks = 0  # in a row

    def _detect(self, image: Array, min_face: float) -> Sequence[Detection]:
        """The pipeline's detector, with its work counted and its first, upright answer kept."""
        side = max(image.shape[:2])
        is_thorough = self._vain_looks == 0 or (self._vain_looks >= 4 and math.log2(self._vain_looks).is_integer())
        wanted = _SMALL_FACE if is_thorough and self._smallest == math.inf else 0.7 * self._smallest
        min_face = min(min_face, max(DETECTOR_MIN_FACE, side * max(wanted, _SMALL_FACE)))
        self.allowance -= _SEARCH * (VIDEO_MIN_FACE * side / min_face) ** 2
        detections = self._detector(image, min_face)
        if self._detections is None:
            self._detections = detections
        return detections

    def _forget_detections(self) -> None:
        self._detections = None

    def _track(self, image: Array) -> tuple[list[Face], list[Array]]:
        """The faces that the student holds, and the boxes of those that only the detector sees."""
        self._forget_detections()
        faces = self._pipeline.track(image)
        missed = [
            box
            for box, _, score in self._detections or ()
            if score > _DETECTED and all(box_iou(box, face.box) < 0.1 for face in faces)
        ]
        self._vain_looks = 0 if faces else self._vain_looks + 1
        self._smallest = min([self._smallest, *(face.size / max(image.shape[:2]) for face in faces)])
        return faces, missed

    def _follow(self, frame: Frame) -> tuple[list[Face], list[Array]]:
        """As `_track`, but afresh after a cut: a fit that starts from another face would pass for a new pose."""
        faces, missed = self._track(frame.pixels)
        is_unsure = any(face.confidence < _SURE for face in faces)
        if is_unsure and any(watched.may_be_cut(frame.grey) for watched in self._watched):
            self._pipeline.reset()
            fresh, fresh_missed = self._track(frame.pixels)
            if len(fresh) >= len(faces):
                return fresh, fresh_missed
        return faces, missed

    def _see(self, face: Face, frame: Frame) -> tuple[Sighting, _Watched]:
        now = _Watched(frame.grey, face)
        trouble = Reason.UNSURE if face.confidence < _SURE else None
        eye_change = None
        if before := next((watched for watched in self._watched if watched.is_at(face)), None):
            trouble = trouble or (Reason.JUMPED if before.has_jumped_to(face, frame.grey) else None)
            eye_change = before.settled.eye_change(frame.grey)
            now.settled = now if eye_change is None else before.settled
        if rested := now.settled.face:  # so that the student's jitter does not pass for a change
            face = replace(face, box=rested.box, pose=rested.pose)
        return traits.of_face(frame.pixels, face, trouble, eye_change or 0), now

    def _is_search_due(self, frame: Frame) -> bool:
        if not self._searched:
            return True
        return frame.time - self._searched_at >= _SEARCH_EVERY and self._searched.has_changed(frame.grey)

    def watch(self, frame: Frame) -> list[Sighting]:
        """What a video's next frame shows, or nothing if it is passed over."""
        had_face = any(watched.face for watched in self._watched)
        self._frames += 1
        self._frames_with_a_face += had_face
        self.allowance = min(_ALLOWANCE, self.allowance + _EARNED_A_FRAME)
        if self.allowance < 0 or not frame.is_intact:
            return []
        if self._is_search_due(frame):
            self._pipeline.reset()
            self._searched = _Watched(frame.grey)
            self._searched_at = frame.time
        elif not any(watched.has_changed(frame.grey) for watched in self._watched):
            return []
        self.allowance -= _LOOK
        image = frame.pixels
        faces, missed = self._follow(frame)
        seen = [self._see(face, frame) for face in faces]
        sightings = [sighting for sighting, _ in seen] + [traits.of_box(image, box) for box in missed]
        self._watched = [watched for _, watched in seen] or [_Watched(frame.grey)]
        return sightings or [traits.of_scene(image, Reason.LOST if had_face else Reason.NO_FACE)]

    def describe(self, photo: Array) -> list[Sighting]:
        """What a photo shows, in the same terms."""
        self._pipeline.reset()
        faces, missed = self._track(photo)
        if faces:  # a followed face's box lies a little off a first fit's, which could pass for another appearance
            faces += self._track(photo)[0]
        sightings = [traits.of_face(photo, face) for face in faces] + [traits.of_box(photo, box) for box in missed]
        return sightings or [traits.of_scene(photo, Reason.NO_FACE)]
