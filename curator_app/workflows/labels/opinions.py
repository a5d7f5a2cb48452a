"""What a teacher saw in each face while labelling, kept so that ranking need not look again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from curator_app.workflows.models import registry
from curator_app.workflows.models.resolved import ResolvedModel
from db.faces import to_blob
from db.labels import TEACHER_IS_UNSURE
from db.scores import BY_CONFIDENCE
from db.tables.faces import Face
from db.tables.reviews import Opinion
from db.workspace import Session, Workspace
from labeling.quality.ranker import NOTHING_STANDS_OUT, WORTH_A_REASON, Finding
from landmarks.arrays import Array
from landmarks.geometry import present
from landmarks.schemes import IBUG, Scheme

if TYPE_CHECKING:
    from labeling.teacher import TeacherPrediction

KEY_LENGTH = 12  # of the part of a teacher's digest that its opinions carry
_DOUBTFUL_SHARE = 1 / 8  # of the points, marked as the least certain


def teacher_key(teacher: ResolvedModel) -> str:
    """The start of its weights' digest, under which its predictions are cached."""
    return teacher.digest[:KEY_LENGTH]


def scheme_of(teacher: ResolvedModel) -> Scheme:
    """From its file's header, so that torch is not loaded."""
    return Scheme(**teacher.info["scheme"]) if "scheme" in teacher.info else IBUG


def student_in_use(workspace: Workspace) -> ResolvedModel:
    """The champion, or else the shipped student."""
    return registry.resolve(workspace, registry.CHAMPION if registry.champion(workspace) else "student")


def opinion_of(label: "TeacherPrediction", teacher: ResolvedModel, face_id: int, box: Sequence[float]) -> Opinion:
    """A teacher's prediction in the box x0 y0 x1 y1, as a row of the cache."""
    has_own_scheme = label.ibug is not label
    return Opinion(
        face_id=face_id,
        teacher=teacher_key(teacher),
        box=list(box),
        points=to_blob(label.ibug.points),
        uncertainty=to_blob(label.ibug.uncertainty),
        confidence=label.ibug.confidence,
        hidden=np.flatnonzero(label.ibug.hidden).tolist(),
        own_points=to_blob(label.visible_points) if has_own_scheme else None,
        own_uncertainty=to_blob(label.uncertainty) if has_own_scheme else None,
    )


def own_doubt(confidence: float, points: Array, uncertainty: Array | None) -> Finding:
    """A teacher agrees with its own labels, so for those its doubt is what counts."""
    if 1 - confidence < WORTH_A_REASON:
        return Finding(1 - confidence, NOTHING_STANDS_OUT, [])
    visible = np.flatnonzero(present(points))
    doubtful = [] if uncertainty is None else visible[np.argsort(-uncertainty[visible])].tolist()
    return Finding(1 - confidence, TEACHER_IS_UNSURE, doubtful[: int(np.ceil(_DOUBTFUL_SHARE * len(visible)))])


def keep_opinions(
    session: Session, teacher: ResolvedModel, labelled: Sequence[tuple[Face, "TeacherPrediction"]]
) -> None:
    """After these faces got the teacher's own labels: keep them as its opinions, and give each a first score."""
    for face, label in labelled:
        session.merge(opinion_of(label, teacher, face.id, face.box))
        doubt = own_doubt(label.confidence, label.visible_points, label.uncertainty)
        face.score = doubt.score
        face.reason = doubt.reason
        face.suspects = doubt.suspects
        face.ranked = BY_CONFIDENCE
