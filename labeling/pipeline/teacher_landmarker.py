"""A teacher as the pipeline's landmarker. Unlike its neighbours, this module imports torch."""

import numpy as np
from scipy.special import expit

from labeling.pipeline.face_landmarks import Face, Landmarker
from labeling.pipeline.plugging import guide
from labeling.teacher import Teacher
from landmarks.arrays import Array
from training.export.onnx_signals import signals_graph
from training.export.onnx_smoother import smoother_graph
from training.networks.running import keep_freed_memory


class TeacherLandmarker(Landmarker):
    def __init__(self, teacher: Teacher) -> None:
        super().__init__(smoother_graph(teacher.scheme), signals_graph(teacher.scheme, True, True))
        self.teacher = teacher
        keep_freed_memory()

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        pixels = image[..., 0] if image.shape[2] == 1 else image[..., :3]
        verifier = self.teacher.verifier
        rough = verifier.look([verifier.cut(pixels, verifier.frame_of_box(box, roll))], stages=1)
        (label,) = self.teacher.in_scheme([pixels], self.teacher.refine([pixels], rough.points, best=False))
        face_logit = label.face_logit if verifier is self.teacher else rough.face_logit[0]
        own_box, own_roll = guide().student.box_and_roll(label.ibug.points)
        return Face(label.points.astype(np.float32), own_box, own_roll, float(expit(face_logit)), hidden=label.hidden)
