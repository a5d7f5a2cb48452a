"""Looking into datasets, correcting them, and deleting from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, or_, select, text
from sqlalchemy.orm import Session

from db import changes, queues, rules
from db.copies import related_images
from db.engine import UNSYNCED
from db.faces import FaceFilter, batches
from db.leaks import mark_leaks
from db.store import StoredImage
from db.tables.faces import Dataset, Face, Image, Photo
from db.tables.models import Model, SnapshotFace
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split


def check_dataset_name(name: str) -> None:
    """Refuse a name that no dataset may have."""
    if not name.strip() or not name.isprintable():
        raise CuratorError("a dataset needs a printable name")


def get_dataset(session: Session, dataset_id: int) -> Dataset:
    """By its id."""
    return session.get_one(Dataset, dataset_id)


@dataclass(frozen=True)
class DatasetDetails:
    terms: str
    own_subjects: bool
    held_back: int  # faces
    photo_ids: list[int]  # a few, to show
    bare_photos: dict[Split, int]  # those with no face, by split
    bare_domains: list[str]  # theirs


def details(session: Session, pictures: int) -> dict[str, DatasetDetails]:
    """By each dataset's name, with so many photos to show."""
    found = {}
    for dataset in session.scalars(select(Dataset).order_by(Dataset.name)).all():
        held_back = session.scalar(select(func.count()).where(Face.dataset_id == dataset.id, Face.leaks)) or 0
        shown = session.scalars(select(Photo.id).where(Photo.dataset_id == dataset.id).limit(pictures))
        bare = select(Photo.split, Photo.domain, func.count()).group_by(Photo.split, Photo.domain)
        groups = session.execute(bare.where(Photo.dataset_id == dataset.id, Photo.state.in_(["new", "no face"]))).all()
        by_split = {split: sum(count for own, _, count in groups if own == split) for split in Split}
        domains = sorted({domain for _, domain, _ in groups})
        found[dataset.name] = DatasetDetails(
            dataset.terms, dataset.own_subjects, held_back, list(shown), by_split, domains
        )
    return found


def photo_image(session: Session, root: Path, photo_id: int) -> StoredImage | None:
    """Where a photo's picture can be read, or None if the photo is gone."""
    photo = session.get(Photo, photo_id)
    return StoredImage.of(root, photo.image) if photo else None


def pose_cells(session: Session, where: FaceFilter) -> list[tuple[int, int, int]]:
    """(yaw, pitch, faces) for each cell of the pose map. Angles are in degrees, rounded down to tens."""
    cells = (Face.yaw_cell, Face.pitch_cell)
    query = select(*cells, func.count()).where(Face.yaw_cell.is_not(None), *where.conditions(session, in_order=True))
    return [(yaw or 0, pitch or 0, faces) for yaw, pitch, faces in session.execute(query.group_by(*cells))]


def find_photos(
    session: Session, dataset_id: int, split: Split | None, subjects: Sequence[str], images: Sequence[str]
) -> list[int]:
    """`images` are names of photos or of their folders. A subject or a name that matches nothing is refused."""
    own = select(Photo.id).where(Photo.dataset_id == dataset_id)
    by_subject = {f"subject '{name}'": Photo.subject == name for name in subjects}
    by_name = {
        f"image or folder '{name}'": (Photo.name == name)
        | Photo.name.startswith(f"{name.rstrip('/')}/", autoescape=True)
        for name in images
    }
    for what, condition in (by_subject | by_name).items():
        if not session.scalar(own.where(condition).limit(1)):
            raise CuratorError(f"the dataset has no {what}")
    own = own.where(*(or_(*conditions.values()) for conditions in (by_subject, by_name) if conditions))
    return list(session.scalars(own.where(Photo.split == split) if split else own))


def edit_dataset(session: Session, change_id: int, dataset_id: int, columns: Mapping[str, Any]) -> list[int]:
    """Set its name, terms or `own_subjects`. Returns the pictures whose leaks have to be marked again."""
    dataset = get_dataset(session, dataset_id)
    name = columns.get("name", dataset.name)
    if name != dataset.name:
        check_dataset_name(name)
        if session.scalar(select(Dataset.id).where(Dataset.name == name)):
            raise CuratorError(f"there is already a dataset '{name}'")
    ties_differ = columns.get("own_subjects", dataset.own_subjects) != dataset.own_subjects
    changes.update_rows(session, change_id, Dataset, {dataset_id: columns})
    return _images_of_namesakes(session, dataset_id) if ties_differ else []


def set_domain(session: Session, change_id: int, dataset_id: int, domain: str) -> int:
    """Give all of a dataset's photos and faces a domain. Returns how many photos had another."""
    if not domain or not domain.isprintable():
        raise CuratorError("a domain needs a printable name")
    changed = {}
    for table in (Photo, Face):
        ids = session.scalars(select(table.id).where(table.dataset_id == dataset_id, table.domain != domain))
        changed[table] = changes.update_rows(session, change_id, table, {key: {"domain": domain} for key in ids})
    return changed[Photo]


def delete_photos(session: Session, *where: ColumnElement[bool]) -> set[int]:
    """Delete the matching photos with their faces. Returns the pictures whose leaks have to be marked again."""
    family = related_images(session, session.scalars(select(Photo.image_id).where(*where)))
    session.execute(delete(Photo).where(*where), execution_options=UNSYNCED)
    return family


def delete_dataset(session: Session, dataset_id: int) -> None:
    """Delete a dataset's row, and what the log says of it."""
    changes.forget_dataset(session, dataset_id)
    rules.forget_dataset(session, get_dataset(session, dataset_id))
    session.execute(delete(Dataset).where(Dataset.id == dataset_id))


def _images_of_namesakes(session: Session, dataset_id: int) -> list[int]:
    """The pictures, in any dataset, of the subjects that this one names."""
    subjects = select(Photo.subject).where(Photo.dataset_id == dataset_id, Photo.subject_is_named)
    return list(session.scalars(select(Photo.image_id).where(Photo.subject.in_(subjects))))


class PhotosToDelete:
    """A dataset's photos, or its one photo with this name, about to be deleted."""

    def __init__(self, session: Session, dataset_id: int, image: str | None) -> None:
        self._session = session
        self._dataset_id = dataset_id
        self._is_whole = image is None
        self._photos = select(Photo.id).where(Photo.dataset_id == dataset_id)
        if image is not None:
            by_face = select(Face.photo_id).where(Face.dataset_id == dataset_id, Face.name == image)
            ids = session.scalars(self._photos.where((Photo.name == image) | Photo.id.in_(by_face))).all()
            if not ids:
                raise CuratorError(f"dataset '{get_dataset(session, dataset_id).name}' has no image '{image}'")
            self._photos = select(Photo.id).where(Photo.id.in_(ids))
        self._faces = select(Face.id).where(Face.photo_id.in_(self._photos))
        self._images = self._photos.with_only_columns(Photo.image_id)

    def counts(self) -> list[int]:
        """Of photos and of faces."""
        queries = (select(func.count()).select_from(rows.subquery()) for rows in (self._photos, self._faces))
        return [self._session.scalar(query) or 0 for query in queries]

    def models(self) -> list[str]:
        """The names of the models that trained on these faces."""
        snapshots = select(SnapshotFace.snapshot_id).where(SnapshotFace.face_id.in_(self._faces))
        return list(self._session.scalars(select(Model.name).where(Model.snapshot_id.in_(snapshots))))

    def other_datasets(self) -> list[str]:
        """The names of the other datasets that hold one of these pictures."""
        others = select(Photo.dataset_id).where(Photo.image_id.in_(self._images), Photo.dataset_id != self._dataset_id)
        return list(self._session.scalars(select(Dataset.name).where(Dataset.id.in_(others)).order_by(Dataset.name)))

    def digests(self) -> list[str]:
        """Of these photos' pictures."""
        return list(self._session.scalars(select(Image.digest).where(Image.id.in_(self._images))))

    def delete(self) -> None:
        """Faces that were held back for these photos' sake are let go, and a session with no face left ends."""
        session = self._session
        image_ids = delete_photos(session, Photo.id.in_(self._photos))
        if self._is_whole:
            delete_dataset(session, self._dataset_id)
        queues.follow_progress(session)
        mark_leaks(session, image_ids)


def unused_images(session: Session) -> dict[int, str]:
    """Their digests, by id."""
    query = select(Image.id, Image.digest).where(~exists().where(Photo.image_id == Image.id))
    return dict(session.execute(query).all())


def delete_images(session: Session, ids: Iterable[int]) -> None:
    """Their rows only; the caller removes the files."""
    for some in batches(ids):
        session.execute(delete(Image).where(Image.id.in_(some)), execution_options=UNSYNCED)


def empty_write_ahead_log(session: Session) -> None:
    """SQLite's write-ahead log would go on holding deleted rows."""
    if session.get_bind().dialect.name == "sqlite":
        session.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))
