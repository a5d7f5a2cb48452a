"""The queries behind check, relink and backup."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, text, update
from sqlalchemy.orm import Session

from db.engine import UNSYNCED
from db.faces import batches
from db.labels import make_current
from db.store import StoredImage
from db.tables.faces import Annotation, Face, Image, Photo
from db.tables.models import Model, SnapshotFace
from db.tables.reviews import VerdictEvent
from landmarks.vocabulary import Split, Verdict


def integrity_problems(session: Session) -> list[str]:
    """What SQLite's own checks find. PostgreSQL has none."""
    if session.get_bind().dialect.name != "sqlite":
        return []
    damage = [line for line in session.scalars(text("PRAGMA integrity_check")) if line != "ok"]
    orphans = session.execute(text("PRAGMA foreign_key_check"))
    damage += [f"a row of {row[0]} names a missing row of {row[2]}" for row in orphans]
    return [f"database: {line}" for line in damage]


def _images_of(dataset_ids: Sequence[int]) -> list[ColumnElement[bool]]:
    held = select(Photo.id).where(Photo.image_id == Image.id, Photo.dataset_id.in_(dataset_ids))
    return [held.exists()] if dataset_ids else []


def count_images(session: Session, dataset_ids: Sequence[int]) -> int:
    """With no datasets, all."""
    return session.scalar(select(func.count(Image.id)).where(*_images_of(dataset_ids))) or 0


class ImageFile(NamedTuple):
    id: int
    image: StoredImage
    is_linked: bool


def images_after(session: Session, root: Path, dataset_ids: Sequence[int], after: int, limit: int) -> list[ImageFile]:
    """The next `limit` images of these datasets, or of all, with ids above `after`."""
    rows = session.execute(
        select(Image.id, Image.digest, Image.link)
        .where(Image.id > after, *_images_of(dataset_ids))
        .order_by(Image.id)
        .limit(limit)
    )
    return [ImageFile(row.id, StoredImage.of(root, row), bool(row.link)) for row in rows]


def set_links(session: Session, links: Mapping[int, Path]) -> None:
    """Point linked images, by id, to where their files are now."""
    if links:
        session.execute(update(Image), [{"id": key, "link": str(path)} for key, path in links.items()])


def model_files(session: Session) -> dict[str, str]:
    """By the model's name. An outside model has no file."""
    return {name: file for name, file in session.execute(select(Model.name, Model.file)) if file}


def mend_faces(session: Session) -> int:
    """A face's row only caches what its history says. Returns how many faults there were."""
    newest = select(func.max(VerdictEvent.id)).where(VerdictEvent.face_id == Face.id).correlate(Face).scalar_subquery()
    value = func.coalesce(
        select(VerdictEvent.value).where(VerdictEvent.id == newest).scalar_subquery(), Verdict.UNREVIEWED
    )
    stale = session.scalars(
        select(Face.id).where(Face.verdict.is_distinct_from(value) | Face.verdict_id.is_distinct_from(newest))
    ).all()
    for some in batches(stale):
        rows = update(Face).where(Face.id.in_(some)).values(verdict=value, verdict_id=newest)
        session.execute(rows, execution_options=UNSYNCED)
    own = select(Annotation.id).where(Annotation.face_id == Face.id, ~Annotation.passed_over)
    true = own.where(
        Annotation.id == Face.annotation_id, Annotation.source == Face.source, Annotation.scheme == Face.scheme
    )
    faces = session.scalars(select(Face).where(own.exists(), ~true.exists())).all()
    for face in faces:
        labels = select(Annotation).where(Annotation.face_id == face.id, ~Annotation.passed_over)
        make_current(face, session.scalars(labels.order_by(Annotation.id.desc()).limit(1)).one())
    return len(stale) + len(faces)


def held_back_names(session: Session, limit: int) -> list[str]:
    """The names of the first faces that are kept out of training as leakage."""
    return list(session.scalars(select(Face.name).where(Face.leaks).order_by(Face.id).limit(limit)))


def models_trained_on_held_out(session: Session) -> list[str]:
    """Those that learnt from a face which is now held out, or held back for one that is."""
    faces = select(Face.id).where(Face.leaks | (Face.split != Split.TRAIN))
    snapshots = select(SnapshotFace.snapshot_id).where(SnapshotFace.face_id.in_(faces))
    return list(session.scalars(select(Model.name).where(Model.snapshot_id.in_(snapshots)).order_by(Model.name)))


class DatabaseCopy:
    """A SQLite copy of a workspace's database, of any format."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _column(self, query: str) -> Iterator[str]:
        with closing(sqlite3.connect(self.path)) as database:
            yield from (value for (value,) in database.execute(query))

    def stored_digests(self) -> list[str]:
        """The digests of the images that the workspace stores itself."""
        return list(self._column("SELECT digest FROM images WHERE link IS NULL"))

    def count_linked(self) -> int:
        """How many images are linked, and so lie outside the workspace."""
        return sum(1 for _ in self._column("SELECT link FROM images WHERE link IS NOT NULL"))

    def model_files(self) -> list[str]:
        """The file of each model that has one."""
        return list(self._column("SELECT file FROM models WHERE file != ''"))

    def make_live(self) -> None:
        """Switch the copy to write-ahead logging, as a database in use has it."""
        with closing(sqlite3.connect(self.path)) as database:
            database.execute("PRAGMA journal_mode=WAL")

    def erase(self, dataset_id: int, digests: Iterable[str]) -> None:
        """Delete a dataset's photos of these pictures, with all their labels."""
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript("PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON")
            with database:
                database.executemany(
                    "DELETE FROM photos WHERE dataset_id = ? AND image_id = (SELECT id FROM images WHERE digest = ?)",
                    ((dataset_id, digest) for digest in digests),
                )
                database.execute("DELETE FROM images WHERE id NOT IN (SELECT image_id FROM photos)")
            database.execute("VACUUM")
