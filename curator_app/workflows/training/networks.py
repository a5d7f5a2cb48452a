"""Training teachers and detectors. A stopped training goes on from its checkpoint when it is run again."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar

import numpy as np

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.labels.scheme_teachers import SchemeTeacherRequest, SchemeTeacherResult, train_scheme_teacher
from curator_app.workflows.models import registry
from curator_app.workflows.models.registering import Recipe, Trained, make_and_register, train_resumably
from curator_app.workflows.models.snapshots import LoadedSnapshot, as_faces, snapshot_rule, validation_rows
from curator_app.workflows.request import Request
from db.labelling import BoxedPhoto, boxed_photos
from db.schemes import leading_schemes
from db.snapshots import PEOPLE_ONLY
from db.store import digest_of
from db.workspace import Workspace
from labeling import load_teacher
from labeling.scenes import MOST_SCENES, Scene, mine
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.geometry import present
from landmarks.schemes import IBUG, Scheme
from landmarks.vocabulary import ModelKind
from training.faces import Faces
from training.model_file import read_model, write_model
from training.progress import Progress, part, silent

if TYPE_CHECKING:
    from labeling.detector_training import DetectorSettings
    from labeling.teacher_training import TeacherSettings
    from training.networks.fitting import Run

Settings = TypeVar("Settings", "TeacherSettings", "DetectorSettings")
_FINE_TUNING = {"steps": 150, "batch": 16, "rate": 1.5e-4}  # most of the gain comes in the first 50 steps
_DETECTOR_FINE_TUNING = {"steps": 600, "rate": 1.5e-4}
_FACES_TO_CALIBRATE = 100  # with fewer validation faces, a fine-tuned teacher keeps its start's calibration


class NetworkChanges(TypedDict, total=False):
    """Settings that differ from the usual ones."""

    trunk: str  # a teacher's only
    steps: int
    batch: int
    rate: float
    imagenet: bool
    seed: int


@dataclass(frozen=True)
class TeacherRequest(Request):
    job = "train teacher"

    name: str
    start: str | None = None
    datasets: list[str] | None = None
    min_confidence: float = PEOPLE_ONLY  # a lower one is self-training
    changes: NetworkChanges | None = None
    scenes: list[str] | None = None  # datasets of whole photos with every face boxed
    workers: int | None = None
    scheme: str | None = None


@dataclass(frozen=True)
class DetectorRequest(Request):
    job = "train detector"

    name: str
    datasets: list[str] | None = None
    changes: NetworkChanges | None = None
    start: str | None = None
    scenes: list[str] | None = None
    workers: int | None = None


@dataclass(frozen=True)
class AddTeacherRequest(Request):
    job = "add teacher"

    path: str
    name: str


class NetworkResult(TypedDict):
    model: str
    trained: bool  # False if this very model existed already
    snapshot: int | None
    faces: int
    scenes: int
    curve: list[dict[str, float]]
    threshold: NotRequired[float]  # a teacher's


class AddedTeacher(TypedDict):
    model: str
    trained: bool
    threshold: float


def _validation(workspace: Workspace, datasets: list[str] | None = None, required: bool = True) -> Faces:
    rows = validation_rows(workspace, snapshot_rule(workspace, datasets, IBUG.name, PEOPLE_ONLY), by_people=True)
    if required and not rows:
        raise CuratorError("this needs validation faces with imported, edited or accepted labels, and there are none")
    return as_faces(workspace, rows, IBUG)


def _boxed_validation(workspace: Workspace, datasets: list[str] | None) -> Faces:
    """A detector needs only a face's place, so the teacher's labels count too."""
    return as_faces(workspace, validation_rows(workspace, snapshot_rule(workspace, datasets, IBUG.name)), IBUG)


def _settings(usual: Settings, changes: NetworkChanges | None, defaults: dict[str, float]) -> Settings:
    chosen: dict[str, Any] = {**defaults, **(changes or {})}
    if unknown := chosen.keys() - {setting.name for setting in fields(usual)}:
        raise CuratorError(f"this kind of model has no setting '{unknown.pop()}'")
    return replace(usual, **chosen)


def _scene_photos(workspace: Workspace, datasets: list[str]) -> dict[str, list[BoxedPhoto]]:
    find_duplicates(workspace)
    chosen = {}
    for name in datasets:
        with workspace.read() as session:
            photos = boxed_photos(session, workspace.root, name)
        if not photos:
            raise CuratorError(f"'{name}' has no training photo with boxed faces, so it gives no scenes")
        by_chance = sorted(photos, key=lambda photo: photo.image.digest)
        chosen[name] = by_chance[: MOST_SCENES // len(datasets)]
    return chosen


def _read_scene(photo: BoxedPhoto) -> Scene:
    return Scene.of(photo.image.pixels(), np.array(photo.boxes), np.array(photo.valid))


def _train(
    workspace: Workspace,
    request: TeacherRequest | DetectorRequest,
    recipe: Recipe,
    min_confidence: float,
    validation_faces: Callable[[], Faces],
    train: Callable[[LoadedSnapshot, Faces, list[Scene], "Run", Progress], Trained],
    progress: Progress,
) -> NetworkResult:
    """`train` gets the snapshot, the validation faces, the scenes, how to run, and its share of the progress."""
    from labeling.detector import load_detector
    from training.networks.fitting import Run

    photos = _scene_photos(workspace, sorted(set(request.scenes or [])))
    everyone = [photo for own in photos.values() for photo in own]
    settings = dict(recipe.settings)
    if photos:
        boxes = json.dumps([(photo.image.digest, photo.boxes, photo.valid) for photo in everyone])
        settings |= {"scenes": list(photos), "scene_digest": digest_of(boxes.encode())[:12]}

    def on_snapshot(frozen: LoadedSnapshot, checkpoint: Path) -> Trained:
        validation = validation_faces()
        scenes: list[Scene] = []
        for own in photos.values():
            scenes += mine([partial(_read_scene, photo) for photo in own], load_detector(), part(progress, 0, 0.02))
        return train(frozen, validation, scenes, Run(checkpoint, request.workers), part(progress, 0.02, 1))

    images = [photo.image_id for photo in everyone]
    recipe = replace(recipe, settings=settings, other_datasets=list(photos), other_images=images, mean_face=True)
    rule = snapshot_rule(workspace, request.datasets, IBUG.name, min_confidence)
    made = train_resumably(workspace, recipe, rule, on_snapshot)
    result = NetworkResult(
        model=request.name,
        trained=made.is_new,
        snapshot=made.model.snapshot_id,
        faces=made.faces,
        scenes=len(everyone),
        curve=made.model.report["curve"],
    )
    if "threshold" in made.model.report:
        result["threshold"] = made.model.report["threshold"]
    return result


def _adapted_scheme(workspace: Workspace, request: TeacherRequest) -> Scheme | None:
    """The scheme to fit on top of the network, or None if the network itself is to be trained."""
    changed = (request.changes or {}).keys() - {"imagenet", "seed"}
    is_for_network = bool(changed or request.scenes or request.workers or request.min_confidence < PEOPLE_ONLY)
    if not request.scheme:
        with workspace.read() as session:
            has_68 = IBUG.name in leading_schemes(session, request.datasets or [])
        scheme = working_scheme(workspace, request.datasets)
        return None if is_for_network or has_68 or scheme is IBUG else scheme
    scheme = schemes_of(workspace)[request.scheme]
    if is_for_network and scheme is not IBUG:
        raise CuratorError(
            f"a teacher of the scheme {scheme.name} is fitted on top of the network, so it takes no steps, batch, "
            "rate, trunk, scenes, workers or lowest confidence; leave those out, or the scheme to train the network"
        )
    return None if is_for_network else scheme


def train_teacher(
    workspace: Workspace, request: TeacherRequest, progress: Progress = silent
) -> NetworkResult | SchemeTeacherResult:
    """Train or fine-tune a teacher's network, or fit an adapter on top of it for a scheme that needs one."""
    if scheme := _adapted_scheme(workspace, request):
        on_top = SchemeTeacherRequest(request.name, scheme.name, request.start, request.datasets)
        return train_scheme_teacher(workspace, on_top, progress)
    return train_network(workspace, request, progress)


def train_network(workspace: Workspace, request: TeacherRequest, progress: Progress) -> NetworkResult:
    """The teacher's network itself, which has the 68 points."""
    from labeling import teacher_training
    from labeling.teacher import Teacher
    from labeling.trials import calibrate

    starts = [registry.resolve_teacher(workspace, request.start)] if request.start else []
    settings = _settings(teacher_training.TeacherSettings(), request.changes, _FINE_TUNING if starts else {})
    if starts:
        settings = replace(settings, trunk=starts[0].info["trunk"])

    def train(
        frozen: LoadedSnapshot, validation: Faces, scenes: list[Scene], run: "Run", progress: Progress
    ) -> Trained:
        has_point = {
            name: present(scheme.convert(np.zeros((len(scheme), 2)), IBUG))
            for name, scheme in schemes_of(workspace).items()
        }
        in_scheme = np.array([has_point[str(row.scheme)] for row in frozen.rows])
        data = teacher_training.TeacherData(frozen.faces, validation, in_scheme, scenes)
        start = Teacher.load(starts[0].path) if starts else None
        teacher = teacher_training.train_teacher(data, settings, start, run, part(progress, 0, 0.95))
        if not start or len(validation) >= _FACES_TO_CALIBRATE:
            calibrate(teacher, validation, part(progress, 0.95, 1))
        return Trained(teacher.save, {"curve": teacher.info["curve"], "threshold": teacher.calibration.threshold})

    imagenet = settings.imagenet and settings.trunk == "light" and not starts
    recipe = Recipe(request.name, ModelKind.TEACHER, asdict(settings), starts=starts, imagenet=imagenet)
    validation = partial(_validation, workspace, request.datasets, required=not starts)
    return _train(workspace, request, recipe, request.min_confidence, validation, train, progress)


def train_detector(workspace: Workspace, request: DetectorRequest, progress: Progress = silent) -> NetworkResult:
    """Train or fine-tune a face detector, and register it."""
    from labeling import detector_training

    starts = [registry.resolve(workspace, request.start, ModelKind.DETECTOR)] if request.start else []
    settings = _settings(detector_training.DetectorSettings(), request.changes, _DETECTOR_FINE_TUNING if starts else {})

    def train(
        frozen: LoadedSnapshot, validation: Faces, scenes: list[Scene], run: "Run", progress: Progress
    ) -> Trained:
        start = read_model(starts[0].path) if starts else None
        file = detector_training.train_detector(frozen.faces, validation, scenes, settings, start, run, progress)
        return Trained(partial(write_model, model=file), {"curve": file.info["curve"]})

    imagenet = settings.imagenet and not starts
    recipe = Recipe(request.name, ModelKind.DETECTOR, asdict(settings), starts=starts, imagenet=imagenet)
    validation = partial(_boxed_validation, workspace, request.datasets)
    return _train(workspace, request, recipe, PEOPLE_ONLY, validation, train, progress)


def add_teacher(workspace: Workspace, request: AddTeacherRequest, progress: Progress = silent) -> AddedTeacher:
    """Take in the DAN authors' weights, and calibrate their confidence on the workspace's validation faces."""
    from labeling.teacher import Teacher
    from labeling.trials import calibrate

    path = expanded(request.path)
    if not path.is_file():
        raise CuratorError(f"there is no file at {path}")

    def make() -> Trained:
        teacher = Teacher.from_dan_npz(path, load_teacher().shapes)
        calibrate(teacher, _validation(workspace), progress)
        return Trained(teacher.save, {"threshold": teacher.calibration.threshold})

    recipe = Recipe(request.name, ModelKind.TEACHER, {"weights": path.name}, cause="added from a file")
    made = make_and_register(workspace, recipe, make)
    return AddedTeacher(model=request.name, trained=made.is_new, threshold=made.model.report["threshold"])
