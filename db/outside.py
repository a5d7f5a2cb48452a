"""Outside models, which are known only by the predictions that were imported for them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import Session

from db import changes, models
from db.faces import is_completed, points_of, to_blob
from db.tables.faces import Face, Image, Photo
from db.tables.models import Model
from db.tables.predictions import OutsidePrediction
from landmarks.arrays import Array
from landmarks.vocabulary import ModelKind, Source, Split, Verdict

OUTSIDE_IDS = select(Model.id).where(Model.kind == ModelKind.OUTSIDE)


def outside_ids(session: Session) -> list[int]:
    """Of deleted outside models too, whose labels stay theirs."""
    return list(session.scalars(OUTSIDE_IDS))


def labelled_by_people(session: Session, digests: Collection[str]) -> set[str]:
    """Which of these pictures have a face whose label a person made, began or accepted."""
    settled = Face.source.in_([Source.IMPORTED, Source.EDITED]) | (Face.verdict == Verdict.ACCEPTED) | is_completed()
    return set(session.scalars(select(Image.digest).join(Face).where(Image.digest.in_(digests), settled)))


def _latest(session: Session, model_id: int, image_ids: Collection[int]) -> dict[int, list[OutsidePrediction]]:
    """By picture, the rows of the latest import of the model's predictions on it."""
    own = (OutsidePrediction.model_id == model_id, OutsidePrediction.image_id.in_(image_ids))
    found: dict[int, list[OutsidePrediction]] = defaultdict(list)
    for row in session.scalars(select(OutsidePrediction).where(*own).order_by(OutsidePrediction.id)):
        if found[row.image_id] and found[row.image_id][0].change_id != row.change_id:
            found[row.image_id] = []
        found[row.image_id].append(row)
    return found


def add_predictions(
    session: Session, change_id: int, model_id: int, found: Mapping[str, Sequence[tuple[str, Array]]]
) -> int:
    """Store each picture's (scheme, (L, 2) points), by its digest, over the model's earlier ones. Counts the faces."""
    images = dict(session.execute(select(Image.id, Image.digest).where(Image.digest.in_(found))).all())
    stored = _latest(session, model_id, images)
    for image_id, digest in images.items():
        faces: list[tuple[str | None, bytes | None]] = [(scheme, to_blob(points)) for scheme, points in found[digest]]
        faces = faces or [(None, None)]
        if faces == [(row.scheme, row.points) for row in stored[image_id]]:
            continue
        for row in stored[image_id]:
            if row.change_id == change_id:  # the same import names the picture again
                session.delete(row)
        own = {"model_id": model_id, "image_id": image_id, "change_id": change_id}
        session.add_all(OutsidePrediction(**own, scheme=scheme, points=points) for scheme, points in faces)
    holders = select(Photo.dataset_id).where(Photo.image_id.in_(images)).distinct()
    changes.extend_change(session, change_id, session.scalars(holders))
    return sum(len(found[digest]) for digest in images.values())


def remove_predictions(session: Session, where: ColumnElement[bool]) -> list[str]:
    """A model that is left with none is deleted too. Returns the names of those."""
    model_ids = session.scalars(select(OutsidePrediction.model_id).where(where).distinct()).all()
    session.execute(delete(OutsidePrediction).where(where))
    has_more = exists().where(OutsidePrediction.model_id == Model.id)
    emptied = session.scalars(select(Model).where(Model.id.in_(model_ids), ~has_more)).all()
    for model in emptied:
        models.mark_deleted(session, model)
    return [model.name for model in emptied]


def newest_scheme(session: Session, model_id: int) -> str | None:
    """The scheme of the model's latest prediction."""
    query = select(OutsidePrediction.scheme).where(
        OutsidePrediction.model_id == model_id, OutsidePrediction.scheme.is_not(None)
    )
    return session.scalar(query.order_by(OutsidePrediction.id.desc()).limit(1))


def predictions(session: Session, model_id: int, image_ids: Collection[int]) -> dict[int, list[tuple[str, Array]]]:
    """Each picture's (scheme, points)."""
    found = defaultdict(list)
    for image_id, rows in _latest(session, model_id, image_ids).items():
        for row in rows:
            if row.scheme and row.points:
                found[image_id].append((row.scheme, points_of(row.points)))
    return found


def run_on(session: Session, model_id: int) -> set[tuple[int, Split]]:
    """The (dataset, split) pairs in which the model was given any picture."""
    query = select(Photo.dataset_id, Photo.split).join(OutsidePrediction, OutsidePrediction.image_id == Photo.image_id)
    return {
        (dataset, split)
        for dataset, split in session.execute(query.where(OutsidePrediction.model_id == model_id).distinct())
    }
