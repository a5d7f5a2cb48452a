"""The recipes of the shipped models: `python -m benchmarks.shipped_models student|student-cnn|teacher FILE`.

All learn from 300-W's training faces and from `aflw/train`, through GTX. The networks start from the shipped weights,
and a stopped run goes on from `FILE.checkpoint`. A new teacher or student still needs `python -m benchmarks.refit`.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import CACHE
from benchmarks.labelled_sets import aflw_crops, ibug_training, joined, scenes
from labeling import load_teacher
from labeling.detector import load_detector
from labeling.scenes import Scene, mine
from labeling.teacher_training import TeacherData, TeacherSettings, train_teacher
from landmarks.arrays import Array
from landmarks.geometry import align, present
from landmarks.images import read_image
from landmarks.schemes import IBUG
from training import load_student
from training.cascade.settings import preset
from training.cascade.trainer import train_student
from training.cnn.graph import weights_in, with_weights
from training.cnn.settings import CnnSettings
from training.cnn.trainer import train_cnn
from training.faces import Faces
from training.gtx.blink import eye_opening
from training.gtx.settings import Gtx
from training.lineage import SHIPPED, to_json
from training.model_file import write_model
from training.networks.fitting import Run
from training.progress import silent

TEACHER = TeacherSettings(steps=1500, batch=24, rate=2.5e-4, unusual=0.7, start_share=0.45)
# The default LBF's size and speed, trained for longer.
CASCADE = preset("lbf", features=256, views=150_000, samples=600_000)
NETWORK = CnnSettings(
    steps=32_000,
    batch=64,
    rate=9e-4,
    views=380_000,
    start_share=0,
    seed=2,
    gtx=Gtx(datasets=False, strength=0.7, roll=11, unusual=0.42),
)
# Hard views make the teacher readier to see a face. This much off its log odds brought its false labels in
# `scenes/train` back to their earlier count. Check it again after another fine-tuning.
_FACE_DOUBT = 3.5
_HELD_DOUBT = 1.5  # the same for the student, which meets no real false detection in training
_FURTHER_RATE = 4e-4  # for a network whose batch normalisations are folded in
_TEACHER_POINTS = CACHE / "aflw-by-teacher.npy"
_W300_WEIGHT = 3.75  # of a face, beside one of AFLW's small crops


def _teacher_points(faces: Faces) -> Array:
    """(N, 68, 2) on AFLW's training crops. They take minutes, so they are kept until the file is deleted."""
    if not _TEACHER_POINTS.exists():
        teacher = load_teacher()
        rough = faces.completed().points
        found = [teacher.refine([faces.image(index)], [shape], best=False)[0] for index, shape in enumerate(rough)]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(_TEACHER_POINTS, [label.points for label in found])
    return np.asarray(np.load(_TEACHER_POINTS))


def distilled(faces: Faces) -> Faces:
    """AFLW's crops with the teacher's points, since their labels were laid on them by a fit and are slightly off.

    Each eye keeps the label's shape, as people tell shut eyes better than the teacher.
    """
    points = _teacher_points(faces)
    labelled = align(faces.points, points)
    for eye in (IBUG.parts["left_eye"], IBUG.parts["right_eye"]):
        gaps = labelled[:, eye] - points[:, eye]
        points[:, eye] += np.nan_to_num(gaps - gaps.mean(1, keepdims=True))
    return replace(faces, points=points)


def training_faces() -> tuple[Faces, Array]:
    """Faces with every point, and (N, 68) which of those people took to be hidden."""
    w300 = ibug_training()[0]
    aflw = aflw_crops("train")
    return joined(w300, distilled(aflw)), ~present(np.concatenate([w300.points, aflw.points]))


def _scene(path: Path, boxes: tuple[Array, Array]) -> Scene:
    return Scene.of(read_image(path), *boxes)


def tune_teacher(file: Path, checkpoint: Path) -> None:
    faces, hidden = training_faces()
    faces = replace(faces, points=np.where(hidden[..., None], np.nan, faces.points))
    photos = mine([partial(_scene, *photo) for photo in scenes("train").items()], load_detector(), silent)
    data = TeacherData(faces, ibug_training()[1], scenes=photos)
    tuned = train_teacher(data, TEACHER, load_teacher(), Run(checkpoint)).to_file()
    tuned.arrays["stages.1.is_face.bias"] -= _FACE_DOUBT
    write_model(file, tuned)


def _eye_weights(faces: Faces, least: float, most: float, weight: float) -> Array:
    """(N,) `weight` where an eye's height over its width lies in this range, and 1 elsewhere."""
    opening = eye_opening(faces.points, IBUG)
    return np.where((least <= opening) & (opening < most), weight, 1)


def train_cascade(file: Path) -> None:
    aflw = aflw_crops("train")
    is_profile = ~present(aflw.points[:, IBUG.parts["left_eye"]]).any(1)
    is_profile |= ~present(aflw.points[:, IBUG.parts["right_eye"]]).any(1)
    points = distilled(aflw).points
    points[is_profile] = aflw.points[is_profile]  # it learns these best from people
    faces = joined(ibug_training()[0], replace(aflw, points=points))
    weights = _eye_weights(faces, 0.18, 0.26, 2.5)  # painted blinks would teach it to shut these narrow, open eyes
    student = train_student(replace(faces, weights=weights), CASCADE)
    student.info = student.info | {"outliers": len(student.info["outliers"]), "lineage": to_json(SHIPPED["student"])}
    student.save(file)


def train_network(file: Path, checkpoint: Path, from_scratch: bool) -> None:
    faces, hidden = training_faces()
    narrow_eyes = _eye_weights(faces, 0, 0.24, 1.6)  # they show where shut ends and open begins
    weights = np.where(faces.datasets == 0, _W300_WEIGHT, 1) * narrow_eyes
    start = None if from_scratch else load_student("student-cnn")
    settings = NETWORK if from_scratch else replace(NETWORK, rate=_FURTHER_RATE)
    student = train_cnn(replace(faces, weights=weights), settings, None, start, silent, checkpoint, hidden)
    student.info = student.info | {"outliers": 0, "lineage": to_json(SHIPPED["student-cnn"])}
    doubtful = {"held.bias": weights_in(student.graph)["held.bias"] - _HELD_DOUBT}
    student.arrays["graph"] = np.frombuffer(with_weights(student.graph, doubtful), np.uint8)
    student.save(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["student", "student-cnn", "teacher"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--from-scratch", action="store_true", help="for student-cnn: ignore the shipped weights")
    asked = parser.parse_args()
    checkpoint = asked.file.with_name(f"{asked.file.name}.checkpoint")
    if asked.model == "teacher":
        tune_teacher(asked.file, checkpoint)
    elif asked.model == "student-cnn":
        train_network(asked.file, checkpoint, asked.from_scratch)
    else:
        train_cascade(asked.file)


if __name__ == "__main__":
    main()
