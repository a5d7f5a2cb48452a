"""Learning while people review: the quick fit, when it is due, and what follows from it."""

from dataclasses import dataclass
from itertools import count

from filelock import FileLock

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels.anchors import adapter_of
from curator_app.workflows.labels.opinions import scheme_of
from curator_app.workflows.labels.relabelling import relabel
from curator_app.workflows.labels.scheme_teachers import take_over, teacher_for
from curator_app.workflows.labels.teacher_comparison import TeacherComparison, compare, report_of, uncompared
from curator_app.workflows.labels.teacher_fitting import FittedTeacher, rule_for, teaching_rows
from curator_app.workflows.models import managing, registry
from curator_app.workflows.request import Request
from db.learning import Corrections, corrections
from db.models import all_names
from db.workspace import Workspace
from labeling.own_points.adapter import ADAPTER
from labeling.own_points.promotion import FitVerdict
from labeling.own_points.schedule import QUICK_FIT_FACES, corrections_needed
from landmarks.arrays import Array
from landmarks.schemes import IBUG, Scheme
from landmarks.vocabulary import ModelKind, Source
from training.progress import Progress, part, silent

_CAUSE = "learnt from the labels so far"
_SWITCHED_OFF = "learning is off"  # a setting
_LAST_TRIED = "learnt up to label"  # a setting: the id of the newest correction that a fit has had
_KEPT = 2  # teachers from quick fits: the one in use, and one to go back to


def is_on(workspace: Workspace) -> bool:
    """Whether the quick fit runs by itself during review."""
    return not workspace.setting(_SWITCHED_OFF)


def switch(workspace: Workspace, on: bool) -> None:
    """Let the quick fit run by itself, or stop that."""
    workspace.set_setting(_SWITCHED_OFF, "" if on else "yes")


def corrections_in(workspace: Workspace, scheme: Scheme) -> Corrections:
    """The corrected training faces in this scheme, and how many no fit has tried yet."""
    since = int(workspace.setting(_LAST_TRIED, "0"))
    with workspace.read() as session:
        return corrections(session, [scheme.name], since)


def corrections_to_go(workspace: Workspace) -> int:
    """Until the next quick fit."""
    made = corrections_in(workspace, working_scheme(workspace))
    return max(corrections_needed(made.total - made.new) - made.new, 0)


def is_due(workspace: Workspace) -> bool:
    """Whether a quick fit should start by itself now."""
    return is_on(workspace) and not corrections_to_go(workspace)


@dataclass(frozen=True)
class LearnRequest(Request):
    job = "learn"

    fit: bool = True  # False after a change of scheme: a teacher is then fitted only if the scheme has none


def due_requests(workspace: Workspace) -> list[LearnRequest]:
    """The trigger of the quick fit."""
    return [LearnRequest()] if is_due(workspace) else []


class LearnResult(TeacherComparison):
    scheme: str
    teacher: str  # in use afterwards
    faces: int  # that the fit learnt from
    relabelled: int


def _free_name(workspace: Workspace, scheme: Scheme) -> str:
    names = (f"{scheme.name}-teacher-{number}" for number in count(1))
    with workspace.read() as session:
        used = all_names(session)
    return next(name for name in names if name not in used)


def _quick_fit(workspace: Workspace, scheme: Scheme, progress: Progress) -> LearnResult:
    made = corrections_in(workspace, scheme)
    workspace.set_setting(_LAST_TRIED, str(made.newest))  # first, so that a failure is not repeated
    find_duplicates(workspace)
    rule = rule_for(workspace, scheme)
    rows = teaching_rows(workspace, rule)
    if scheme.points == IBUG.points:  # imported labels of the network's own scheme would drown a few corrections
        rows = [row for row in rows if row.source == Source.EDITED]
    current = teacher_for(workspace, scheme)
    start = current or registry.resolve_teacher(workspace)
    fitted = FittedTeacher.of(workspace, start, scheme, rows[:QUICK_FIT_FACES], progress)
    comparison = compare(workspace, fitted, current, rule)
    name = start.name
    if comparison["promoted"]:
        report = report_of(workspace, comparison, current)
        name = fitted.register(workspace, _free_name(workspace, scheme), rule, _CAUSE, report).model.name
    take_over(workspace, name)
    _forget_old_fits(workspace, scheme)
    return LearnResult(scheme=scheme.name, teacher=name, faces=len(fitted.learnt.rows), relabelled=0, **comparison)


def _forget_old_fits(workspace: Workspace, scheme: Scheme) -> None:
    """Each holds a copy of the network. One that a user has renamed is theirs to keep."""
    fits = [
        model.name
        for model in registry.list_models(workspace, ModelKind.TEACHER)
        if model.cause == _CAUSE and model.name.rstrip("0123456789") == f"{scheme.name}-teacher-"
    ]
    for name in fits[_KEPT:]:
        if name != registry.teacher_name(workspace):
            managing.delete_model(workspace, name)


def _settle_teacher(workspace: Workspace, refit: bool, progress: Progress) -> LearnResult:
    with FileLock(workspace.folder("jobs") / "learning.lock"):
        scheme = working_scheme(workspace)
        if refit or not (teacher := teacher_for(workspace, scheme)):
            return _quick_fit(workspace, scheme, progress)
        take_over(workspace, teacher.name)
    return LearnResult(scheme=scheme.name, teacher=teacher.name, faces=0, relabelled=0, **uncompared(FitVerdict.NO_FIT))


def learn(workspace: Workspace, request: LearnRequest, progress: Progress = silent) -> LearnResult:
    """Fit a teacher to the corrections so far. If it is better, it takes over and redoes the unreviewed labels."""
    relabelled: set[int] = set()
    while True:
        result = _settle_teacher(workspace, request.fit or is_due(workspace), part(progress, 0, 0.3))
        for stored in relabel(workspace, registry.resolve_teacher(workspace), part(progress, 0.3, 1)):
            relabelled.update(stored)
            if is_due(workspace):  # the rest are better done by the next fit
                break
        if not is_due(workspace):
            result["relabelled"] = len(relabelled)
            return result


def ensure_teacher(workspace: Workspace, progress: Progress = silent) -> str:
    """The name of the workspace's teacher, once it is one of the working scheme. If need be, one is fitted now."""
    scheme = working_scheme(workspace)
    if scheme_of(registry.resolve_teacher(workspace)).points != scheme.points:
        _settle_teacher(workspace, False, progress)
    return registry.teacher_name(workspace)


def assisted_fit(workspace: Workspace, scheme: Scheme, start: Array, pinned: Array) -> Array:
    """`assist.refit`, with what the workspace's teacher has learnt of where this scheme's points lie."""
    from labeling.quality.assist import refit

    teacher = registry.resolve_teacher(workspace)
    if ADAPTER in teacher.info and scheme_of(teacher).points == scheme.points:
        return refit(start, pinned, scheme, adapter_of(teacher).places)
    return refit(start, pinned, scheme)
