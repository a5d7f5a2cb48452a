"""Moving photos between training, validation and test, with their subjects and their copies."""

from dataclasses import dataclass, field
from typing import TypedDict

from curator_app.workflows.datasets.duplicates import find_duplicates
from db import datasets
from db.splits import Move, apply_move, plan_held_out, plan_move
from db.tally import dataset_ids
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split
from landmarks.wording import counted


@dataclass(frozen=True)
class SplitRequest:
    """With `to`, the photos that match all the other fields go there. Without it, a test share is held out."""

    dataset: str
    test: float = 0.2
    to: Split | None = None
    only: Split | None = None  # the split that they are in now
    subjects: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # names, or folders


class SplitResult(TypedDict):
    photos_moved: int
    faces_moved: int
    to: Split
    relatives: int  # of the photos, those that come along as the same subject or as copies
    held_back: int
    change: int | None  # for `undo`


def _plan(session: Session, request: SplitRequest) -> Move:
    dataset_id = dataset_ids(session, [request.dataset])[0]
    if not request.to:
        if not 0 < request.test < 1:
            raise CuratorError(f"the test share lies between 0 and 1, not {request.test}")
        if not (move := plan_held_out(session, dataset_id, request.test, Split.TEST)):
            raise CuratorError("the dataset has too few subjects or videos to both train and test on")
        return move
    photo_ids = datasets.find_photos(session, dataset_id, request.only, request.subjects, request.images)
    return plan_move(session, photo_ids, Split(request.to))


def move_result(move: Move, change: int | None) -> SplitResult:
    """A planned move as a result, with its entry in the log if it was made."""
    return SplitResult(
        photos_moved=move.photos,
        faces_moved=move.faces,
        to=move.split,
        relatives=move.relatives,
        held_back=move.held_back,
        change=change,
    )


def split_photos(workspace: Workspace, request: SplitRequest, preview: bool = False) -> SplitResult:
    """Move photos with their subjects and copies. With `preview`, only say what would move."""
    find_duplicates(workspace)
    with workspace.read() if preview else workspace.write() as session:
        move = _plan(session, request)
        title = f"Move of {counted(move.photos, 'photo')} of {request.dataset} to {move.split}"
        return move_result(move, None if preview else apply_move(session, move, title))
