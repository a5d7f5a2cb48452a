"""Where a snapshot's faces and labels came from."""

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from db.tables.faces import Annotation, Dataset, Face
from db.tables.models import SnapshotFace
from landmarks.vocabulary import Source


def datasets(session: Session, snapshot_id: int | None = None) -> list[Dataset]:
    """Those of a snapshot, or all."""
    query = select(Dataset).order_by(Dataset.name)
    if snapshot_id is not None:
        used = select(Face.dataset_id).join(SnapshotFace).where(SnapshotFace.snapshot_id == snapshot_id)
        query = query.where(Dataset.id.in_(used))
    return list(session.scalars(query))


def label_makers(session: Session, snapshot_id: int) -> list[int]:
    """The ids of the models that placed points in a snapshot's labels, or in those that people corrected into them."""
    used = aliased(Annotation)
    taken = select(used).join(SnapshotFace, SnapshotFace.annotation_id == used.id)
    taken = taken.where(SnapshotFace.snapshot_id == snapshot_id)
    earlier = (Annotation.face_id == used.face_id) & (Annotation.id < used.id) & (used.source == Source.EDITED)
    found: set[int | None] = set()
    for related in (Annotation.id == used.id, earlier):
        query = taken.join(Annotation, related).with_only_columns(Annotation.model_id, maintain_column_froms=False)
        found.update(session.scalars(query.distinct()))
    return sorted(model_id for model_id in found if model_id)
