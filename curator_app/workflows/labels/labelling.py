"""Teacher labels for photos and faces. A person's point, edit or verdict is never replaced."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from curator_app.workflows.admin.cluster import spread
from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import keep_scheme, schemes_of, use_scheme, working_scheme
from curator_app.workflows.labels.learning import ensure_teacher
from curator_app.workflows.labels.opinions import keep_opinions, scheme_of
from curator_app.workflows.labels.scheme_teachers import teacher_for
from curator_app.workflows.models import registry
from curator_app.workflows.models.managing import choose_teacher, id_of
from curator_app.workflows.models.snapshots import LEAST_CONFIDENCE
from curator_app.workflows.pictures import brightened, face_frame
from curator_app.workflows.request import Request
from db import labelling as queries
from db.datasets import photo_image
from db.faces import FaceFilter, FaceRow, batches, find_faces, read_faces
from db.labels import NewLabel
from db.outside import outside_ids
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.images import encode_image, warp
from landmarks.schemes import IBUG
from landmarks.vocabulary import ModelKind, Source, Split, Verdict
from landmarks.wording import counted
from training.progress import Progress, part, silent

if TYPE_CHECKING:
    from curator_app.workflows.labels.labelling_tasks import Labeller, LabellingTask

SMALLEST_MIN_FACE = 12  # pixels; the detector sees such a face at twice its size
_BATCH = 12
_THUMBNAIL = 200  # pixels


@dataclass(frozen=True)
class LabelRequest(Request):
    job = "label"

    datasets: list[str] | None = None
    teacher: str | None = None
    detector: str | None = None
    min_face: float | None = None
    best: bool = False
    again: bool = False  # also redo unreviewed teacher labels, and photos with no face
    complete: bool = False  # also add the teacher's points to partial training labels
    scheduler: str | None = None


class LabelResult(TypedDict):
    teacher: str
    scheme: str
    photos: int  # searched
    no_face: int  # of those
    faces: int  # labelled or completed
    completed: int
    unsure: int  # faces whose confidence is too low to train a student before a review


def _labeller(workspace: Workspace, request: LabelRequest, teacher: str | None) -> "Labeller":
    from curator_app.workflows.labels.labelling_tasks import Labeller

    if request.min_face is not None and not request.min_face >= SMALLEST_MIN_FACE:
        raise CuratorError(f"the smallest face is at least {SMALLEST_MIN_FACE} pixels, not {request.min_face:g}")
    model = registry.resolve_teacher(workspace, teacher)
    detector = registry.detector_path(workspace, request.detector)
    labeller = Labeller(model, id_of(workspace, model), schemes_of(workspace), request.best, detector, request.min_face)
    keep_scheme(workspace, labeller.teacher.scheme)  # a teacher from another workspace brings its scheme along
    return labeller


def _is_ours_to_change(row: FaceRow, outside: list[int]) -> bool:
    """A model's label is redone only if none of it is a person's, and none an outside model's."""
    if row.source == Source.TEACHER:
        return not row.by_people.any() and row.model_id not in outside
    return row.source != Source.EDITED


def _tasks(
    workspace: Workspace, labeller: "Labeller", photos: list[int], faces: list[int]
) -> Iterator["LabellingTask"]:
    from curator_app.workflows.labels.labelling_tasks import LabellingTask

    for some in batches(photos, _BATCH):
        with workspace.read() as session:
            images = queries.photo_images(session, workspace.root, some)
        yield LabellingTask(labeller, photos=images)
    for some in batches(faces, _BATCH):
        with workspace.read() as session:
            rows = read_faces(session, workspace.root, FaceFilter(ids=some))
            outside = outside_ids(session)
        yield LabellingTask(labeller, faces=[row for row in rows if _is_ours_to_change(row, outside)])


def _store(workspace: Workspace, task: "LabellingTask", result: LabelResult) -> None:
    """What changed while the teacher worked, by a person or by another job, is left as it is."""
    for scheme in task.schemes.values():
        keep_scheme(workspace, scheme)
    with workspace.write() as session:
        searched, stored = queries.store_found(session, task.found)
        stored += queries.store_labels(session, task.labels, {row.id: row.annotation_id for row in task.faces})
        keep_opinions(session, task.labeller.model, [(face, label.opinion) for face, label in stored if label.opinion])
    result["photos"] += len(searched)
    result["no_face"] += sum(not task.found[photo] for photo in searched)
    result["faces"] += len(stored)
    result["completed"] += sum(label.opinion is None for _, label in stored)
    result["unsure"] += sum((label.confidence or 0) < LEAST_CONFIDENCE for _, label in stored)


def _completer(workspace: Workspace, request: LabelRequest, labeller: "Labeller", progress: Progress) -> "Labeller":
    """Unless a teacher is named, labels are completed to the 68 points, or to a working scheme that has them all."""
    if request.teacher:
        return labeller
    if set(working_scheme(workspace).points) > set(IBUG.points):
        return _labeller(workspace, request, ensure_teacher(workspace, progress))
    found = teacher_for(workspace, IBUG)
    return _labeller(workspace, request, found.name if found else "teacher")


def label(workspace: Workspace, request: LabelRequest, progress: Progress = silent) -> LabelResult:
    """Search the new photos for faces, and label those and the faces that have only a box.

    Unless a teacher is named, the labels are in the workspace's working scheme.
    """
    from curator_app.workflows.labels.labelling_tasks import LabellingTask
    from training.networks.running import side_by_side

    datasets = request.datasets or []
    imported = FaceFilter(datasets, sources=[Source.IMPORTED], verdicts=[Verdict.UNREVIEWED], splits=[Split.TRAIN])
    with workspace.read() as session:
        photos = queries.photos_to_search(session, datasets, request.again)
        faces = queries.faces_to_label(session, datasets, request.again)
        to_complete = find_faces(session, imported) if request.complete else []
    name = request.teacher or (ensure_teacher(workspace, part(progress, 0, 0)) if photos or faces else None)
    labeller = _labeller(workspace, request, name)
    tasks = _tasks(workspace, labeller, photos, faces)
    if to_complete:
        completer = _completer(workspace, request, labeller, part(progress, 0, 0))
        tasks = chain(tasks, _tasks(workspace, completer, [], to_complete))
        labeller = labeller if photos or faces else completer

    result = LabelResult(
        teacher=labeller.model.name,
        scheme=labeller.teacher.scheme.name,
        photos=0,
        no_face=0,
        faces=0,
        completed=0,
        unsure=0,
    )
    problems: list[str] = []
    total = sum(ceil(len(some) / _BATCH) for some in (photos, faces, to_complete))
    with closing(spread(LabellingTask.run, tasks, request.scheduler, side_by_side)) as done:
        for count, task in enumerate(done, 1):
            _store(workspace, task, result)
            problems += task.problems
            progress(count / total, "Finding faces" if task.photos else "Labelling faces")
    find_duplicates(workspace)
    if problems:
        raise CuratorError(
            f"{counted(result['faces'], 'face was', 'faces were')} labelled, but {counted(len(problems), 'picture')} "
            f"could not be read: {problems[0]}"
        )
    return result


class ChosenTeacher(TypedDict):
    teacher: str
    scheme: str


def use_teacher(workspace: Workspace, name: str) -> ChosenTeacher:
    """Label and rank with this teacher from now on, which is to work in its scheme."""
    scheme = scheme_of(registry.resolve_teacher(workspace, name))
    if scheme.points != working_scheme(workspace).points:
        keep_scheme(workspace, scheme)
        use_scheme(workspace, scheme.name)
    choose_teacher(workspace, name)
    return ChosenTeacher(teacher=name, scheme=scheme.name)


def teacher_names(workspace: Workspace) -> list[str]:
    """The workspace's own choice first."""
    trained = [model.name for model in registry.list_models(workspace, ModelKind.TEACHER)]
    return list(dict.fromkeys([registry.teacher_name(workspace), "teacher", *trained]))


def photo_thumbnail(workspace: Workspace, photo_id: int) -> bytes:
    """A small JPEG of a whole photo, brightened if it is dark."""
    with workspace.read() as session:
        image = photo_image(session, workspace.root, photo_id)
    if not image:
        raise CuratorError(f"there is no photo {photo_id}")
    pixels = image.pixels()
    whole = face_frame(np.array([0, 0, pixels.shape[1], len(pixels)]), _THUMBNAIL, context=1)
    return encode_image(brightened(warp(pixels, whole, _THUMBNAIL)))


def label_box(workspace: Workspace, image: Array, box: Array) -> NewLabel:
    """The workspace's teacher's label of a box that a person drew."""
    labeller = _labeller(workspace, LabelRequest(best=True), ensure_teacher(workspace))
    return labeller.stored(image, labeller.teacher.predict(image, box), box)
