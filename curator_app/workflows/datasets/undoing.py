"""Listing and undoing the changes to datasets: imports, splits, edits and actions on copies."""

from typing import TypedDict

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.erasing import remove_unused_pictures
from curator_app.workflows.datasets.fingerprints import remember_training_pictures
from db.tables.log import ChangeKind, LogEntry
from db.tally import dataset_ids, dataset_names
from db.undo import count_added_photos, later_change, undo_change, undoable_changes
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError


class ChangeRow(TypedDict):
    change: int
    title: str
    datasets: list[str]
    photos_added: int
    made_at: float
    waits_for: int | None  # a later change that has to be undone first


class UndoResult(TypedDict):
    undone: str
    photos_removed: int
    faces_removed: int
    predictions_removed: int
    models_removed: list[str]  # outside models that have no predictions left
    photos_restored: int
    labels_restored: int
    dataset_restored: list[str]  # "name", "terms" or "own_subjects"
    kept: int  # faces that people have changed since


def _row(session: Session, change: LogEntry) -> ChangeRow:
    names = dataset_names(session)
    later = later_change(session, change)
    return ChangeRow(
        change=change.id,
        title=change.title,
        datasets=[names[key] for key in change.dataset_ids],
        photos_added=count_added_photos(session, change),
        made_at=change.created_at,
        waits_for=later.id if later else None,
    )


def list_changes(workspace: Workspace, dataset: str | None = None, limit: int = 20) -> list[ChangeRow]:
    """Those that can be undone, the newest first."""
    with workspace.read() as session:
        found = undoable_changes(session, dataset_ids(session, [dataset] if dataset else []))
        return [_row(session, change) for change in found[:limit]]


def _find(session: Session, change_id: int | None) -> LogEntry | None:
    return next((change for change in undoable_changes(session) if change_id in (None, change.id)), None)


def find_change(workspace: Workspace, change_id: int | None) -> ChangeRow | None:
    """A change that can be undone; without an id, the latest."""
    with workspace.read() as session:
        change = _find(session, change_id)
        return _row(session, change) if change else None


def undo(workspace: Workspace, change_id: int | None = None) -> UndoResult:
    """Take back a change, by default the latest. What people have done since then stays."""
    remember_training_pictures(workspace)
    with workspace.write() as session:
        change = _find(session, change_id)
        if not change and change_id is None:
            raise CuratorError("there is no import or split to undo")
        if not change:
            raise CuratorError(f"there is no change {change_id} to undo; it may have been undone already")
        changed_datasets = list(change.dataset_ids)
        undone = undo_change(session, change)
    if undone.photos_removed:
        remove_unused_pictures(workspace, changed_datasets)
    if change.kind == ChangeKind.COPIES:
        find_duplicates(workspace)
    return UndoResult(
        undone=change.title,
        photos_removed=undone.photos_removed,
        faces_removed=undone.faces_removed,
        predictions_removed=undone.predictions_removed,
        models_removed=undone.models_removed,
        photos_restored=undone.photos_restored,
        labels_restored=undone.labels_restored,
        dataset_restored=undone.dataset_restored,
        kept=len(undone.kept),
    )
