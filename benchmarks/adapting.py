"""`curator adapt` on 300 bare photos through each simulated camera, and on the two pools of real footage.

`NUMBA_NUM_THREADS=1 python -m benchmarks.adapting [cameras] [pools]`. The cameras' photos are 300-W's validation faces
and `wflw/train`. The models are scored on test faces, of other people.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cameras import CAMERAS, through
from benchmarks.common import DATA, images_of, publish
from benchmarks.labelled_sets import boxed, ibug_training, joined
from benchmarks.students import TestFaces, errors_of
from curator_app import Curator
from curator_app.workflows.models import managing, registry
from labeling import load_pipeline, load_teacher
from labeling.detection import label_photos
from labeling.detector import load_detector
from landmarks.arrays import Array
from landmarks.files import write_whole
from landmarks.geometry import bounding_box, box_iou
from landmarks.images import encode_image, read_image
from training import load_student
from training.faces import Faces

PHOTOS = 300
STARTS = ("student-cnn", "student")
_FOUND_IOU = 0.4


@dataclass(frozen=True)
class Adapted:
    start: str
    file: Path
    outcome: str
    labelling: float  # CPU seconds
    tuning: float


def adapted(footage: Path, scratch: Path) -> Iterator[Adapted]:
    """From each start in turn. The photos are labelled once."""
    marks: dict[str, float] = {}

    def progress(done: float, message: str) -> None:
        # The shares at which `adapt` begins to label, to fine-tune, and to compare.
        for step, share in (("label", 0.15), ("tune", 0.6), ("compare", 0.951)):
            if done >= share:
                marks.setdefault(step, time.process_time())

    labelling = 0.0
    with Curator(scratch / "workspace", progress=progress) as curator:
        for start in STARTS:
            marks.clear()
            result = curator.adapt(footage, "adapted", start)
            labelling = labelling or marks["tune"] - marks["label"]
            file = registry.resolve(curator.workspace, "adapted").path
            yield Adapted(start, file, result["outcome"], labelling, marks["compare"] - marks["tune"])
            for model in registry.list_models(curator.workspace):
                managing.delete_model(curator.workspace, model.name)


def change(one: Adapted, faces: Faces, by: str = "pupil") -> str:
    return " → ".join(f"{errors_of(load_student(name), faces, by).mean():.2f}" for name in (one.start, one.file))


def missed(find: Callable[[Array], list[Array]], faces: Faces) -> str:
    """The share of the faces on which `find` puts no (L, 2) points."""
    overlaps = [
        max((box_iou(bounding_box(found), bounding_box(truth)) for found in find(image)), default=0)
        for image, truth in zip(images_of(faces), faces.points, strict=True)
    ]
    return f"{np.mean(np.array(overlaps) < _FOUND_IOU):.1%}"


def teachers_points(image: Array) -> list[Array]:
    return [label.points for label in label_photos([image], _DETECTOR, _TEACHER)[0]]


def pipeline_of(file: Path) -> Callable[[Array], list[Array]]:
    pipeline = load_pipeline(file)
    return lambda image: [face.points for face in pipeline.detect(image)]


def cameras(tests: TestFaces) -> None:
    photos = joined(ibug_training()[1], boxed("wflw/train")[0]).completed().take(slice(PHOTOS))
    rows = []
    for camera, test in zip(CAMERAS, tests.cameras, strict=True):
        sample = test.take(slice(None, None, 3))
        teacher_misses = missed(teachers_points, sample)
        with tempfile.TemporaryDirectory() as scratch:
            footage = Path(scratch) / "footage"
            for index, image in enumerate(images_of(through(camera, photos))):
                write_whole(footage / f"photo{index}.png", encode_image(image, ".png"))
            for one in adapted(footage, Path(scratch)):
                errors = [change(one, test), change(one, tests.w300), change(one, tests.aflw, "box")]
                misses = f"{missed(pipeline_of(one.file), sample)} ({teacher_misses})"
                rows.append(
                    [f"`{camera}`", f"`{one.start}`", *errors, misses, f"{one.tuning:.0f} ({one.labelling:.0f})"]
                )
                print(one.outcome, rows[-1], file=sys.stderr)
    header = ["camera", "start", "that camera", "clean 300-W", "AFLW", "faces missed (by the teacher)"]
    publish("adapting", [*header, "CPU s to fine-tune (to label)"], rows)


def teacher_labelled(folder: Path) -> Faces:
    """The largest face in every third photo."""
    images = [read_image(path) for path in sorted(folder.rglob("*.jpg"))[::3]]
    found = [(image, shapes[0]) for image in images if (shapes := teachers_points(image))]
    points = np.array([shape for _, shape in found])
    return Faces(lambda index: found[index][0], points, bounding_box(points))


def pools(tests: TestFaces) -> None:
    rows = []
    for name, test, by, measure in (
        ("lowlight", tests.dark, "pupil", "error"),
        ("pitch", teacher_labelled(DATA / "pitch/test"), "box", "distance from the teacher, % of the size"),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            for one in adapted(DATA / name / "pool", Path(scratch)):
                rows.append([f"`{name}`", f"`{one.start}`", one.outcome, measure, change(one, test, by)])
    publish("adapting pools", ["pool", "start", "outcome", "measure", "on its test faces"], rows)


_TEACHER = load_teacher()
_DETECTOR = load_detector()

if __name__ == "__main__":
    faces = TestFaces()
    for part in sys.argv[1:] or ["cameras", "pools"]:
        {"cameras": cameras, "pools": pools}[part](faces)
