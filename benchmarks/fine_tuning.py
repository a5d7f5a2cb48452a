"""Fine-tuning a shipped student on 300 teacher-labelled photos through each simulated camera.

`NUMBA_NUM_THREADS=1 python -m benchmarks.fine_tuning [STUDENT]`. The photos are 300-W's validation faces and
`wflw/train`, on which no shipped student trained. The teacher labels them from their boxes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cameras import CAMERAS, through
from benchmarks.common import faces_of, images_of, publish
from benchmarks.dlib_peer import cpu_seconds
from benchmarks.labelled_sets import boxed
from benchmarks.shipped_student import joined
from benchmarks.students import TestFaces, errors_of
from curator_app.workflows.models.snapshots import LEAST_CONFIDENCE
from labeling import load_teacher
from training import SHIPPED_STUDENTS, load_student
from training.faces import Faces
from training.gtx.settings import Gtx
from training.methods import METHODS
from training.progress import silent

PHOTOS = 300


def teacher_labelled(faces: Faces) -> Faces:
    """As a snapshot would hold them, with no review."""
    found = load_teacher().predict_batch(images_of(faces), faces.boxes)
    confidences = np.array([own.confidence for own in found])
    points = np.array([own.visible_points for own in found])
    labelled = Faces(faces.image, points, np.array([own.box for own in found]), weights=confidences)
    return labelled.take(confidences >= LEAST_CONFIDENCE)


def main(name: str) -> None:
    start = load_student(name)
    plan = METHODS[start.kind].plan("default", Gtx(), {}, SHIPPED_STUDENTS.get(name, Path(name)))
    photos = joined(faces_of("300w", "validation"), boxed("wflw/train")[0]).completed().take(slice(PHOTOS))
    tests = TestFaces()
    rows = []
    for camera, test in zip(CAMERAS, tests.cameras, strict=True):
        seen = through(camera, photos)
        labelling, faces = cpu_seconds(lambda seen=seen: teacher_labelled(seen))
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = Path(folder) / "checkpoint"
            tuning, tuned = cpu_seconds(lambda faces=faces, file=checkpoint: plan.train(faces, None, silent, file))
        changes = [
            " → ".join(f"{errors_of(model, own, by).mean():.2f}" for model in (start, tuned))
            for own, by in ((test, "pupil"), (tests.w300, "pupil"), (tests.aflw, "box"))
        ]
        rows.append([f"`{camera}`", len(faces), *changes, f"{labelling:.0f}", f"{tuning:.0f}"])
    header = ["camera", "labels used", "that camera", "clean 300-W", "AFLW", "labelling, CPU s", "fine-tuning, CPU s"]
    publish("fine-tuning" if name == "student" else "unpublished", header, rows)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "student")
