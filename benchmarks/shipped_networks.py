"""Train a shipped network further: `python -m benchmarks.shipped_networks teacher|student-cnn FILE`.

Both learn from 300-W's training faces and from `aflw/train`, through GTX. A stopped run goes on from `FILE.checkpoint`.
A new teacher still needs `python -m benchmarks.refit`.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.labelled_sets import aflw_crops, ibug_training, scenes
from benchmarks.shipped_student import joined
from labeling import load_teacher
from labeling.detector import load_detector
from labeling.scenes import Scene, mine
from labeling.teacher_training import TeacherData, TeacherSettings, train_teacher
from landmarks.arrays import Array
from landmarks.geometry import align, present
from landmarks.images import read_image
from landmarks.schemes import IBUG
from training import load_student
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
STUDENT = CnnSettings(
    steps=44_000,
    batch=64,
    rate=9e-4,
    views=360_000,
    start_share=0,
    seed=1,
    gtx=Gtx(datasets=False, strength=0.7, roll=11, unusual=0.42),
)
# Hard views make the teacher readier to see a face. This much off its log odds brought its false labels in
# `scenes/train` back to their earlier count. Check it again after another fine-tuning.
_FACE_DOUBT = 3.5
_HELD_DOUBT = 1.5  # the same for the student, which meets no real false detection in training
_FURTHER_RATE = 2e-4  # for a network whose batch normalisations are folded in
_W300_WEIGHT = 3.75  # of a face, beside one of AFLW's small crops
_NARROW_EYES = 0.24  # an eye's height over its width
_NARROW_EYES_WEIGHT = 1.6  # they show where shut ends and open begins


def distilled(faces: Faces) -> Faces:
    """AFLW's crops with the teacher's points, since their labels were laid on them by a fit and are slightly off.

    Each eye's shape is half the labels', as people tell shut eyes better than the teacher.
    """
    teacher = load_teacher()
    rough = faces.completed().points
    found = [teacher.refine([faces.image(index)], [shape], best=False)[0].points for index, shape in enumerate(rough)]
    points = np.array(found)
    labelled = align(faces.points, points)
    for eye in (IBUG.parts["left_eye"], IBUG.parts["right_eye"]):
        gaps = labelled[:, eye] - points[:, eye]
        points[:, eye] += np.nan_to_num(gaps - gaps.mean(1, keepdims=True)) / 2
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


def train_student_network(file: Path, checkpoint: Path, from_scratch: bool) -> None:
    faces, hidden = training_faces()
    weights = np.where(faces.datasets == 0, _W300_WEIGHT, 1)
    weights *= np.where(eye_opening(faces.points, IBUG) < _NARROW_EYES, _NARROW_EYES_WEIGHT, 1)
    start = None if from_scratch else load_student("student-cnn")
    settings = STUDENT if from_scratch else replace(STUDENT, rate=_FURTHER_RATE)
    student = train_cnn(replace(faces, weights=weights), settings, None, start, silent, checkpoint, hidden)
    student.info = student.info | {"outliers": 0, "lineage": to_json(SHIPPED["student-cnn"])}
    doubtful = {"held.bias": weights_in(student.graph)["held.bias"] - _HELD_DOUBT}
    student.arrays["graph"] = np.frombuffer(with_weights(student.graph, doubtful), np.uint8)
    student.save(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["teacher", "student-cnn"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--from-scratch", action="store_true", help="for the student: ignore the shipped weights")
    asked = parser.parse_args()
    checkpoint = asked.file.with_name(f"{asked.file.name}.checkpoint")
    if asked.model == "teacher":
        tune_teacher(asked.file, checkpoint)
    else:
        train_student_network(asked.file, checkpoint, asked.from_scratch)


if __name__ == "__main__":
    main()
