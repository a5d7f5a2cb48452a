"""What waits for a teacher, and storing what it found."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, joinedload

from db.faces import FaceFilter
from db.labels import NewLabel, append_labels, new_face
from db.store import StoredImage
from db.tables.faces import Annotation, Face, Photo
from db.tables.log import ChangeKind, LogEntry
from db.tally import dataset_ids
from landmarks.vocabulary import Source, Split, Verdict

L = TypeVar("L", bound=NewLabel)


def photos_to_search(session: Session, datasets: list[str], again: bool) -> list[int]:
    query = select(Photo.id).where(Photo.state.in_(["new", "no face"] if again else ["new"]))
    if datasets:
        query = query.where(Photo.dataset_id.in_(dataset_ids(session, datasets)))
    return list(session.scalars(query.order_by(Photo.id)))


def faces_to_label(session: Session, datasets: list[str], again: bool) -> list[int]:
    """Unreviewed faces with only a box, and with `again` those with a model's label."""
    wanted: ColumnElement[bool] = Face.source.is_(None)
    if again:
        wanted |= Face.source == Source.TEACHER
    unreviewed = FaceFilter(datasets, verdicts=[Verdict.UNREVIEWED]).conditions(session)
    return list(session.scalars(select(Face.id).where(wanted, *unreviewed).order_by(Face.id)))


def count_hand_boxed(session: Session, dataset: str) -> int:
    """How many of a dataset's photos have only faces that people added."""
    added = select(Annotation.face_id).join(LogEntry, LogEntry.id == Annotation.change_id)
    found = select(Face.photo_id).where(Face.id.not_in(added.where(LogEntry.kind == ChangeKind.ADD_FACE)))
    own = FaceFilter([dataset]).conditions(session)
    photos = select(func.count(Face.photo_id.distinct())).where(*own, Face.photo_id.not_in(found.where(*own)))
    return session.scalar(photos) or 0


def photo_images(session: Session, root: Path, photo_ids: Collection[int]) -> dict[int, StoredImage]:
    photos = session.scalars(select(Photo).where(Photo.id.in_(photo_ids)).order_by(Photo.id))
    return {photo.id: StoredImage.of(root, photo.image) for photo in photos}


def store_found(session: Session, found: Mapping[int, Sequence[L]]) -> tuple[list[int], list[tuple[Face, L]]]:
    """Each searched photo's new faces, unless it got faces meanwhile. Returns the photos taken, and what was stored."""
    photos = session.scalars(select(Photo).where(Photo.id.in_(found), Photo.state != "faces")).all()
    stored: list[tuple[Face, L]] = []
    for photo in photos:
        photo.state = "no face"
        stored += [(new_face(photo, label.box), label) for label in found[photo.id]]
    append_labels(session, stored)
    return [photo.id for photo in photos], stored


def store_labels(session: Session, labels: Mapping[int, L], seen: Mapping[int, int | None]) -> list[tuple[Face, L]]:
    """New labels by face. One that was judged meanwhile, or whose label is no longer the `seen` one, is left alone."""
    faces = session.scalars(select(Face).where(Face.id.in_(labels), Face.verdict == Verdict.UNREVIEWED))
    stored = [(face, labels[face.id]) for face in faces if face.annotation_id == seen[face.id]]
    append_labels(session, stored)
    return stored


@dataclass(frozen=True)
class BoxedPhoto:
    image_id: int
    image: StoredImage
    boxes: list[list[float]]
    valid: list[bool]  # False for a face that was rejected, or that its file calls invalid


def boxed_photos(session: Session, root: Path, dataset: str) -> list[BoxedPhoto]:
    """A dataset's training photos with their faces' boxes, but for those that have a copy among held-out photos."""
    training = FaceFilter([dataset], splits=[Split.TRAIN]).conditions(session)
    faces = session.scalars(
        select(Face).where(*training).options(joinedload(Face.image)).order_by(Face.image_id, Face.id)
    )
    photos = []
    for image_id, group in groupby(faces, lambda face: face.image_id):
        own = list(group)
        if not any(face.leaks for face in own):
            valid = [face.verdict != Verdict.REJECTED and str(face.fields.get("invalid")) != "1" for face in own]
            photos.append(BoxedPhoto(image_id, StoredImage.of(root, own[0].image), [face.box for face in own], valid))
    return photos
