"""What a user can do about a group of copies, which any one of its photos stands for."""

from typing import TypedDict

from curator_app.workflows.datasets.splitting import SplitResult, move_result
from db import changes, copies, reviews
from db.copies import RelatedPhoto
from db.leaks import mark_leaks, most_held_out
from db.splits import apply_move, plan_move
from db.tables.faces import Face, Image, Photo
from db.tables.log import ChangeKind
from db.workspace import Session, Workspace
from labeling.duplicates import FACES, distance
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split, Verdict
from landmarks.wording import counted


class KeepResult(TypedDict):
    change: int  # for `undo`
    kept: str  # the photo's name
    faces_rejected: int
    photos_skipped: int  # bare ones, which will not be labelled
    photos_untouched: int  # held out in another dataset or a further split, or with faces that the kept one lacks
    held_back: bool  # the kept photo is, since a copy is in a more held-out split


class Separated(TypedDict):
    change: int  # for `undo`
    pictures: int


def _group(session: Session, photo_id: int) -> list[RelatedPhoto]:
    if not (photo := next(copies.members(session, Photo.id, [photo_id]), None)):
        raise CuratorError(f"there is no photo {photo_id}")
    tie = (Photo.image_id, [photo.image_id]) if photo.copy_group is None else (Image.copy_group, [photo.copy_group])
    if len(group := list(copies.members(session, *tie))) < 2:
        raise CuratorError(f"photo {photo_id} has no copies")
    return group


def put_on_one_side(workspace: Workspace, photo_id: int) -> SplitResult:
    """Move this photo's group to the most held-out split that any of it is in."""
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


def _may_drop(other: RelatedPhoto, kept: RelatedPhoto) -> bool:
    """A test or validation set loses a photo only to another of its own, or to its dataset's test set."""
    if other.split == Split.TRAIN:
        return True
    return other.dataset_id == kept.dataset_id and most_held_out([other.split, kept.split]) == kept.split


def keep_one(workspace: Workspace, photo_id: int) -> KeepResult:
    """Reject the faces that repeat this photo's, and keep its bare copies from being labelled. Nothing is deleted."""
    with workspace.write() as session:
        group = {photo.id: photo for photo in _group(session, photo_id)}
        in_use = {copy.photo: copy for copy in copies.as_copies(session, Photo.id.in_(group)) if copy.in_use}
        if not (kept := in_use.pop(photo_id, None)):
            raise CuratorError(f"photo {photo_id} is rejected or skipped itself; undo that first, or keep another")
        if not in_use:
            raise CuratorError(f"{kept.name} is the only photo of its group that is still used")
        droppable = [key for key in in_use if _may_drop(group[key], group[photo_id])]
        faces = copies.standing_faces(session, [photo_id, *droppable])
        kept_faces = faces.pop(photo_id, [])
        repeats = [face for own in faces.values() for face in own if _is_like(face, kept_faces, len(own) == 1)]
        bare = [key for key in droppable if key not in faces]
        dropped = {*bare, *(face.photo_id for face in repeats)}
        if not dropped:
            raise CuratorError(
                f"the other copies of {kept.name} stay, since they are test or validation photos of another dataset "
                "or split, or have faces that it lacks"
            )
        title = f"Removal from use of {counted(len(dropped), 'copy', 'copies')} of {kept.name}"
        change = changes.begin_change(session, ChangeKind.COPIES, title, (group[key].dataset_id for key in dropped))
        rejection = (Verdict.REJECTED, f"a copy of {kept.name}")
        reviews.set_verdicts(session, change, {face.id: rejection for face in repeats})
        changes.update_rows(session, change, Photo, {key: {"state": copies.SKIPPED} for key in bare})
        return KeepResult(
            change=change,
            kept=kept.name,
            faces_rejected=len(repeats),
            photos_skipped=len(bare),
            photos_untouched=len(in_use) - len(dropped),
            held_back=most_held_out(photo.split for photo in group.values()) != kept.split,
        )


def set_apart(workspace: Workspace, photo_id: int) -> Separated:
    """Dissolve this photo's group, whose pictures are then never linked again."""
    with workspace.write() as session:
        group = _group(session, photo_id)
        image_ids = sorted({photo.image_id for photo in group})
        if len(image_ids) < 2:
            raise CuratorError("these photos are the very same file")
        title = f"Separation of {len(image_ids):,} pictures that are not copies"
        change = changes.begin_change(session, ChangeKind.COPIES, title, (photo.dataset_id for photo in group))
        copies.set_apart(session, change, image_ids)
        mark_leaks(session, image_ids)
    return Separated(change=change, pictures=len(image_ids))
