"""Verdicts, review sessions and reviewers' accounts. Verdicts are append-only."""

from enum import StrEnum
from typing import Any

from sqlalchemy import Index, false
from sqlalchemy.orm import Mapped, mapped_column

from db.tables.base import Base, Dated, owner
from db.tables.faces import Face
from landmarks.vocabulary import Verdict

Index("ix_faces_ranked", Face.ranked, Face.source)  # every visit to Review asks for the labels without a score


class ReviewStatus(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    REJECTED = "rejected"
    SKIPPED = "skipped"


class VerdictEvent(Dated):
    __tablename__ = "verdicts"
    face_id: Mapped[int] = owner("faces")
    annotation_id: Mapped[int | None]
    parent_id: Mapped[int | None]
    change_id: Mapped[int] = mapped_column(index=True)
    value: Mapped[Verdict]
    reason: Mapped[str]
    author: Mapped[str]


class Pins(Base):
    """The points of a label that were placed in the editor. Assisted fit may move imported points, but never these."""

    __tablename__ = "pins"
    annotation_id: Mapped[int] = owner("annotations", primary_key=True, index=False)
    points: Mapped[list[Any]]


class PastScore(Base):
    """The score of a label that a reviewer replaced, for when it is brought back."""

    __tablename__ = "past_scores"
    annotation_id: Mapped[int] = owner("annotations", primary_key=True, index=False)
    score: Mapped[float]
    reason: Mapped[str]
    suspects: Mapped[list[Any]]
    ranked: Mapped[str]


class Opinion(Base):
    """What a teacher sees in a face's box, kept for ranking and overlays. It is no label, and can be made again."""

    __tablename__ = "opinions"
    face_id: Mapped[int] = owner("faces", primary_key=True, index=False)
    teacher: Mapped[str]
    box: Mapped[list[Any]]
    points: Mapped[bytes]  # (68, 2): its network's, with a guess for the hidden ones
    uncertainty: Mapped[bytes]
    confidence: Mapped[float]
    hidden: Mapped[list[Any] | None]
    own_points: Mapped[bytes | None]  # (L, 2), NaN where hidden, if the teacher has another scheme
    own_uncertainty: Mapped[bytes | None]


class Queue(Dated):
    __tablename__ = "queues"
    name: Mapped[str] = mapped_column(unique=True)
    filter: Mapped[dict[str, Any]]  # less its datasets
    dataset_ids: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")  # none for all
    order: Mapped[str]
    ended_at: Mapped[float | None]
    author: Mapped[str] = mapped_column(default="", server_default="")
    closed: Mapped[bool] = mapped_column(default=False, server_default=false())  # by a person, not by its last verdict
    awaits_scores: Mapped[bool] = mapped_column(default=False, server_default=false())  # so its order is provisional


class QueueItem(Base):
    __tablename__ = "queue_items"
    __table_args__ = (Index(None, "queue_id", "outcome", "position"),)
    queue_id: Mapped[int] = owner("queues", primary_key=True, index=False)
    face_id: Mapped[int] = owner("faces", primary_key=True)
    position: Mapped[int]
    score: Mapped[float]  # before it was reviewed
    outcome: Mapped[str] = mapped_column(default=ReviewStatus.OPEN)
    holder: Mapped[str] = mapped_column(default="")  # a reviewer's name
    held_until: Mapped[float] = mapped_column(default=0)
    done_at: Mapped[float | None]


class Account(Dated):
    __tablename__ = "accounts"
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password: Mapped[str]  # an Argon2 hash


class SignInTries(Base):
    """The failed tries under one name, whether an account has that name or not."""

    __tablename__ = "sign_in_tries"
    digest: Mapped[str] = mapped_column(primary_key=True)  # of the name, which may be a mistyped password
    failures: Mapped[int]
    locked_until: Mapped[float] = mapped_column(index=True)


class SignIn(Base):
    __tablename__ = "sign_ins"
    digest: Mapped[str] = mapped_column(primary_key=True)  # of the cookie, so that a backup signs no one in
    account_id: Mapped[int] = owner("accounts")
    expires_at: Mapped[float]
