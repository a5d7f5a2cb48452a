"""What a user can do about a group of copies, which any one of its photos stands for."""

from typing import TypedDict

from curator_app.workflows.datasets.splitting import SplitResult, move_result
from db import changes, copies, reviews
from db.copies import Member
from db.leaks import mark_leaks, most_held_out
from db.splits import apply_move, plan_move
from db.tables.faces import Face, Image, Photo
from db.tables.log import ChangeKind
from db.workspace import Session, Workspace
from labeling.duplicates import FACES, distance
from landmarks.errors import CuratorError
from landmarks.vocabulary import Verdict
from landmarks.wording import counted


class Settled(TypedDict):
    change: int | None  # for `undo`
    notes: list[str]


def _group(session: Session, photo_id: int) -> list[Member]:
    if not (photo := next(copies.members(session, Photo.id, [photo_id]), None)):
        raise CuratorError(f"there is no photo {photo_id}")
    tie = (Photo.image_id, [photo.image_id]) if photo.copy_group is None else (Image.copy_group, [photo.copy_group])
    if len(group := list(copies.members(session, *tie))) < 2:
        raise CuratorError(f"photo {photo_id} has no copies")
    return group


def put_on_one_side(workspace: Workspace, photo_id: int) -> SplitResult:
    with workspace.write() as session:
        group = _group(session, photo_id)
        move = plan_move(session, [photo.id for photo in group], most_held_out(photo.split for photo in group))
        return move_result(
            move, apply_move(session, move, f"Move of {counted(move.photos, 'copy', 'copies')} to {move.split}")
        )


def _is_like(face: Face, kept: list[Face], is_alone: bool) -> bool:
    """On a photo of several people, only the faces that the kept photo shows are repeats."""
    if is_alone and len(kept) == 1:
        return True
    own = face.signature
    return any(
        own and other.signature and distance(own, other.signature, FACES) <= FACES.max_distance for other in kept
    )


def keep_one(workspace: Workspace, photo_id: int) -> Settled:
    """Reject the faces that repeat this photo's. Nothing is deleted."""
    with workspace.write() as session:
        group = _group(session, photo_id)
        faces = copies.standing_faces(session, [photo.id for photo in group])
        kept = faces.pop(photo_id, [])
        repeats = [face for own in faces.values() for face in own if _is_like(face, kept, len(own) == 1)]
        if not repeats:
            return Settled(change=None, notes=["No other photo of the group repeats a face of this one."])
        what = counted(len(repeats), "repeated face")
        dataset_ids = [face.dataset_id for face in repeats]
        change = changes.begin_change(session, ChangeKind.COPIES, f"Rejection of {what}", dataset_ids)
        rejection = (Verdict.REJECTED, f"a copy of {kept[0].name}")
        reviews.set_verdicts(session, change, {face.id: rejection for face in repeats})
        notes = [f"Rejected {what}, and kept {kept[0].name}."]
        if any(face.leaks for face in kept):
            notes.append("It is still held back, until the group is moved to one split.")
        return Settled(change=change, notes=notes)


def set_apart(workspace: Workspace, photo_id: int) -> Settled:
    with workspace.write() as session:
        group = _group(session, photo_id)
        image_ids = sorted({photo.image_id for photo in group})
        if len(image_ids) < 2:
            raise CuratorError("these photos are the very same file")
        title = f"Separation of {len(image_ids):,} pictures that are not copies"
        change = changes.begin_change(session, ChangeKind.COPIES, title, (photo.dataset_id for photo in group))
        copies.set_apart(session, change, image_ids)
        mark_leaks(session, image_ids)
    return Settled(change=change, notes=[f"These {len(image_ids):,} pictures no longer count as copies."])
