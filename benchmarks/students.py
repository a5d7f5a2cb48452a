"""Models on test faces, from given boxes: error, unusual cameras, eyes, confidence, speed beside dlib's, and size.

`python -m benchmarks.students [--every N] [MODEL...]`. A model is `student`, `student-cnn`, `teacher`, a file, or one
of `ROWS`, which is trained once and kept. Only a run with no arguments rewrites the table in the docs.
"""

import argparse
import shutil
import time
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import dlib
import numpy as np

from benchmarks.cameras import CAMERAS, through
from benchmarks.common import CACHE, DATA, STOCK_DLIB, base_workspace, for_dlib, images_of, publish
from benchmarks.eyes import EYE_FOLDERS, aspect_ratios, eye_rates, labelled_eyes
from benchmarks.labelled_sets import boxed
from curator_app.workflows.models.registry import SHIPPED
from curator_app.workflows.models.resolved import ResolvedModel
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_around, box_centre, box_sides, box_size
from landmarks.schemes import IBUG
from tests.helpers import in_process
from training import SHIPPED_STUDENTS
from training.cascade.confidence import LOST
from training.faces import Faces
from training.metrics import face_errors
from training.predictor import Predictor, predict_all
from training.student import Student

ALONE = ("--dataset", "300w")
ROWS = {
    "LBF accurate": ("lbf", "--preset", "accurate"),
    "LBF fast": ("lbf", "--preset", "fast"),
    "LBF default, 300-W alone": ("lbf", *ALONE),
    "LBF fast, 300-W alone": ("lbf", "--preset", "fast", *ALONE),
    "ERT fast, 300-W alone": ("ert", "--preset", "fast", *ALONE),
}
PUBLISHED = ["student", "student-cnn", "teacher"]
FAILURE = 5  # on AFLW, in % of the size of the labelled points' outline
ERRORS = ["300-W", "low light", "AFLW pitch", "AFLW profiles", "profiles failing"]
_TIMED_FACES = 300


def workspace_with(name: str, add: Callable[[Path], object]) -> Path:
    """300-W, the low-light test faces, and what `add` imports; made once for this machine."""
    root = CACHE / name
    if not (root / "ready-for-students").exists():
        shutil.rmtree(root, ignore_errors=True)
        base_workspace().engine.dispose()
        shutil.copytree(CACHE / "workspace", root)
        add(root)
        (root / "ready-for-students").touch()
    return root


@cache
def with_aflw() -> Path:
    def add(root: Path) -> None:
        in_process(root, "import", DATA / "aflw/train", "--name", "aflw", "--split", "train")

    return workspace_with("with-aflw", add)


def trained(root: Path, name: str, method: str, *options: str) -> Path:
    return Path(in_process(root, "train", method, "--name", name, *options)["file"])


def errors_of(model: Predictor, faces: Faces, by: str = "pupil") -> Array:
    """(N,) errors in % of the inter-pupil distance, or with `box` of the size of the labelled points' outline."""
    return face_errors(
        predict_all(model, images_of(faces), faces.boxes), faces.points, bounding_box(faces.points), IBUG, by
    )


class TestFaces:
    """Every `every`th test face, read when first needed. Shut eyes are few, so the eyes are measured on all."""

    def __init__(self, every: int = 1) -> None:
        self.w300 = boxed("300w")[0].take(slice(None, None, every))
        self.dark = boxed("lowlight/test")[0].take(slice(None, None, every))
        self.aflw, self.subsets = boxed("aflw/test")

    @cached_property
    def cameras(self) -> list[Faces]:
        return [through(camera, self.w300) for camera in CAMERAS]

    def errors(self, model: Predictor) -> list[object]:
        """The cells under `ERRORS`."""
        pitched, profiles = (
            errors_of(model, self.aflw.take(self.subsets == subset), "box") for subset in ("pitch", "profile")
        )
        means = [errors_of(model, self.w300), errors_of(model, self.dark), pitched, profiles]
        return [*(float(errors.mean()) for errors in means), f"{(profiles > FAILURE).mean():.1%}"]

    def camera_errors(self, model: Predictor) -> list[float]:
        """On 300-W's test faces through each of `CAMERAS`, and the mean of those."""
        means = [float(errors_of(model, faces).mean()) for faces in self.cameras]
        return [*means, float(np.mean(means))]


def eye_cells(model: Predictor) -> list[str]:
    """Open eyes read as shut, and shut eyes caught, on all labelled test faces."""
    found, labelled = [], []
    for faces, ratios in map(labelled_eyes, EYE_FOLDERS):
        found.append(aspect_ratios(predict_all(model, images_of(faces), faces.boxes)))
        labelled.append(ratios)
    return [f"{rate:.1%}" for rate in eye_rates(np.concatenate(found), np.concatenate(labelled))]


def times_dlib(model: Predictor, faces: Faces, rounds: int = 5) -> float:
    """How many times as fast as dlib's stock model, by each one's least CPU time in alternating rounds."""

    def seconds(call: Callable[..., object], arguments: Sequence[tuple[object, ...]]) -> float:
        began = time.process_time()
        for own in arguments:
            call(*own)
        return time.process_time() - began

    stock, theirs = dlib.shape_predictor(str(STOCK_DLIB)), for_dlib(faces)
    ours = list(zip(images_of(faces), faces.boxes, strict=True))
    least = np.min([(seconds(stock, theirs), seconds(model.predict, ours)) for _ in range(rounds)], axis=0)
    return float(least[0] / least[1])


def confidence_auroc(student: Student, sets: Sequence[Faces]) -> float:
    """For held faces against lost ones, from each face's own box and from one that is moved and resized at random."""
    rng = np.random.default_rng(0)
    held: list[float | None] = []
    lost: list[float | None] = []
    for faces in sets:
        for image, box, truth in zip(images_of(faces), faces.boxes, faces.points, strict=True):
            centre = box_centre(box) + rng.normal(0, 0.3, 2) * box_size(box)
            for tried in (box, box_around(centre, box_sides(box) * np.exp(rng.normal(0, 0.3)))):
                try:
                    found = student.fit(image, tried)
                except CuratorError:  # moved out of the picture
                    continue
                miss = np.nanmean(np.linalg.norm(found.points - truth, axis=1)) / box_size(box)
                (held if miss < LOST else lost).append(found.confidence)
    return float((np.array(held)[:, None] > np.array(lost)).mean())


def _file_of(name: str) -> Path:
    if name in ROWS:
        return trained(with_aflw(), name, *ROWS[name])
    return (SHIPPED | SHIPPED_STUDENTS).get(name, Path(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--every", type=int, default=1, help="use every Nth face of 300-W")
    asked = parser.parse_args()
    faces = TestFaces(asked.every)
    rows = []
    for name in asked.models or PUBLISHED:
        file = _file_of(name)
        model = ResolvedModel.of_file(file).load()
        if isinstance(model, Student):
            auroc = f"{confidence_auroc(model, [faces.w300, faces.dark, faces.aflw]):.3f}"
            speed = f"{times_dlib(model, faces.w300.take(slice(_TIMED_FACES))):.1f}"
        else:  # a teacher takes no roll, and is far slower
            auroc = ""
            speed = f"{times_dlib(model, faces.w300.take(slice(20)), rounds=2):.2f}"
        measured = [*faces.errors(model), *faces.camera_errors(model), *eye_cells(model)]
        rows.append([f"`{name}`", *measured, auroc, speed, f"{file.stat().st_size / 1e6:.1f}"])
    header = ["model", *ERRORS, *CAMERAS, "both cameras", "open eyes read as shut", "shut eyes caught"]
    is_whole = not asked.models and asked.every == 1
    publish("students" if is_whole else "unpublished", [*header, "AUROC", "times dlib's speed", "MB"], rows)


if __name__ == "__main__":
    main()
