"""Scoring labels for review: how likely each is wrong, and how much a student has to learn from its face."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypedDict, cast

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.labels.anchors import readable_pictures
from curator_app.workflows.labels.label_scoring import LabelScorer, is_known, learning_value
from curator_app.workflows.labels.opinions import opinion_of, scheme_of, student_in_use, teacher_key
from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.models.snapshots import as_faces
from curator_app.workflows.request import Request
from db import queues, scores
from db.faces import FaceFilter, FaceRow, batches, read_faces, traits_of
from db.scores import Outlier, Score
from db.tables.reviews import Opinion
from db.workspace import Workspace
from labeling.quality.evidence import comparable
from labeling.quality.ranker import Ranker
from labeling.quality.variety import varied_first
from landmarks.arrays import Array
from landmarks.schemes import IBUG, Scheme, Schemes
from landmarks.vocabulary import Source, Verdict
from training.predictor import Predictor
from training.progress import Progress, part, silent

if TYPE_CHECKING:
    from labeling.teacher import Teacher, TeacherPrediction

BATCH = 16  # faces that the teacher looks at together
_FEWEST_TO_TRAIN = 20  # faces, so that each of the two students has ten
_MOST_TO_TRAIN = 6000
_QUICK_STUDENT = {"views": 5000, "samples": 40_000, "stages": 6, "tree_samples": 2500}  # it need only see gross faults
_TRAINING_SHARE = 0.2  # of the progress bar
_VARIED = 500  # faces ordered for variety; the rest follow by disagreement alone
_UNREADABLE = Score(score=1, reason="its picture cannot be read", suspects=[], ranked="unreadable")

_Scored = list[tuple[FaceRow, Score, Opinion | None]]


@dataclass(frozen=True)
class RankRequest(Request):
    job = "rank"

    datasets: list[str] | None = None
    new_only: bool = False  # leave the scores that an earlier teacher gave


class Ranked(TypedDict):
    scored: int


def _half(row: FaceRow) -> int:
    return int(row.image.digest[:4], 16) % 2


def _unseen_students(workspace: Workspace, scheme: Scheme, progress: Progress) -> Callable[[FaceRow], Predictor] | None:
    """For each face, a student that did not train on it: a quick one for each half of the scheme's faces."""
    from training.cascade.settings import preset
    from training.cascade.trainer import train_student

    with workspace.read() as session:
        ids = scores.in_scheme(session, scheme.name, _MOST_TO_TRAIN)
        rows = read_faces(session, workspace.root, FaceFilter(ids=ids)) if ids else []
    halves = [[row for row in rows if _half(row) != half] for half in (0, 1)]
    if len(rows) < _FEWEST_TO_TRAIN or not all(halves):
        return None
    settings = preset("ert", "fast", **_QUICK_STUDENT)
    students = [
        train_student(as_faces(workspace, others, scheme), settings, None, part(progress, half / 2, (half + 1) / 2))
        for half, others in enumerate(halves)
    ]
    return lambda row: students[_half(row)]


def _scorer(
    workspace: Workspace, teacher: ResolvedModel, pending: Sequence[scores.UnscoredFace], progress: Progress
) -> LabelScorer:
    schemes = schemes_of(workspace)
    # Two students are not worth training for a label that a person has just corrected.
    names = sorted({str(face.scheme) for face in pending if face.source != Source.EDITED})
    unknown = [schemes[name] for name in names if not is_known(schemes[name], scheme_of(teacher))]
    trained = {scheme.name: _unseen_students(workspace, scheme, progress) for scheme in unknown}
    students = {name: student for name, student in trained.items() if student}
    return LabelScorer(_ranker(), schemes, teacher_key(teacher), scheme_of(teacher), students)


_ranker = cache(Ranker.load)


def _predict(
    teacher: "Teacher", rows: Sequence[FaceRow], images: Sequence[Array], schemes: Schemes
) -> list["TeacherPrediction"]:
    """A face whose label lies on its side is looked at both ways, since the label may be what is wrong."""
    labels = teacher.predict_ibug(images, [row.box for row in rows], best=False)
    for index, row in enumerate(rows):
        points = schemes[str(row.scheme)].convert(np.asarray(row.points), IBUG)
        if comparable(points) and (roll := teacher.roll_of(points)):
            (rolled,) = teacher.predict_ibug([images[index]], [row.box], best=False, rolls=[roll])
            labels[index] = max(labels[index], rolled, key=lambda label: label.confidence)
    return teacher.in_scheme(images, labels)


def _fresh_opinions(
    teacher: ResolvedModel,
    rows: Sequence[FaceRow],
    pictures: dict[int, Array],
    kept: dict[int, Opinion],
    schemes: Schemes,
) -> dict[int, Opinion]:
    """For the faces that have none of this teacher's in their box. For an edit, any teacher's will do."""

    def serves(row: FaceRow, opinion: Opinion | None) -> bool:
        if not opinion or opinion.box != row.box.tolist():
            return False
        return opinion.teacher == teacher_key(teacher) or row.source == Source.EDITED

    unseen = [row for row in rows if row.id in pictures and not serves(row, kept.get(row.id))]
    if not unseen:
        return {}
    labels = _predict(cast("Teacher", teacher.load()), unseen, [pictures[row.id] for row in unseen], schemes)
    return {
        row.id: opinion_of(label, teacher, row.id, row.box.tolist()) for row, label in zip(unseen, labels, strict=True)
    }


def _score_batch(workspace: Workspace, teacher: ResolvedModel, scorer: LabelScorer, ids: list[int]) -> _Scored:
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(ids=ids, labelled=True))
        kept = scores.opinions_of(session, ids)
    pictures = readable_pictures(rows)
    fresh = _fresh_opinions(teacher, rows, pictures, kept, scorer.schemes)
    student = student_in_use(workspace)
    scored: _Scored = [(row, _UNREADABLE, None) for row in rows if row.id not in pictures]
    for row in (row for row in rows if row.id in pictures):
        opinion = fresh.get(row.id) or kept[row.id]
        found = scorer.finding(row, pictures[row.id], opinion)
        score = Score(score=found.score, reason=found.reason, suspects=found.suspects, ranked=scorer.teacher_key)
        if row.source != Source.EDITED:  # an edit changes nothing that a student or the teacher sees
            score["learning_value"] = learning_value(student.load(), row, pictures[row.id], opinion)
        scored.append((row, score, fresh.get(row.id)))
    return scored


def _in_batches(score: Callable[[list[int]], _Scored], ids: Sequence[int]) -> Generator[_Scored, None, None]:
    if len(ids) <= BATCH:  # these may well have their opinions, and then torch is never loaded
        yield score(list(ids))
        return
    from training.networks.running import keep_freed_memory, side_by_side

    keep_freed_memory()
    yield from side_by_side(score, batches(ids, BATCH))


def rank(workspace: Workspace, request: RankRequest, progress: Progress = silent) -> Ranked:
    """Score every label that this teacher has not scored yet."""
    teacher = registry.resolve_teacher(workspace)
    where = FaceFilter(request.datasets or [], labelled=True)
    with workspace.read() as session:
        pending = scores.pending(session, where, None if request.new_only else teacher_key(teacher))
    if pending:
        scorer = _scorer(workspace, teacher, pending, part(progress, 0, _TRAINING_SHARE))
        weighing = part(progress, _TRAINING_SHARE if scorer.students else 0, 1)
        ids = [face.id for face in pending]
        with closing(_in_batches(lambda some: _score_batch(workspace, teacher, scorer, some), ids)) as scored:
            for done, batch in enumerate(scored, 1):
                with workspace.write() as session:
                    for row, score, opinion in batch:
                        scores.store(session, row, score, opinion)
                weighing(min(1, done * BATCH / len(ids)), "Looking for wrong labels")
    if any(face.source != Source.EDITED for face in pending):
        _vary_learning_order(workspace, where)
    with workspace.write() as session:
        queues.take_up_scores(session)
    return Ranked(scored=len(pending))


def _vary_learning_order(workspace: Workspace, where: FaceFilter) -> None:
    """Reorder the most instructive faces so that like does not follow like. They keep the same set of values."""
    with workspace.write() as session:
        faces = scores.first_faces(session, where, "most to learn from", _VARIED)
        values = np.array([face.learning_value for face in faces])
        order = varied_first(traits_of(faces), values, len(faces))
        for index, value in zip(order, np.sort(values)[::-1], strict=True):
            faces[index].learning_value = float(value)


def outliers(
    workspace: Workspace, datasets: list[str] | None, order: str = "least trusted", limit: int | None = None
) -> list[Outlier]:
    """The labelled faces that are not rejected, with their scores, in one of `db.faces.ORDERS`."""
    where = FaceFilter(datasets or [], verdicts=[Verdict.UNREVIEWED, Verdict.ACCEPTED], labelled=True)
    with workspace.read() as session:
        return scores.outliers(session, where, order, limit)


def score_new_labels(workspace: Workspace) -> list[RankRequest]:
    """The trigger of ranking. A few new labels are scored here, since a job takes seconds to start; more need a job."""
    request = RankRequest(new_only=True)
    with workspace.read() as session:
        waiting = len(scores.new_labels(session, BATCH + 1))
    if 0 < waiting <= BATCH:
        rank(workspace, request)
    return [request] if waiting > BATCH else []
