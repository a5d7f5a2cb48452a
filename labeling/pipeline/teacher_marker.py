"""A teacher as the pipeline's marker. Unlike its neighbours, this module imports torch."""

import numpy as np
from scipy.special import expit

from labeling.pipeline.face_landmarks import Face
from labeling.pipeline.plugging import SchemeMarker, guide
from labeling.teacher import Teacher
from landmarks.arrays import Array
from training.networks.running import keep_freed_memory


class TeacherMarker(SchemeMarker):
    def __init__(self, teacher: Teacher) -> None:
        super().__init__(teacher.scheme)
        self.teacher = teacher
        keep_freed_memory()

    def fit(self, image: Array, box: Array, roll: float) -> Face:
        pixels = image[..., 0] if image.shape[2] == 1 else image[..., :3]
        verifier = self.teacher.verifier
        rough = verifier.look([verifier.cut(pixels, verifier.frame_of_box(box, roll))], stages=1)
        (label,) = self.teacher.in_scheme([pixels], self.teacher.refine([pixels], rough.points, best=False))
        face_logit = label.face_logit if verifier is self.teacher else rough.face_logit[0]
        own_box, own_roll = guide().student.box_and_roll(label.ibug.points)
        return Face(label.points.astype(np.float32), own_box, own_roll, float(expit(face_logit)))
