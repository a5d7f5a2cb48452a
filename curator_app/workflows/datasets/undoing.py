"""Listing and undoing imports and moves."""

from typing import TypedDict

from curator_app.workflows.datasets.erasing import remove_unused_pictures
from curator_app.workflows.datasets.fingerprints import remember_training_pictures
from db import changes
from db.jobs import newest_jobs
from db.tables.faces import Change
from db.tally import dataset_ids, dataset_names
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from landmarks.wording import counted


class ChangeRow(TypedDict):
    change: int
    title: str
    datasets: list[str]
    photos_added: int
    made_at: float


class UndoResult(TypedDict):
    undone: str
    photos_removed: int
    faces_removed: int
    photos_restored: int
    labels_restored: int
    kept: int
    notes: list[str]


def _rows(session: Session, listed: list[Change]) -> list[ChangeRow]:
    names = dataset_names(session)
    return [
        ChangeRow(
            change=change.id,
            title=change.title,
            datasets=[names[key] for key in change.dataset_ids],
            photos_added=changes.additions(session, change.id),
            made_at=change.created_at,
        )
        for change in listed
    ]


def list_changes(workspace: Workspace, dataset: str | None = None, limit: int = 20) -> list[ChangeRow]:
    """Those that can still be undone, the newest first."""
    with workspace.read() as session:
        return _rows(
            session, changes.standing_changes(session, dataset_ids(session, [dataset] if dataset else []))[:limit]
        )


def _latest(session: Session) -> list[Change]:
    """The latest change, if any. After an import of predictions alone, a person who undoes does not mean that one."""
    latest = changes.standing_changes(session)[:1]
    for job in newest_jobs(session, ["import"], 1):
        result = job.result or {}
        if latest and latest[0].created_at < job.created_at and result.get("predictions") and not result["change"]:
            raise CuratorError(
                "the last import brought only predictions, which go when their model is deleted; to undo the change "
                f"before it ({latest[0].title}), give its number, {latest[0].id}"
            )
    return latest


def find_change(workspace: Workspace, change_id: int | None) -> ChangeRow | None:
    """Without an id, the latest."""
    with workspace.read() as session:
        if change_id is None:
            wanted = _latest(session)
        else:
            wanted = [change for change in changes.standing_changes(session) if change.id == change_id]
        return next(iter(_rows(session, wanted)), None)


def _notes(undone: changes.Undone) -> list[str]:
    told = (
        (undone.photos_removed, "photo that it added was", "photos that it added were", "removed"),
        (undone.faces_removed, "face was", "faces were", "removed"),
        (undone.photos_restored, "photo has its", "photos have their", "earlier split, domain and subject again"),
        (undone.labels_restored, "face has its", "faces have their", "earlier label and verdict again"),
        (undone.kept, "face was", "faces were", "left alone, since a person has worked there in the meantime"),
    )
    notes = [f"{counted(count, one, many)} {rest}." for count, one, many, rest in told if count]
    return [*notes, "The dataset's terms are as before."] if undone.terms_restored else notes


def undo(workspace: Workspace, change_id: int | None = None) -> UndoResult:
    """Take back an import or a move, by default the latest. What people have done since then stays."""
    remember_training_pictures(workspace)
    with workspace.write() as session:
        if change_id is None:
            if not (latest := _latest(session)):
                raise CuratorError("there is no import or split to undo")
            change_id = latest[0].id
        undone = changes.undo_change(session, change_id)
    if undone.photos_removed:
        remove_unused_pictures(workspace)
    return UndoResult(
        undone=undone.title,
        photos_removed=undone.photos_removed,
        faces_removed=undone.faces_removed,
        photos_restored=undone.photos_restored,
        labels_restored=undone.labels_restored,
        kept=undone.kept,
        notes=_notes(undone),
    )
