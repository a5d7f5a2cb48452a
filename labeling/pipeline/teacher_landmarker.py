"""A teacher as the pipeline's landmark model. Unlike its neighbours, this module imports torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from labeling.detection import in_own_scheme, label_detections
from labeling.pipeline.face_landmarks import Detection, Face, FittedDetection, Landmarker
from labeling.pipeline.plugging import guide
from labeling.teacher import Teacher, TeacherPrediction
from landmarks.arrays import Array
from training.export.onnx_signals import signals_graph
from training.export.onnx_smoother import smoother_graph
from training.networks.running import keep_freed_memory


def _grey_or_rgb(image: Array) -> Array:
    return image[..., 0] if image.shape[2] == 1 else image[..., :3]


def _as_face(label: TeacherPrediction, confidence: float) -> Face:
    box, roll = guide().student.box_and_roll(label.ibug.points)
    return Face(label.points.astype(np.float32), box, roll, confidence, hidden=label.hidden)


class TeacherLandmarker(Landmarker):
    def __init__(self, teacher: Teacher) -> None:
        super().__init__(smoother_graph(teacher.scheme), signals_graph(teacher.scheme, True, True))
        self.teacher = teacher
        keep_freed_memory()

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        pixels = _grey_or_rgb(image)
        verifier = self.teacher.verifier
        rough = verifier.look([verifier.cut(pixels, verifier.frame_of_box(box, roll))], stages=1)
        (label,) = self.teacher.in_scheme([pixels], self.teacher.refine([pixels], rough.points, best=False))
        face_logit = label.face_logit if verifier is self.teacher else rough.face_logit[0]
        return _as_face(label, float(expit(face_logit)))

    def fit_detections(self, image: Array, detections: Sequence[Detection]) -> list[FittedDetection]:
        """As `label --best` does, and with the same confidence: the chance that the points are right."""
        pixels = _grey_or_rgb(image)
        verifier = self.teacher.verifier
        (found,) = label_detections([pixels], [detections], verifier, best=verifier is self.teacher)
        labels = in_own_scheme(pixels, [label for _, label in found], self.teacher, best=True)
        return [
            fit._replace(face=_as_face(label, label.confidence)) for (fit, _), label in zip(found, labels, strict=True)
        ]

    def with_signals(self, face: Face, image: Array, focal: float | None = None) -> Face:
        """Where the teacher's own points cannot tell the pose, the shipped student's do."""
        face = super().with_signals(face, image, focal)
        if face.pose:
            return face
        guided = guide().with_signals(guide().fit(image, face.box, face.roll), image, focal)
        return replace(face, pose=guided.pose, position=guided.position)
