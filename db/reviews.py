"""What reviewers do: verdicts and edits. Each is one action, and only ever appends."""

import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, insert, literal, select, update
from sqlalchemy.orm import Session

from db import queues
from db.engine import UNSYNCED
from db.faces import batches
from db.labels import NewLabel, append_labels
from db.tables.faces import Annotation, Face, Photo
from db.tables.reviews import Action, PastScore, Pins, VerdictEvent
from landmarks.errors import CuratorError
from landmarks.label import indices_of
from landmarks.vocabulary import Source, Verdict

_VERDICT_COLUMNS = ["face_id", "annotation_id", "parent_id", "value", "reason", "author", "action_id", "created_at"]
_SCORE_COLUMNS = ("score", "reason", "suspects", "ranked")


class Version(NamedTuple):
    """A face as someone saw it: the numbers of its label and of its latest verdict."""

    label: int | None
    verdict: int | None

    @classmethod
    def of(cls, face: Face) -> "Version":
        return cls(face.annotation_id, face.verdict_id)


def get_face(session: Session, face_id: int) -> Face:
    if not (face := session.get(Face, face_id)):
        raise CuratorError(f"there is no face {face_id}")
    return face


def get_photo(session: Session, photo_id: int) -> Photo:
    if not (photo := session.get(Photo, photo_id)):
        raise CuratorError(f"there is no photo {photo_id}")
    return photo


def get_label(session: Session, annotation_id: int) -> Annotation:
    if not (label := session.get(Annotation, annotation_id)):
        raise CuratorError(f"there is no label {annotation_id}")
    return label


def find_action(session: Session, token: str) -> Action | None:
    return session.scalar(select(Action).where(Action.token == token))


def begin_action(
    session: Session, author: str, kind: str, token: str | None = None, queue_id: int | None = None
) -> Action:
    action = Action(token=token or uuid.uuid4().hex, author=author, kind=kind, queue_id=queue_id)
    session.add(action)
    session.flush()
    return action


def labels_made(session: Session, action: Action) -> Sequence[Annotation]:
    return session.scalars(select(Annotation).where(Annotation.action_id == action.id)).all()


def faces_touched(session: Session, action: Action) -> list[int]:
    judged = session.scalars(select(VerdictEvent.face_id).where(VerdictEvent.action_id == action.id))
    skipped = [action.skipped_id] if action.skipped_id else []
    return sorted({*judged, *skipped, *(label.face_id for label in labels_made(session, action))})


def append_verdicts(
    session: Session,
    action: Action,
    value: ColumnElement[Any],
    reason: ColumnElement[str],
    where: Sequence[ColumnElement[bool]],
) -> list[int]:
    """In SQL alone, so that a bulk action on many faces is as quick as on few."""
    session.flush()
    replaced = case((Face.verdict != Verdict.UNREVIEWED, Face.verdict_id))
    stamp = (literal(action.author), literal(action.id), literal(time.time()))
    rows = select(Face.id, Face.annotation_id, replaced, value, reason, *stamp).where(*where)
    session.execute(insert(VerdictEvent).from_select(_VERDICT_COLUMNS, rows))
    own = VerdictEvent.action_id == action.id
    latest = (
        update(Face)
        .where(Face.id == VerdictEvent.face_id, own)
        .values(verdict_id=VerdictEvent.id, verdict=VerdictEvent.value, conflict=False)
    )
    session.execute(latest, execution_options=UNSYNCED)
    queues.follow_verdicts(session, action)
    session.expire_all()
    return list(session.scalars(select(VerdictEvent.face_id).where(own).order_by(VerdictEvent.face_id)))


def give_verdict(
    session: Session, action: Action, where: Sequence[ColumnElement[bool]], value: str, reason: str = ""
) -> list[int]:
    return append_verdicts(session, action, literal(Verdict(value).value), literal(reason), where)


def judge_faces(session: Session, action: Action, ids: Collection[int], value: Verdict, reason: str = "") -> None:
    give_verdict(session, action, [Face.id.in_(ids)], value, reason)


def labelled_by(newest_label: int) -> ColumnElement[bool]:
    """Faces whose label was there when that one was the workspace's newest."""
    return Face.annotation_id <= newest_label


def newest_label(session: Session) -> int:
    return session.scalar(select(Annotation.id).order_by(Annotation.id.desc()).limit(1)) or 0


def withdraw_verdict(session: Session, action: Action, face: Face) -> None:
    """A verdict is on one version of a label, so the next version starts unreviewed."""
    if face.verdict != Verdict.UNREVIEWED:
        judge_faces(session, action, [face.id], Verdict.UNREVIEWED)


def _keep_score(session: Session, face: Face) -> None:
    if face.annotation_id and face.ranked:
        kept = {name: getattr(face, name) for name in _SCORE_COLUMNS}
        session.merge(PastScore(annotation_id=face.annotation_id, **kept))


def pins_of(session: Session, labels: Collection[Annotation]) -> dict[int, list[int]]:
    """For each label, the points that assisted fit must leave alone."""
    pins = {label.id: _pins_by_origin(label) for label in labels}
    for some in batches(list(pins)):
        pins |= {
            row.annotation_id: row.points for row in session.scalars(select(Pins).where(Pins.annotation_id.in_(some)))
        }
    return pins


def _pins_by_origin(label: Annotation) -> list[int]:
    """For a label that was not made in the editor. One that is all people's is there to be corrected as a whole."""
    by_people = label.label.by_people
    return [] if label.source == Source.IMPORTED or by_people.all() else indices_of(by_people)


def save_edit(session: Session, action: Action, face: Face, label: NewLabel, pins: list[int], seen: Version) -> None:
    """If someone else's label or verdict came between, both stay, as a conflict. A model's label gives way."""
    current = face.annotation
    by_model_alone = bool(current and current.source == Source.TEACHER and current.action_id is None)
    label_changed = face.annotation_id != seen.label and not by_model_alone
    conflict = face.conflict or label_changed or face.verdict_id != seen.verdict
    action.overruled_id = face.annotation_id if face.annotation_id != seen.label else None
    withdraw_verdict(session, action, face)
    _keep_score(session, face)
    (made,) = append_labels(session, [(face, label)], action_id=action.id, parent_id=seen.label)
    session.add(Pins(annotation_id=made.id, points=pins))
    face.conflict = conflict


def restore(session: Session, action: Action, face: Face, old: Annotation) -> None:
    """An earlier label as a new version, with its origin, its pins and its score."""
    label = replace(NewLabel.like(old), author=action.author)
    _keep_score(session, face)
    (copy,) = append_labels(session, [(face, label)], action_id=action.id)
    session.add(Pins(annotation_id=copy.id, points=pins_of(session, [old])[old.id]))
    face.conflict = False
    if past := session.get(PastScore, old.id):
        for name in _SCORE_COLUMNS:
            setattr(face, name, getattr(past, name))


def history(session: Session, face_id: int) -> list[tuple[Annotation | VerdictEvent, str | None]]:
    """Labels and verdicts, oldest first, each with the kind of action that made it."""
    labels = select(Annotation, Action.kind).outerjoin(Action, Action.id == Annotation.action_id)
    verdicts = select(VerdictEvent, Action.kind).outerjoin(Action, Action.id == VerdictEvent.action_id)
    events: list[tuple[Annotation | VerdictEvent, str | None]] = [
        *((label, kind) for label, kind in session.execute(labels.where(Annotation.face_id == face_id))),
        *((event, kind) for event, kind in session.execute(verdicts.where(VerdictEvent.face_id == face_id))),
    ]
    return sorted(events, key=lambda pair: (pair[0].created_at, pair[0].id))
