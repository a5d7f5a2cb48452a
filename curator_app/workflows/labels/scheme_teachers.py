"""A teacher for any scheme, and which teacher the workspace has for each."""

from contextlib import suppress
from dataclasses import dataclass

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.labels.opinions import scheme_of
from curator_app.workflows.labels.relabelling import relabel
from curator_app.workflows.labels.teacher_comparison import TeacherComparison, compare, report_of
from curator_app.workflows.labels.teacher_fitting import FittedTeacher, rule_for, teaching_rows
from curator_app.workflows.models import registry
from curator_app.workflows.models.managing import choose_teacher
from curator_app.workflows.models.registering import BY_REQUEST
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.request import Request
from db.models import check_name
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.schemes import IBUG, Scheme
from landmarks.vocabulary import ModelKind
from training.progress import Progress, part, silent

MOST_FACES = 1000  # the error has all but stopped falling by then, and each face costs a look by the network


def teacher_for(workspace: Workspace, scheme: Scheme) -> ResolvedModel | None:
    """The teacher with these points that was chosen last, or else the shipped one or the newest."""
    in_use = registry.resolve_teacher(workspace)
    if scheme_of(in_use).points == scheme.points:
        return in_use
    trained = [model.name for model in registry.list_models(workspace, ModelKind.TEACHER)]
    unchosen = ["teacher"] if scheme.points == IBUG.points else trained
    for name in [*registry.chosen_teachers(workspace), *unchosen]:
        with suppress(CuratorError):  # its file is lost
            teacher = registry.resolve_teacher(workspace, name)
            if scheme_of(teacher).points == scheme.points:
                return teacher
    return None


def take_over(workspace: Workspace, name: str) -> None:
    """Make it the teacher of its scheme, and the one in use if the workspace works in that scheme."""
    in_use = registry.teacher_name(workspace)
    choose_teacher(workspace, name)
    if scheme_of(registry.resolve_teacher(workspace, name)).points != working_scheme(workspace).points:
        choose_teacher(workspace, in_use)


@dataclass(frozen=True)
class SchemeTeacherRequest(Request):
    job = "train scheme teacher"

    name: str
    scheme: str | None = None  # the working scheme, if left out
    start: str | None = None  # whose network it takes: the workspace's teacher's, if left out
    datasets: list[str] | None = None


class SchemeTeacherResult(TeacherComparison):
    model: str
    file: str
    scheme: str
    points: int
    snapshot: int | None
    faces: int
    error: float | None  # by cross-validation, on the points that people placed
    unit: str
    threshold: float
    against: str | None
    relabelled: int


def train_scheme_teacher(
    workspace: Workspace, request: SchemeTeacherRequest, progress: Progress = silent
) -> SchemeTeacherResult:
    """The full fit: on the scheme's imported and corrected labels, and failing those on an outside model's."""
    check_name(request.name)
    scheme = schemes_of(workspace)[request.scheme] if request.scheme else working_scheme(workspace, request.datasets)
    start = registry.resolve_teacher(workspace, request.start)
    find_duplicates(workspace)
    rule = rule_for(workspace, scheme, request.datasets or [])
    rows = teaching_rows(workspace, rule)[:MOST_FACES]
    if not rows:
        raise CuratorError(
            f"no training face has people's points in the scheme {scheme.name}; import some, or work in that scheme, "
            "label photos and correct a few"
        )
    fitted = FittedTeacher.of(workspace, start, scheme, rows, part(progress, 0, 0.9))
    progress(0.9, "Comparing on faces held out")
    current = teacher_for(workspace, scheme)
    comparison = compare(workspace, fitted, current, rule)
    registered = fitted.register(workspace, request.name, rule, BY_REQUEST, report_of(workspace, comparison, current))
    model = registered.model
    relabelled = 0
    if registered.is_new and comparison["promoted"]:
        take_over(workspace, model.name)
        if registry.teacher_name(workspace) == model.name:
            relabelled = sum(map(len, relabel(workspace, registry.resolve_teacher(workspace), part(progress, 0.9, 1))))
    report = model.report
    return SchemeTeacherResult(
        model=model.name,
        file=str(registry.file_of(workspace, model)),
        scheme=scheme.name,
        points=len(scheme),
        snapshot=model.snapshot_id,
        faces=report["faces"],
        error=report["error"],
        unit="% of the face's size",
        threshold=report["threshold"],
        against=registry.compared_with(workspace, model),
        promoted=report["promoted"],
        verdict=report["verdict"],
        gain=report.get("gain"),
        relabelled=relabelled,
    )
