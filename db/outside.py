"""Outside models, which are known only by the predictions that were imported for them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from db.faces import batches, is_completed, points_of, to_blob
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


def replace_predictions(session: Session, model_id: int, found: Mapping[str, Sequence[tuple[str, Array]]]) -> int:
    """Store each picture's (scheme, points), by its digest, in place of the model's earlier ones. Counts the faces."""
    images = dict(session.execute(select(Image.id, Image.digest).where(Image.digest.in_(found))).all())
    earlier = (OutsidePrediction.model_id == model_id, OutsidePrediction.image_id.in_(images))
    session.execute(delete(OutsidePrediction).where(*earlier))
    for image_id, digest in images.items():
        rows = [
            OutsidePrediction(model_id=model_id, image_id=image_id, scheme=scheme, points=to_blob(points))
            for scheme, points in found[digest]
        ]
        session.add_all(rows or [OutsidePrediction(model_id=model_id, image_id=image_id)])
    return sum(len(found[digest]) for digest in images.values())


def newest_scheme(session: Session, model_id: int) -> str | None:
    query = select(OutsidePrediction.scheme).where(
        OutsidePrediction.model_id == model_id, OutsidePrediction.scheme.is_not(None)
    )
    return session.scalar(query.order_by(OutsidePrediction.id.desc()).limit(1))


def predictions(session: Session, model_id: int, image_ids: Collection[int]) -> dict[int, list[tuple[str, Array]]]:
    """Each picture's (scheme, points)."""
    found = defaultdict(list)
    for some in batches(image_ids):
        query = select(OutsidePrediction).where(
            OutsidePrediction.model_id == model_id, OutsidePrediction.image_id.in_(some)
        )
        for row in session.scalars(query.order_by(OutsidePrediction.id)):
            if row.scheme and row.points:
                found[row.image_id].append((row.scheme, points_of(row.points)))
    return found


def run_on(session: Session, model_id: int) -> set[tuple[int, Split]]:
    """The (dataset, split) pairs in which the model was given any picture."""
    query = select(Photo.dataset_id, Photo.split).join(OutsidePrediction, OutsidePrediction.image_id == Photo.image_id)
    return {
        (dataset, split)
        for dataset, split in session.execute(query.where(OutsidePrediction.model_id == model_id).distinct())
    }
