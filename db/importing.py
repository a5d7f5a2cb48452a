"""The rows that an import finds or makes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from db.copies import members
from db.faces import FaceFilter, FaceRow, batches, read_faces
from db.splits import Place
from db.store import StoredImage
from db.tables.faces import Dataset, Face, Image, Photo


def find_dataset(session: Session, name: str) -> Dataset | None:
    """The dataset of this name, if there is one."""
    return session.scalar(select(Dataset).where(Dataset.name == name))


def ensure_dataset(session: Session, name: str) -> Dataset:
    """The dataset of this name, which is made if there is none."""
    session.add(dataset := find_dataset(session, name) or Dataset(name=name))
    session.flush()
    return dataset


def ensure_images(session: Session, columns: Sequence[Mapping[str, Any]]) -> dict[str, Image]:
    """By digest."""
    known = select(Image).where(Image.digest.in_([own["digest"] for own in columns]))
    images = {image.digest: image for image in session.scalars(known)}
    for own in columns:
        image = images.setdefault(own["digest"], Image(**own))
        image.link = image.link and own["link"]  # a copy, once made, stands; a link follows the file
    session.add_all(images.values())
    session.flush()
    return images


def stored_photos(
    session: Session, root: Path, dataset: Dataset | None, digests: Sequence[str]
) -> dict[str, tuple[Photo, list[FaceRow]]]:
    """A dataset's photos of these pictures with their faces, by digest."""
    if not dataset:
        return {}
    query = select(Image.digest, Photo).join(Photo).where(Image.digest.in_(digests))
    photos = {digest: photo for digest, photo in session.execute(query) if photo.dataset_id == dataset.id}
    faces = defaultdict(list)
    for row in read_faces(session, root, FaceFilter(), Face.photo_id.in_([photo.id for photo in photos.values()])):
        faces[row.photo_id].append(row)
    return {digest: (photo, faces[photo.id]) for digest, photo in photos.items()}


def pictures_of(session: Session, root: Path, dataset: str) -> dict[str, tuple[StoredImage, str | None]]:
    """A dataset's pictures by digest, the oldest first, each with why it was chosen if it is a video's frame."""
    query = select(Image.digest, Image.link, Photo.chosen_for).select_from(Photo).join(Image).join(Dataset)
    rows = session.execute(query.where(Dataset.name == dataset).order_by(Photo.id))
    return {row.digest: (StoredImage.of(root, row), row.chosen_for) for row in rows}


def imported_labels(session: Session, dataset: str) -> Iterable[tuple[str, str | None, str | None]]:
    """For each face that a label file gave to a dataset: its picture's name, its key, and that file's name."""
    query = select(Face.name, Face.key, Face.origin).join(Dataset, Face.dataset_id == Dataset.id)
    return session.execute(query.where(Dataset.name == dataset, Face.key.is_not(None)))


def faces_by_id(session: Session, ids: Iterable[int]) -> dict[int, Face]:
    """Those of these faces that exist, by id."""
    return {face.id: face for some in batches(ids) for face in session.scalars(select(Face).where(Face.id.in_(some)))}


def subject_places(session: Session, dataset: Dataset | None, subjects: Iterable[str]) -> dict[str, set[Place]]:
    """Where these subjects' photos are, as far as they count for this dataset. A photo's own name has no places."""
    places: dict[str, set[Place]] = {}
    for photo in members(session, Photo.subject, subjects):
        is_here = dataset is not None and photo.dataset_id == dataset.id
        is_shared = photo.subject_is_named and not photo.own_subjects and not (dataset and dataset.own_subjects)
        if is_here or is_shared:
            own = places.setdefault(photo.subject, set())
            if photo.subject_is_named:
                own.add(Place(photo.split, photo.placed))
    return places


def count_held_back(session: Session) -> int:
    """How many faces are kept out of their split as leakage."""
    return session.scalar(select(func.count()).select_from(Face).where(Face.leaks)) or 0
