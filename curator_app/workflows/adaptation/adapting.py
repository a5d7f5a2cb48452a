"""Import, label, fine-tune and compare. Each step does nothing twice, so a stopped run is finished by the next."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

from curator_app.workflows.adaptation.pictures import before_and_after
from curator_app.workflows.adaptation.teaching import FEWEST_CORRECTIONS, LabelCoverage, faces_to_correct, label_footage
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import ProblemRow, import_dataset
from curator_app.workflows.evaluation.paired import PairedResults, compare_on
from curator_app.workflows.evaluation.scoring import VerdictRow
from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import STUDENTS
from curator_app.workflows.models.managing import id_of
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import fate_counts, snapshot_rule, validation_rows
from curator_app.workflows.request import Request
from curator_app.workflows.training import versions
from curator_app.workflows.training.challenge import unseen
from curator_app.workflows.training.students import StudentRequest
from db import splits
from db.faces import FaceRow
from db.models import check_name
from db.snapshots import size_of
from db.tally import dataset_ids, photo_domains, tally
from db.workspace import Workspace
from labeling.frames import DEFAULT_FRAMES
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.vocabulary import Split, Word
from training import lineage
from training.learnable import MIN_FACES
from training.progress import Progress, part, silent

DEFAULT_START = "student-cnn"  # on an unusual camera it is far more exact than the cascade, and still fast
_HELD_OUT_SHARE = 0.15
_ENOUGH_HELD_OUT = 40  # photos


@dataclass(frozen=True)
class AdaptRequest(Request):
    job = "adapt"

    paths: list[str]  # photos, folders, zips and videos; none, to go on with what the dataset has
    name: str  # of the student, and of the dataset and the domain that hold its footage
    start: str | None = None  # by default the last version's start, or else `DEFAULT_START`
    frames: int = DEFAULT_FRAMES


class Outcome(Word):
    IMPROVED = "improved"  # the new version took the name
    UNCHANGED = "unchanged"  # nothing was new since the last run
    NOT_BETTER = "not better"  # than the last version, or than the start
    TEACHER_FAILS = "teacher fails"
    TOO_FEW_FACES = "too few faces"


# Ship the student, correct some faces, draw boxes around faces that were not found, train a detector, or add footage.
Next = Literal["ship", "correct", "draw", "detector", "add"]


class AdaptResult(TypedDict):
    model: str
    model_id: int
    start: str
    start_id: int
    outcome: Outcome
    is_adapted: bool  # False while the student of this name is its start, or a copy of it
    version: int  # of the student that has the name; 0 for that copy
    other_version: str | None  # what the version that lost the name, or failed to take it, is called
    photos: int  # in the dataset
    new_photos: int
    no_face: int  # photos
    missed: int  # those, and the photos whose only faces were added by people
    unsure: int  # photos whose labels the teacher takes to be wrong
    faces: int  # that can be trained on
    held_out: VerdictRow | None  # `first` is the start's; `second` the student's or, if that is a copy, the other's
    held_out_by_time: bool  # so the figure is for the people in the training footage only
    picture: str | None  # a JPEG of the held-out faces that gained most, before and after
    next: Next
    to_correct: list[int]  # faces, if correcting them is the next step
    terms: str
    problems: list[ProblemRow]


def name_of_start(start: ResolvedModel, student: str) -> str:
    """What an earlier run's start is called now. If it was deleted, another model may have its name."""
    if not (start.file or Path(start.name).is_file()):
        raise CuratorError(f"'{student}' started from {start.name}, which is gone; choose another start")
    return start.name


def _start_of(workspace: Workspace, request: AdaptRequest) -> ResolvedModel:
    holder = registry.find_model(workspace, request.name)
    if holder and holder.kind not in STUDENTS:
        raise CuratorError(f"'{request.name}' is a model that is no student; choose another name")
    name = request.start
    if holder and not name:
        # A student that was trained in another way is its own start, so that what it has learnt is kept.
        is_version = versions.is_version(holder)
        last = registry.parent_of(workspace, registry.of_record(workspace, holder)) if is_version else None
        name = name_of_start(last, request.name) if last else holder.name
    start = registry.resolve(workspace, name or DEFAULT_START, *STUDENTS)
    if not start.is_student:
        raise CuratorError(f"{name} is another library's file; start from the student that it was exported from")
    return start


def _paths_left(workspace: Workspace, request: AdaptRequest) -> list[str]:
    """An upload is removed once it has been imported, so a job that is run again finds it gone."""
    return [path for path in request.paths if Path(path).exists() or not workspace.is_upload(Path(path))]


def check_request(workspace: Workspace, request: AdaptRequest) -> ResolvedModel:
    """Refuse a wrong request before anything is stored. Returns the start."""
    check_name(request.name)
    paths = _paths_left(workspace, request)
    if missing := [path for path in paths if not expanded(path).exists()]:
        raise CuratorError(f"there is no file or folder at {missing[0]}")
    with workspace.read() as session:
        if not paths and not tally(session).get(request.name, {}).get("images"):
            raise CuratorError(f"'{request.name}' has no footage yet; give photos, a folder, a zip or a video")
    return _start_of(workspace, request)


def _import(workspace: Workspace, request: AdaptRequest, progress: Progress) -> tuple[int, list[ProblemRow]]:
    """How many photos were new, and the files that could not be read."""
    if not (paths := _paths_left(workspace, request)):
        return 0, []
    with workspace.read() as session:
        domains = photo_domains(session, request.name) or [request.name]
    # Importing a photo again with another domain would move it there.
    domain = domains[0] if len(domains) == 1 else None
    asked = ImportRequest(paths[0], request.name, domain=domain, frames=request.frames, more_paths=paths[1:])
    imported = import_dataset(workspace, asked, progress)
    return imported["images"], imported["problems"]


def _hold_out(workspace: Workspace, dataset: str, labels: LabelCoverage) -> None:
    """An import's small validation share is too few faces to tell two models apart, and may have none."""
    with_faces = {row.photo_id for row in labels.rows}
    with workspace.write() as session:
        (dataset_id,) = dataset_ids(session, [dataset])
        share = min(_HELD_OUT_SHARE, _ENOUGH_HELD_OUT / max(len(with_faces), 1))
        if move := splits.plan_held_out(session, dataset_id, share, Split.VALIDATION, with_faces):
            splits.apply_move(session, move, f"Photos of {dataset} held out for adapting")


def _compare(
    workspace: Workspace, start: ResolvedModel, student: ResolvedModel, rows: list[FaceRow]
) -> PairedResults | None:
    rows = unseen(workspace, rows, start, student)
    return compare_on(workspace, start.load(), student.load(), rows) if rows else None


def _refusal(labels: LabelCoverage, training_faces: int, held_out: list[FaceRow]) -> Outcome | None:
    """Why nothing should be trained, if so."""
    if labels.teacher_fails:
        return Outcome.TEACHER_FAILS
    return Outcome.TOO_FEW_FACES if training_faces < MIN_FACES or not held_out else None


def _is_behind(paired: PairedResults | None) -> bool:
    """An earlier version may be worse than the start on footage that was added since."""
    return paired is not None and (paired.overall["second"] or 0) > (paired.overall["first"] or 0)


def is_mostly_missed(missed: int, photos: int) -> bool:
    """Whether the detector finds so few faces that a gain on those says little about the footage."""
    return missed > photos / 2


def _next_step(outcome: Outcome, has_gained: bool, labels: LabelCoverage) -> Next:
    is_missed = is_mostly_missed(labels.missed, labels.photos)
    must_draw = is_missed and labels.no_face > 0
    if has_gained and outcome != Outcome.TEACHER_FAILS:
        if not is_missed:
            return "ship"
        return "draw" if must_draw and labels.hand_boxed < FEWEST_CORRECTIONS else "detector"
    if outcome != Outcome.TOO_FEW_FACES and labels.unreviewed:
        return "correct"
    return "draw" if must_draw else "add"


def adapt(workspace: Workspace, request: AdaptRequest, progress: Progress = silent) -> AdaptResult:
    """From photos or videos to a student that is better on them. The start stands in until one is.

    Run again under the same name, it makes a new version, which takes the name if it is better.
    """
    name = request.name
    start = check_request(workspace, request)
    new_photos, problems = _import(workspace, request, part(progress, 0, 0.15))
    labels = label_footage(workspace, name, part(progress, 0.15, 0.6))
    _hold_out(workspace, name, labels)
    rule = snapshot_rule(workspace, [name])
    faces = size_of(fate_counts(workspace, rule))
    held_out = unseen(workspace, validation_rows(workspace, rule), start)

    other_version = None
    if outcome := _refusal(labels, faces, held_out):
        versions.ensure_version(workspace, name, start)
    else:
        asked = StudentRequest(start.kind, name, datasets=[name], start=start.name, cause="adapted to footage")
        version = versions.train_version(workspace, asked, start, held_out, part(progress, 0.6, 0.97))
        other_version = version.other
        outcome = Outcome.NOT_BETTER
        if version.has_name:
            outcome = Outcome.IMPROVED if version.took_name else Outcome.UNCHANGED

    progress(0.97, "Comparing with the start")
    student = registry.resolve(workspace, name)
    number = versions.number_of(student.record)
    start = registry.by_id(workspace, start.id) if start.record and start.id else start  # it may have lost the name
    is_adapted = number > 0 and student.digest != start.digest
    tuned = registry.resolve(workspace, other_version) if other_version and not is_adapted else student
    is_comparable = (is_adapted or other_version) and not labels.teacher_fails
    paired = _compare(workspace, start, tuned, held_out) if is_comparable else None
    step = _next_step(outcome, is_adapted and not _is_behind(paired), labels)
    picture = paired and before_and_after(workspace, paired)
    with workspace.read() as session:
        by_time = splits.held_out_by_time(session, dataset_ids(session, [name]), Split.VALIDATION)
    return AdaptResult(
        model=name,
        model_id=id_of(workspace, student),
        start=start.name,
        start_id=id_of(workspace, start),
        outcome=outcome,
        is_adapted=is_adapted,
        version=number,
        other_version=other_version,
        photos=labels.photos,
        new_photos=new_photos,
        no_face=labels.no_face,
        missed=labels.missed,
        unsure=labels.unsure,
        faces=faces,
        held_out=paired.overall if paired else None,
        held_out_by_time=by_time,
        picture=str(picture) if picture else None,
        next=step,
        to_correct=faces_to_correct(workspace, name) if step == "correct" else [],
        terms=lineage.verdict(lineage.from_json(student.info["lineage"]))[0],
        problems=problems,
    )
