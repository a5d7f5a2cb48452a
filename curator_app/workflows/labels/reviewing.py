"""Reviewing: verdicts, edits, undo and sessions. Each call is saved before it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from curator_app.workflows.admin.accounts import User
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.labels import history
from curator_app.workflows.labels.editing import Edit, Points, edited
from db import gallery, queues, reviews, undo
from db.faces import FaceFilter
from db.labels import append_labels, new_face
from db.queues import Summary
from db.reviews import Version
from db.splits import mark_leaks
from db.store import StoredImage
from db.tables.faces import Face, Image
from db.tables.reviews import Action, ActionKind, Queue
from db.workspace import Session, Workspace
from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import box_iou, checked_box
from landmarks.pose import pose_columns
from landmarks.vocabulary import Source, Verdict

# What a writer saw of a face: its whole version, or only its label's number, or None for whatever is current.
Seen = Version | int | None
_SAME_FACE_IOU = 0.5  # a drawn box that overlaps a face's this much is that face
_LONGEST_REASON = 200


class Done(TypedDict):
    token: str
    faces: list[int]
    labels: dict[int, int]  # each face's new label, if it got one


class ChangedSinceSeen(CuratorError):
    """A write named a version of a face that is no longer current."""


def _version(face: Face, seen: Seen) -> Version:
    return seen if isinstance(seen, Version) else Version(seen or face.annotation_id, face.verdict_id)


def _check_seen(session: Session, face: Face, seen: Seen) -> None:
    if _version(face, seen) != Version.of(face):
        raise ChangedSinceSeen(f"{face.name} has changed since you saw it: {history.last_change(session, face)}")


def _on_picture(box: BoxLike, image: Image) -> Array:
    checked = np.array(checked_box(box))
    if box_iou(checked, np.array([0, 0, image.width - 1, image.height - 1])) == 0:
        raise CuratorError("the box must stay on the picture")
    return checked


@dataclass(frozen=True)
class Reviewer:
    """One person's actions. A `token` makes a request that is sent twice act once."""

    workspace: Workspace
    name: str
    queue_id: int | None = None  # the session that they are working in, which is as far as their undo reaches

    def _act(self, kind: ActionKind, token: str | None, work: Callable[[Session, Action], object]) -> Done:
        with self.workspace.write() as session:
            action = reviews.find_action(session, token) if token else None
            if not action:
                queue = queues.find_queue(session, self.queue_id)
                action = reviews.begin_action(session, self.name, kind, token, queue.id if queue else None)
                work(session, action)
                self._measure_poses(session, action)
                queues.follow_progress(session)
            return Done(
                token=action.token,
                faces=reviews.faces_touched(session, action),
                labels={label.face_id: label.id for label in reviews.labels_made(session, action)},
            )

    def _measure_poses(self, session: Session, action: Action) -> None:
        for label in reviews.labels_made(session, action):
            face = reviews.get_face(session, label.face_id)
            scheme = schemes_of(self.workspace)[label.scheme]
            size = (face.image.width, face.image.height)
            for name, value in pose_columns(label.label.points, scheme, size).items():
                setattr(face, name, value)

    def judge(self, faces: Mapping[int, Seen], verdict: str, reason: str = "", token: str | None = None) -> Done:
        """If any of the faces has changed since it was seen, none is judged."""
        value = Verdict(verdict)
        if len(reason) > _LONGEST_REASON:
            raise CuratorError(f"a reason has at most {_LONGEST_REASON} characters")

        def work(session: Session, action: Action) -> None:
            for key, seen in faces.items():
                _check_seen(session, reviews.get_face(session, key), seen)
            reviews.judge_faces(session, action, list(faces), value, reason.strip())

        return self._act(ActionKind(value), token, work)

    def accept_confident(self, where: FaceFilter, confidence: float, newest_label: int | None = None) -> Done:
        """Labels after `newest_label` came too late for the person to have been shown their count, and are left."""
        chosen = confident(where, confidence)
        seen = [] if newest_label is None else [reviews.labelled_by(newest_label)]

        def work(session: Session, action: Action) -> None:
            if chosen:
                reviews.give_verdict(session, action, [*chosen.conditions(session), *seen], Verdict.ACCEPTED)

        return self._act(ActionKind.ACCEPT_CONFIDENT, None, work)

    def edit(self, face_id: int, seen: Seen, points: Points, box: BoxLike, token: str | None = None) -> Done:
        """Every point that differs from the seen label's counts as placed by this person."""
        return self.save(face_id, seen, Edit(points, box), token)

    def save(self, face_id: int, seen: Seen, edit: Edit, token: str | None = None) -> Done:
        def work(session: Session, action: Action) -> None:
            face = reviews.get_face(session, face_id)
            version = _version(face, seen)
            base = reviews.get_label(session, version.label) if version.label else None
            if base and base.face_id != face_id:
                raise CuratorError(f"label {base.id} is not one of face {face_id}")
            _on_picture(edit.box, face.image)
            scheme = schemes_of(self.workspace)[base.scheme] if base else working_scheme(self.workspace)
            pins = reviews.pins_of(session, [base])[base.id] if base else []
            reviews.save_edit(session, action, face, *edited(base, pins, edit, scheme, self.name), version)

        return self._act(ActionKind.EDIT, token, work)

    def add_face(self, photo_id: int, box: BoxLike, token: str | None = None) -> Done:
        """A face that the detector missed. The teacher gives it its first points."""
        from curator_app.workflows.labels.labelling import label_box

        with self.workspace.read() as session:
            image = reviews.get_photo(session, photo_id).image
        drawn = _on_picture(box, image)
        label = label_box(self.workspace, StoredImage.of(self.workspace.root, image).pixels(), drawn)

        def work(session: Session, action: Action) -> None:
            for other in gallery.faces_of_photo(session, photo_id):
                if box_iou(drawn, np.array(other.box)) >= _SAME_FACE_IOU:
                    raise CuratorError(f"that face is here already, as face {other.id}; correct it or reject it")
            face = new_face(reviews.get_photo(session, photo_id), label.box)
            append_labels(session, [(face, label)], action_id=action.id)
            mark_leaks(session, [face.image_id])
            reviews.judge_faces(session, action, [face.id], Verdict.UNREVIEWED, "added")

        return self._act(ActionKind.ADD_FACE, token, work)

    def restore(self, annotation_id: int, token: str | None = None, seen: Seen = None) -> Done:
        def work(session: Session, action: Action) -> None:
            old = reviews.get_label(session, annotation_id)
            face = reviews.get_face(session, old.face_id)
            _check_seen(session, face, seen)
            reviews.withdraw_verdict(session, action, face)
            reviews.restore(session, action, face, old)

        return self._act(ActionKind.RESTORE, token, work)

    def skip(self, face_id: int, token: str | None = None) -> Done:
        def work(session: Session, action: Action) -> None:
            action.skipped_id = reviews.get_face(session, face_id).id
            if action.queue_id:
                queues.set_skipped(session, action.queue_id, face_id, skipped=True)

        return self._act(ActionKind.SKIP, token, work)

    def undo(self, token: str | None = None) -> Done:
        """Take back this person's latest action that still stands, on every face that no one has changed since."""
        return self._reverse(ActionKind.UNDO, undo.next_undo, token)

    def redo(self, token: str | None = None) -> Done:
        return self._reverse(ActionKind.REDO, undo.next_redo, token)

    def _reverse(
        self, kind: ActionKind, find: Callable[[Session, str, int | None], Action | None], token: str | None
    ) -> Done:
        def work(session: Session, action: Action) -> None:
            if not (target := find(session, self.name, self.queue_id)):
                raise CuratorError(f"there is nothing to {kind}" + (" in this session" if self.queue_id else ""))
            undo.reverse(session, action, target)

        return self._act(kind, token, work)


def confident(where: FaceFilter, confidence: float) -> FaceFilter | None:
    """The unreviewed model labels of a filter that are this confident, or None if the filter rules them out."""
    if Source.TEACHER not in (where.sources or Source) or Verdict.UNREVIEWED not in (where.verdicts or Verdict):
        return None
    least = max(confidence, where.min_confidence or 0)
    return replace(where, sources=[Source.TEACHER], verdicts=[Verdict.UNREVIEWED], min_confidence=least)


def start_session(
    workspace: Workspace, name: str, where: FaceFilter, order: str, limit: int | None = None, author: str = ""
) -> Summary:
    with workspace.write() as session:
        return queues.queue_summary(session, queues.create_queue(session, name, where, order, limit, author))


def find_session(workspace: Workspace, name: str) -> Queue:
    with workspace.read() as session:
        return queues.get_queue(session, name)


def list_sessions(workspace: Workspace) -> list[Queue]:
    with workspace.read() as session:
        return list(queues.list_queues(session))


def summary_of(workspace: Workspace, queue: Queue) -> Summary:
    with workspace.read() as session:
        return queues.queue_summary(session, queue)


def sessions(workspace: Workspace) -> list[Summary]:
    return [summary_of(workspace, queue) for queue in list_sessions(workspace)]


def may_manage(queue: Queue, user: User | None) -> bool:
    """Whoever can run commands on the workspace is no `user`, and may do anything."""
    return not user or user.is_admin or user.name == queue.author


def _managed(session: Session, name: str, user: User | None) -> Queue:
    if not may_manage(queue := queues.get_queue(session, name), user):
        raise CuratorError(f"only an administrator or the person who started '{name}' can change it")
    return queue


def end_session(workspace: Workspace, name: str, resume: bool = False, user: User | None = None) -> Summary:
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


def rename_session(workspace: Workspace, name: str, new_name: str, user: User | None = None) -> Summary:
    with workspace.write() as session:
        queue = _managed(session, name, user)
        if new_name.strip() != name:
            queue.name = queues.checked_name(session, new_name)
        return queues.queue_summary(session, queue)


def remove_session(workspace: Workspace, name: str, user: User | None = None) -> None:
    """The verdicts and edits that were made in it stay."""
    with workspace.write() as session:
        session.delete(_managed(session, name, user))
