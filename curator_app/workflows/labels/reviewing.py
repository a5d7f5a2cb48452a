"""What a reviewer does: verdicts, edits and undo. Each call is one entry of the log, saved before it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from curator_app.workflows.admin.accounts import User
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.labels import history
from curator_app.workflows.labels.editing import Edit, Points, converted, edited
from db import changes, gallery, queues, reviews, undo
from db.changes import FaceVersion
from db.faces import FaceFilter
from db.labels import append_labels, new_face
from db.leaks import mark_leaks
from db.queues import SessionSummary
from db.store import StoredImage
from db.tables.faces import Face, Image
from db.tables.log import ChangeKind, LogEntry
from db.tables.reviews import Queue, VerdictEvent
from db.workspace import Session, Workspace
from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import box_iou, checked_box
from landmarks.pose import pose_columns
from landmarks.vocabulary import Source, Verdict

# What a writer saw of a face: its whole version, or only its label's number, or None for whatever is current.
Seen = FaceVersion | int | None
_SAME_FACE_IOU = 0.5  # a drawn box that overlaps a face's this much is that face
_LONGEST_REASON = 200


class ActionResult(TypedDict):
    token: str
    faces: list[int]
    labels: dict[int, int]  # each face's new label, if it got one
    late: bool  # the label went into the history only, since a person had changed the face


class ChangedSinceSeen(CuratorError):
    """A person has changed the face since the version that a write named."""


def _version(face: Face, seen: Seen) -> FaceVersion:
    return seen if isinstance(seen, FaceVersion) else FaceVersion(seen or face.annotation_id, face.verdict_id)


def _check_not_late(session: Session, face: Face, seen: FaceVersion) -> None:
    if changes.is_late(session, face, seen):
        raise ChangedSinceSeen(history.what_changed(session, face))


def _on_picture(box: BoxLike, image: Image) -> Array:
    checked = np.array(checked_box(box))
    if box_iou(checked, np.array([0, 0, image.width - 1, image.height - 1])) == 0:
        raise CuratorError("the box must stay on the picture")
    return checked


def _bring_back_seen(session: Session, change: LogEntry, face: Face, seen: FaceVersion, verdict: Verdict) -> None:
    """A verdict is on the label that its author saw, also when a model has replaced that label since."""
    if seen.label == face.annotation_id:
        return
    if seen.label:
        reviews.restore(session, change, face, reviews.get_label(session, seen.label, of=face))
    elif verdict == Verdict.ACCEPTED:  # they saw a bare box
        raise ChangedSinceSeen(history.what_changed(session, face))


@dataclass(frozen=True)
class Reviewer:
    """One person's actions. A `token` makes a request that is sent twice act once."""

    workspace: Workspace
    name: str
    queue_id: int | None = None  # the session that they are working in, which is as far as their undo reaches

    def _act(self, kind: ChangeKind, token: str | None, work: Callable[[Session, LogEntry], object]) -> ActionResult:
        with self.workspace.write() as session:
            change = changes.find_entry(session, token) if token else None
            if not change:
                queue = queues.find_queue(session, self.queue_id)
                change = changes.add_entry(session, kind, token, author=self.name, queue_id=queue.id if queue else None)
                work(session, change)
                self._measure_poses(session, change)
                queues.follow_progress(session)
            done = ActionResult(
                token=change.token,
                faces=reviews.faces_touched(session, change),
                labels={label.face_id: label.id for label in reviews.labels_made(session, change)},
                late=change.kind == ChangeKind.LATE_EDIT,
            )
            if not change.undoes:
                changes.finish_change(session, change.id)
            return done

    def _measure_poses(self, session: Session, change: LogEntry) -> None:
        for label in reviews.labels_made(session, change):
            if not label.passed_over:
                face = reviews.get_face(session, label.face_id)
                scheme = schemes_of(self.workspace)[label.scheme]
                size = (face.image.width, face.image.height)
                for name, value in pose_columns(label.label.points, scheme, size).items():
                    setattr(face, name, value)

    def _repeats(
        self, latest: VerdictEvent | None, face: Face, seen: FaceVersion, verdict: Verdict, reason: str
    ) -> bool:
        """Whether this person has just given the face this verdict, as in a double click."""
        if not latest or face.conflict or seen.label != face.annotation_id:
            return False
        return (latest.author, latest.value) == (self.name, verdict) and reason in ("", latest.reason)

    def judge(
        self, faces: Mapping[int, Seen], verdict: str, reason: str = "", token: str | None = None
    ) -> ActionResult:
        """Give faces, by id, a verdict. If a person has changed any of them since it was seen, none is judged."""
        value = Verdict(verdict)
        reason = reason.strip()
        if len(reason) > _LONGEST_REASON:
            raise CuratorError(f"a reason has at most {_LONGEST_REASON} characters")

        def work(session: Session, change: LogEntry) -> None:
            rows = gallery.every_face(session, faces)
            latest = gallery.verdicts_of(session, rows)
            judged = []
            for face in rows:
                seen = _version(face, faces[face.id])
                if not self._repeats(latest.get(face.id), face, seen, value, reason):
                    _check_not_late(session, face, seen)
                    _bring_back_seen(session, change, face, seen, value)
                    judged.append(face.id)
            reviews.judge_faces(session, change, judged, value, reason)

        return self._act(ChangeKind(value), token, work)

    def accept_confident(self, where: FaceFilter, confidence: float, newest_label: int | None = None) -> ActionResult:
        """Accept the `confident` faces, but for those that wait to be corrected for a test set.

        Labels after `newest_label` came too late for the person to have been shown their count, and are left.
        """
        chosen = confident(where, confidence)
        counted = [] if newest_label is None else [reviews.labelled_by(newest_label)]

        def work(session: Session, change: LogEntry) -> None:
            if chosen:
                wanted = [*chosen.conditions(session), *counted, ~queues.is_in_test_set()]
                reviews.give_verdict(session, change, wanted, Verdict.ACCEPTED)

        return self._act(ChangeKind.ACCEPT_CONFIDENT, None, work)

    def edit(self, face_id: int, seen: Seen, points: Points, box: BoxLike, token: str | None = None) -> ActionResult:
        """`save` (L, 2) points and a box, in pixels. Each point that differs from the seen label's is this person's."""
        return self.save(face_id, seen, Edit(points, box), token)

    def save(self, face_id: int, seen: Seen, edit: Edit, token: str | None = None) -> ActionResult:
        """Store an edit of the seen label. If a person has changed the face since, it goes into the history only."""

        def work(session: Session, change: LogEntry) -> None:
            face = reviews.get_face(session, face_id)
            version = _version(face, seen)
            base = reviews.get_label(session, version.label, of=face) if version.label else None
            _on_picture(edit.box, face.image)
            scheme = schemes_of(self.workspace)[base.scheme] if base else working_scheme(self.workspace)
            pins = reviews.pins_of(session, [base])[base.id] if base else []
            label, pins = edited(base, pins, edit, scheme, self.name)
            store = reviews.save_late_edit if changes.is_late(session, face, version) else reviews.save_edit
            store(session, change, face, label, pins, version.label)

        return self._act(ChangeKind.EDIT, token, work)

    def convert(self, face_id: int, seen: Seen = None, token: str | None = None) -> ActionResult:
        """Put the seen label into the working scheme, so that the points which it lacks can be placed."""

        def work(session: Session, change: LogEntry) -> None:
            face = reviews.get_face(session, face_id)
            version = _version(face, seen)
            _check_not_late(session, face, version)
            base = reviews.get_label(session, version.label, of=face) if version.label else None
            target = working_scheme(self.workspace)
            if not base or base.scheme == target.name:
                raise CuratorError(f"this face is in the scheme {target.name} already")
            pins = reviews.pins_of(session, [base])[base.id]
            label, pins = converted(base, pins, schemes_of(self.workspace)[base.scheme], target, self.name)
            reviews.save_edit(session, change, face, label, pins, base.id)

        return self._act(ChangeKind.EDIT, token, work)

    def keep_current(self, face_id: int, seen: Seen = None, token: str | None = None) -> ActionResult:
        """Settle a conflict in favour of the current label and its verdict. `restore` chooses the late edit."""

        def work(session: Session, change: LogEntry) -> None:
            face = reviews.get_face(session, face_id)
            _check_not_late(session, face, _version(face, seen))
            changes.update_rows(session, change.id, Face, {face_id: {"conflict": False}})

        return self._act(ChangeKind.KEEP_CURRENT, token, work)

    def add_face(self, photo_id: int, box: BoxLike, token: str | None = None) -> ActionResult:
        """Add a face that the detector missed, in the box x0 y0 x1 y1. The teacher gives it its first points."""
        from curator_app.workflows.labels.labelling import label_box

        with self.workspace.read() as session:
            image = reviews.get_photo(session, photo_id).image
        drawn = _on_picture(box, image)
        label = label_box(self.workspace, StoredImage.of(self.workspace.root, image).pixels(), drawn)

        def work(session: Session, change: LogEntry) -> None:
            for other in gallery.faces_of_photo(session, photo_id):
                if box_iou(drawn, np.array(other.box)) >= _SAME_FACE_IOU:
                    raise CuratorError(f"that face is here already, as face {other.id}; correct it or reject it")
            face = new_face(reviews.get_photo(session, photo_id), label.box)
            append_labels(session, [(face, label)], change_id=change.id)
            mark_leaks(session, [face.image_id])
            reviews.judge_faces(session, change, [face.id], Verdict.UNREVIEWED, "added")

        return self._act(ChangeKind.ADD_FACE, token, work)

    def restore(self, annotation_id: int, token: str | None = None, seen: Seen = None) -> ActionResult:
        """Make a label from a face's history the current one."""

        def work(session: Session, change: LogEntry) -> None:
            old = reviews.get_label(session, annotation_id)
            face = reviews.get_face(session, old.face_id)
            _check_not_late(session, face, _version(face, seen))
            reviews.withdraw_verdict(session, change, face)
            reviews.restore(session, change, face, old)

        return self._act(ChangeKind.RESTORE, token, work)

    def skip(self, face_id: int, token: str | None = None) -> ActionResult:
        """Leave a face without a verdict. Its session deals it again only when it is reopened."""

        def work(session: Session, change: LogEntry) -> None:
            change.skipped_id = reviews.get_face(session, face_id).id
            if change.queue_id:
                queues.set_skipped(session, change.queue_id, face_id, skipped=True)

        return self._act(ChangeKind.SKIP, token, work)

    def undo(self, token: str | None = None) -> ActionResult:
        """Take back this person's latest action, on every face that no one has changed since."""
        return self._reverse(ChangeKind.UNDO, undo.next_undo, token)

    def redo(self, token: str | None = None) -> ActionResult:
        """Take back this person's latest undo, in the same way."""
        return self._reverse(ChangeKind.REDO, undo.next_redo, token)

    def _reverse(
        self, kind: ChangeKind, find: Callable[[Session, str, int | None], LogEntry | None], token: str | None
    ) -> ActionResult:
        def work(session: Session, change: LogEntry) -> None:
            if not (target := find(session, self.name, self.queue_id)):
                raise CuratorError(f"there is nothing to {kind}" + (" in this session" if self.queue_id else ""))
            undo.reverse(session, change, target)

        return self._act(kind, token, work)


def confident(where: FaceFilter, confidence: float) -> FaceFilter | None:
    """The unreviewed model labels of a filter that are this confident, or None if the filter rules them out."""
    if Source.TEACHER not in (where.sources or Source) or Verdict.UNREVIEWED not in (where.verdicts or Verdict):
        return None
    least = max(confidence, where.min_confidence or 0)
    return replace(where, sources=[Source.TEACHER], verdicts=[Verdict.UNREVIEWED], min_confidence=least)


def start_session(
    workspace: Workspace, name: str, where: FaceFilter, order: str, limit: int | None = None, author: str = ""
) -> SessionSummary:
    """Queue up to `limit` of a filter's faces. A filter without verdicts gives the unreviewed ones."""
    with workspace.write() as session:
        return queues.queue_summary(session, queues.create_queue(session, name, where, order, limit, author))


def find_session(workspace: Workspace, name: str) -> Queue:
    """By its name. Raises `CuratorError` if there is none."""
    with workspace.read() as session:
        return queues.get_queue(session, name)


def list_sessions(workspace: Workspace) -> list[Queue]:
    """The open ones first, and then the newest first."""
    with workspace.read() as session:
        return list(queues.list_queues(session))


def summary_of(workspace: Workspace, queue: Queue) -> SessionSummary:
    """A session's progress, its pace, and the wrong labels likely to be left."""
    with workspace.read() as session:
        return queues.queue_summary(session, queue)


def sessions(workspace: Workspace) -> list[SessionSummary]:
    """Every session's summary."""
    return [summary_of(workspace, queue) for queue in list_sessions(workspace)]


def may_manage(queue: Queue, user: User | None) -> bool:
    """Whoever can run commands on the workspace is no `user`, and may do anything."""
    return not user or user.is_admin or user.name == queue.author


def _managed(session: Session, name: str, user: User | None) -> Queue:
    if not may_manage(queue := queues.get_queue(session, name), user):
        raise CuratorError(f"only an administrator or the person who started '{name}' can change it")
    return queue


def end_session(workspace: Workspace, name: str, resume: bool = False, user: User | None = None) -> SessionSummary:
    """With `resume`, open it again instead, skipped faces included. Anyone may, unless a person ended it."""
    with workspace.write() as session:
        queue = queues.get_queue(session, name)
        if queue.closed or not resume:
            _managed(session, name, user)
        if resume:
            queues.reopen(session, queue)
        else:
            queues.close(queue)
        return queues.queue_summary(session, queue)


def rename_session(workspace: Workspace, name: str, new_name: str, user: User | None = None) -> SessionSummary:
    """Only its starter or an administrator may."""
    with workspace.write() as session:
        queue = _managed(session, name, user)
        if new_name.strip() != name:
            queue.name = queues.checked_name(session, new_name)
        return queues.queue_summary(session, queue)


def remove_session(workspace: Workspace, name: str, user: User | None = None) -> None:
    """The verdicts and edits that were made in it stay."""
    with workspace.write() as session:
        session.delete(_managed(session, name, user))
