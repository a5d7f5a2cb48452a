"""The log. Every change is one entry, which the rows that it wrote name in their `change_id`."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from db.tables.base import Dated, Row, owner


class ChangeKind(StrEnum):
    IMPORT = "import"
    PREDICTIONS = "predictions"
    SPLIT = "split"
    DATASET_EDIT = "dataset edit"
    COPIES = "copies"

    ACCEPT = "accepted"
    REJECT = "rejected"
    CLEAR = "unreviewed"
    ACCEPT_CONFIDENT = "accepted above a confidence"
    EDIT = "edit"
    LATE_EDIT = "late edit"  # of a version that another person had already changed
    KEEP_CURRENT = "keep current"  # in answer to a late edit
    RESTORE = "restore"
    ADD_FACE = "add face"
    SKIP = "skip"

    UNDO = "undo"
    REDO = "redo"


# `curator undo` takes these back, and `review undo` a person's own of the next.
DATASET_KINDS = (
    ChangeKind.IMPORT,
    ChangeKind.PREDICTIONS,
    ChangeKind.SPLIT,
    ChangeKind.DATASET_EDIT,
    ChangeKind.COPIES,
)
REVIEW_KINDS = tuple(kind for kind in ChangeKind if kind not in (*DATASET_KINDS, ChangeKind.UNDO, ChangeKind.REDO))


class LogEntry(Dated):
    """One entry. An undo is an entry too."""

    __tablename__ = "changes"
    __table_args__ = (Index(None, "author", "id"), {"sqlite_autoincrement": True})
    token: Mapped[str] = mapped_column(unique=True)  # a request sent twice acts once
    kind: Mapped[str] = mapped_column(index=True)
    author: Mapped[str] = mapped_column(default="")  # a reviewer; empty for the `DATASET_KINDS` and their undos
    title: Mapped[str] = mapped_column(default="")
    dataset_ids: Mapped[list[Any]] = mapped_column(default=list)
    finished: Mapped[bool] = mapped_column(default=True)  # a stopped import is not, and its next run joins it
    undoes: Mapped[int | None] = mapped_column(index=True)  # of an undo or a redo: the original entry
    undone: Mapped[bool] = mapped_column(default=False)
    kept: Mapped[list[Any] | None]  # the faces that its undo left alone, on which the undo can be tried again
    # The session that it was made in, or that it started.
    queue_id: Mapped[int | None] = mapped_column(ForeignKey("queues.id", ondelete="SET NULL"), index=True)
    skipped_id: Mapped[int | None] = mapped_column(ForeignKey("faces.id", ondelete="SET NULL"), index=True)


def _row_of(table: str) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=True)


class ChangedRow(Row):
    """Some columns of one dataset, image, photo or face, before a change and after it."""

    __tablename__ = "changed_rows"
    change_id: Mapped[int] = owner("changes")
    dataset_id: Mapped[int | None] = _row_of("datasets")
    image_id: Mapped[int | None] = _row_of("images")
    photo_id: Mapped[int | None] = _row_of("photos")
    face_id: Mapped[int | None] = _row_of("faces")
    before: Mapped[dict[str, Any]]
    after: Mapped[dict[str, Any]]
