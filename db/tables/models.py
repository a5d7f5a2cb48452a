"""Snapshots, the models trained on them, and the rules that start a training."""

from typing import Any

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from db.tables.base import Base, Dated, Words, owner
from landmarks.vocabulary import ModelKind, Word


class Snapshot(Dated):
    __tablename__ = "snapshots"
    digest: Mapped[str] = mapped_column(index=True)
    scheme: Mapped[str]
    rule: Mapped[dict[str, Any]]
    counts: Mapped[dict[str, Any]]
    fingerprints: Mapped[str | None] = mapped_column(deferred=True)  # of its pictures, which they outlive


class SnapshotFace(Base):
    __tablename__ = "snapshot_faces"
    snapshot_id: Mapped[int] = owner("snapshots", primary_key=True, index=False)
    face_id: Mapped[int] = owner("faces", primary_key=True)
    annotation_id: Mapped[int] = owner("annotations")


class ModelState(Word):
    OWN = "own"  # the workspace has it, under its name
    DELETED = "deleted"
    EXTERNAL = "external"  # shipped with the package, in a file elsewhere, or only named by an imported label


_IS_OWN = text("state = 'own'")


class Model(Dated):
    """A row is never deleted, so an id means one model for ever. Its name is a label on that id."""

    __tablename__ = "models"
    __table_args__ = (Index("uq_models_name", "name", unique=True, sqlite_where=_IS_OWN, postgresql_where=_IS_OWN),)
    name: Mapped[str]
    kind: Mapped[ModelKind]
    state: Mapped[ModelState] = mapped_column(Words(ModelState), default=ModelState.OWN, server_default="own")
    file: Mapped[str] = mapped_column(default="")  # in the folder `models`
    digest: Mapped[str | None]  # of its weights
    parent_id: Mapped[int | None]  # the model whose weights it started from
    snapshot_id: Mapped[int | None] = mapped_column(ForeignKey("snapshots.id"))
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    seed: Mapped[int] = mapped_column(default=0)
    version: Mapped[str] = mapped_column(default="")
    cause: Mapped[str] = mapped_column(default="")
    seconds: Mapped[float] = mapped_column(default=0)
    report: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # As in its file's header, with the ids that its datasets have here.
    lineage: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    # Without a file here: its scheme, lineage and training pictures, and a dlib or OpenCV student's fixed answers.
    header: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}", deferred=True)
    probe: Mapped[bytes | None]


class Promotion(Dated):
    """The student that was promoted last is the champion, and the teacher that was promoted last labels."""

    __tablename__ = "promotions"
    model_id: Mapped[int] = owner("models")
    reason: Mapped[str]
    model: Mapped[Model] = relationship()


class Rule(Dated):
    __tablename__ = "rules"
    kind: Mapped[str]
    amount: Mapped[float]
    training: Mapped[dict[str, Any]]  # its method and preset
    dataset_ids: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    # With none of either it trains on all datasets, and with only deleted ones it is paused.
    deleted_datasets: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    settled_at: Mapped[float]  # changes up to this time have been trained on
    last_run: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")


class Experiment(Dated):
    __tablename__ = "experiments"
    kind: Mapped[str]
    result: Mapped[dict[str, Any]]
