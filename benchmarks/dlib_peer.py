"""Training on 300-W's training faces: our presets beside dlib's own trainer, by CPU time.

dlib has its default settings, mirrored faces and ten starts a face. It takes about a minute for each of its ten stages,
which all do the same work, so `python -m benchmarks.dlib_peer N` trains only N of them and scales the time.
"""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

import dlib
import numpy as np

from benchmarks.common import CACHE, faces_of, publish
from landmarks.images import to_grey
from landmarks.schemes import IBUG
from tests.helpers import error_of
from training.cascade.settings import preset
from training.cascade.trainer import train_student
from training.faces import Faces
from training.library_models import DlibModel

T = TypeVar("T")
MODEL = CACHE / "dlib_300w.dat"
STAGES = 10


def cpu_seconds(work: Callable[[], T]) -> tuple[float, T]:
    """Of this process, so run with NUMBA_NUM_THREADS=1, which starts no others."""
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def train_dlib(faces: Faces, stages: int) -> tuple[float, dlib.shape_predictor]:
    """The CPU seconds that all ten stages would take, and the model."""
    images, labels = [], []
    for index, (points, box) in enumerate(zip(faces.points, faces.boxes, strict=True)):
        image = to_grey(faces.image(index))
        flip = np.array([image.shape[1] - 1, 0])
        mirrored = (
            image[:, ::-1].copy(),
            points[IBUG.mirror] * [-1, 1] + flip,
            (box[[2, 1, 0, 3]].reshape(2, 2) * [-1, 1] + flip).ravel(),
        )
        for picture, shape, corners in ((image, points, box), mirrored):
            images.append(picture)
            parts = [dlib.point(*point) for point in np.rint(shape).astype(int).tolist()]
            labels.append([dlib.full_object_detection(dlib.rectangle(*np.rint(corners).astype(int).tolist()), parts)])
    options = dlib.shape_predictor_training_options()
    options.oversampling_amount = 10
    options.cascade_depth = stages
    seconds, model = cpu_seconds(lambda: dlib.train_shape_predictor(images, labels, options))
    return seconds * STAGES / stages, model


def main(stages: int) -> None:
    faces = faces_of("300w", "train")
    tests = [faces_of(dataset, "test") for dataset in ("300w", "dark")]
    train_student(
        faces.take(range(20)), preset("lbf", "fast", stages=2, views=200, samples=400)
    )  # compiles the kernels
    theirs, model = train_dlib(faces, stages)
    errors: list[object] = ["", ""]
    if stages == STAGES:
        model.save(str(MODEL))
        errors = [error_of(DlibModel(MODEL), own) for own in tests]
    rows = [
        [
            "dlib" if stages == STAGES else f"dlib, timed on {stages} of its {STAGES} stages",
            f"{theirs:.0f}",
            "1",
            *errors,
        ]
    ]
    for name in ("default", "fast"):
        ours, student = cpu_seconds(lambda name=name: train_student(faces, preset("lbf", name)))
        rows.append([f"LBF {name}", f"{ours:.0f}", f"{theirs / ours:.0f}", *(error_of(student, own) for own in tests)])
    publish("training speed", ["trainer", "CPU seconds", "times dlib's speed", "300-W", "low light"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else STAGES)
