"""Groups of copies, and families: the photos that a subject, a picture or a copy ties together."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, String, cast, func, select, update
from sqlalchemy.orm import Session

from db.changes import update_rows
from db.engine import UNSYNCED
from db.faces import batches
from db.store import StoredImage
from db.tables.faces import Dataset, Face, Image, Photo
from landmarks.vocabulary import Split, Verdict

SKIPPED = "copy"  # a `Photo.state`: bare, and not to be searched for faces, since a copy of it was kept
_ROBOFLOW = ".rf."  # its exports name each augmentation of a picture `source.rf.hash.jpg`


class RelatedPhoto(NamedTuple):
    """A photo, with what ties it to others."""

    id: int
    dataset_id: int
    image_id: int
    split: Split
    placed: str
    change_id: int | None
    subject: str
    subject_is_named: bool
    own_subjects: bool
    copy_group: int | None

    @property
    def ties(self) -> list[Hashable]:
        picture = ("image", self.image_id) if self.copy_group is None else ("group", self.copy_group)
        subject = ("subject", self.subject, self.dataset_id if self.own_subjects else None)
        return [picture, subject] if self.subject_is_named else [picture]


def members(session: Session, column: Any, values: Iterable[object]) -> Iterator[RelatedPhoto]:
    """The photos whose column, or whose image's, has one of these values."""
    own = (getattr(Photo, name) for name in RelatedPhoto._fields[:-2])
    query = select(*own, Dataset.own_subjects, Image.copy_group).select_from(Photo).join(Image).join(Dataset)
    for some in batches(values):
        yield from map(RelatedPhoto._make, session.execute(query.where(column.in_(some))).all())


def _with_relatives(session: Session, seeds: Iterable[RelatedPhoto]) -> list[RelatedPhoto]:
    found: dict[int, RelatedPhoto] = {}
    followed: set[Hashable] = set()
    reached = list(seeds)
    while fresh := [member for member in reached if member.id not in found]:
        found.update((member.id, member) for member in fresh)
        ties: set[Any] = {tie for member in fresh for tie in member.ties} - followed
        followed |= ties
        reached = [
            member
            for kind, column in (("image", Photo.image_id), ("group", Image.copy_group), ("subject", Photo.subject))
            for member in members(session, column, {tie[1] for tie in ties if tie[0] == kind})
            if not ties.isdisjoint(member.ties)
        ]
    return sorted(found.values())


def families_of(session: Session, seeds: Iterable[RelatedPhoto]) -> list[list[RelatedPhoto]]:
    """Whole families, across datasets, each in the order of import."""
    everyone = _with_relatives(session, seeds)
    tied = defaultdict(list)
    for member in everyone:
        for tie in member.ties:
            tied[tie].append(member)
    found = []
    for first in everyone:
        family = set()
        waiting = [first]
        while waiting:
            for tie in waiting.pop().ties:
                relatives = tied.pop(tie, [])
                family.update(relatives)
                waiting += relatives
        if family:
            found.append(sorted(family))
    return found


def families(session: Session, photo_ids: Iterable[int]) -> list[list[RelatedPhoto]]:
    """The whole families of these photos."""
    return families_of(session, members(session, Photo.id, photo_ids))


def related_images(session: Session, image_ids: Iterable[int]) -> set[int]:
    """These pictures, their copies, and their subjects' other pictures."""
    own = set(image_ids)
    return own | {member.image_id for member in _with_relatives(session, members(session, Photo.image_id, own))}


class SignatureRow(NamedTuple):
    """The signature of a picture or of a face in it."""

    id: int
    image_id: int
    signature: bytes
    apart: str | None  # the same for pictures that are never copies of each other
    group: int  # the same number for pictures that are known as copies


Signable = type[Image] | type[Face]
_GROUP = func.coalesce(Image.copy_group, -Image.id)
_CLIP = select(func.min(cast(Photo.dataset_id, String) + "/" + Photo.video))
_CLIP = _CLIP.where(Photo.image_id == Image.id, Photo.chosen_for.is_not(None))
# A person has said so, or the frames were chosen from one video because their faces differ.
_APART = func.coalesce(cast(Image.apart, String), _CLIP.correlate(Image).scalar_subquery())


def _signed(table: Signable) -> Any:
    query = select(table.id, Image.id, table.signature, _APART, _GROUP).select_from(table)
    return (query.join(Image) if table is Face else query).where(func.length(table.signature) > 0)


def signatures(session: Session, table: Signable, compared: bool, after: int, limit: int) -> list[SignatureRow]:
    """The next `limit` signatures, with ids above `after`, that have or have not been compared."""
    query = _signed(table).where(table.id > after, table.compared.is_(compared)).order_by(table.id).limit(limit)
    return list(map(SignatureRow._make, session.connection().execute(query).all()))


def signatures_in(session: Session, table: Signable, image_ids: Iterable[int]) -> list[SignatureRow]:
    """The signatures of these pictures, or of their faces."""
    query = _signed(table).order_by(table.id)
    found = (session.execute(query.where(Image.id.in_(some))) for some in batches(sorted(image_ids)))
    return [SignatureRow._make(row) for rows in found for row in rows]


def not_compared(session: Session, table: Signable) -> dict[int, tuple[int, bytes | None]]:
    """Each such row's image and signature."""
    image_id = Face.image_id if table is Face else Image.id
    query = select(table.id, image_id, table.signature).where(table.compared.is_(False))
    return {key: (image, signature) for key, image, signature in session.execute(query)}


def sign_faces(session: Session, signed: Iterable[tuple[int, int | None, bytes]]) -> None:
    """For each face, the label that was cut and its signature. A face with a newer label is left to be signed again."""
    for face_id, annotation_id, signature in signed:
        unchanged = update(Face).where(Face.id == face_id, Face.annotation_id == annotation_id)
        session.execute(unchanged.values(signature=signature), execution_options=UNSYNCED)


def mark_compared(session: Session, table: Signable, ids: Iterable[int], compared: bool = True) -> None:
    """A labelled face that has no signature yet is never marked as compared."""
    for some in batches(ids):
        rows = update(table).where(table.id.in_(some))
        if table is Face and compared:
            rows = rows.where(Face.signature.is_not(None) | Face.annotation_id.is_(None))
        session.execute(rows.values(compared=compared), execution_options=UNSYNCED)


def join_copies(session: Session, image_ids: Collection[int]) -> int:
    """Make one group of these pictures and the groups that they are in. Returns how many links that took."""
    query = select(Image.id, Image.copy_group)
    now = [row for some in batches(image_ids) for row in session.execute(query.where(Image.id.in_(some)))]
    groups = {group for _, group in now if group is not None}
    single = [image for image, group in now if group is None]
    if len(groups) + len(single) < 2:
        return 0
    kept = min(groups, default=0) or 1 + (session.scalar(select(func.max(Image.copy_group))) or 0)
    for column, values in ((Image.id, single), (Image.copy_group, groups - {kept})):
        for some in batches(values):
            rows = update(Image).where(column.in_(some)).values(copy_group=kept)
            session.execute(rows, execution_options=UNSYNCED)
    return len(groups) + len(single) - 1


def set_apart(session: Session, change_id: int, image_ids: Sequence[int]) -> None:
    """Dissolve a group. After an undo, the next search for copies forms it again."""
    number = 1 + (session.scalar(select(func.max(Image.apart))) or 0)
    update_rows(session, change_id, Image, {image_id: {"apart": number} for image_id in image_ids})
    session.execute(update(Image).where(Image.id.in_(image_ids)).values(copy_group=None))


def named_as_copies(session: Session, image_ids: Iterable[int]) -> list[list[int]]:
    """In the datasets of these pictures, the groups of pictures whose names state that they have one source."""
    is_named = Photo.name.contains(_ROBOFLOW)
    holders = select(Photo.dataset_id).where(is_named).distinct()
    datasets = {key for some in batches(image_ids) for key in session.scalars(holders.where(Photo.image_id.in_(some)))}
    photos = select(Photo.dataset_id, Photo.name, Image.id).join(Image).where(is_named, Image.apart.is_(None))
    sources = defaultdict(list)
    for dataset_id, name, image_id in session.execute(photos.where(Photo.dataset_id.in_(datasets))):
        if source := name.rpartition("/")[2].rpartition(_ROBOFLOW)[0]:
            sources[dataset_id, source].append(image_id)
    return [group for group in sources.values() if len(group) > 1]


def stored_images(session: Session, root: Path, image_ids: Iterable[int]) -> dict[int, StoredImage]:
    """Where each of these pictures can be read."""
    query = select(Image.id, Image.digest, Image.link)
    found = (session.execute(query.where(Image.id.in_(some))) for some in batches(image_ids))
    return {row.id: StoredImage.of(root, row) for rows in found for row in rows}


def with_digests(session: Session, digests: Iterable[bytes]) -> set[int]:
    """The ids of the workspace's pictures whose bytes have one of these SHA-256 digests."""
    texts = batches(digest.hex() for digest in digests)
    return {key for some in texts for key in session.scalars(select(Image.id).where(Image.digest.in_(some)))}


def digests_of(session: Session, image_ids: Iterable[int]) -> dict[int, bytes]:
    """Each picture's SHA-256, by its id."""
    found = (session.execute(select(Image.id, Image.digest).where(Image.id.in_(some))) for some in batches(image_ids))
    return {key: bytes.fromhex(digest) for rows in found for key, digest in rows}


def shared_subjects(session: Session, image_ids: Iterable[int]) -> list[tuple[str, int]]:
    """The subject and the id of each of these pictures whose subject counts across datasets."""
    photos = members(session, Photo.image_id, image_ids)
    return [(photo.subject, photo.image_id) for photo in photos if photo.subject_is_named and not photo.own_subjects]


class Copy(NamedTuple):
    photo: int
    image_id: int
    dataset: str
    name: str
    split: Split
    signature: bytes
    pixels: int
    in_use: bool  # False once its faces are all rejected, or it is skipped


def as_copies(session: Session, condition: ColumnElement[bool]) -> list[Copy]:
    """The photos that meet a condition on them or their pictures, the most held-out first."""
    faces = select(Face.id).where(Face.photo_id == Photo.id)
    has_standing_face = faces.where(Face.verdict != Verdict.REJECTED).exists()
    in_use = has_standing_face | (~faces.exists() & (Photo.state != SKIPPED))
    columns = (Photo.id, Image.id, Dataset.name, Photo.name, Photo.split, Image.signature, Image.width * Image.height)
    rows = session.execute(select(*columns, in_use).select_from(Photo).join(Image).join(Dataset).where(condition))
    return sorted(map(Copy._make, rows), key=lambda copy: (-list(Split).index(copy.split), copy.photo))


def copy_groups(session: Session, dataset_id: int | None, limit: int) -> list[list[Copy]]:
    """Groups of two photos or more, those that cross a split first. Each starts with its most held-out photo."""
    repeated = select(Photo.image_id).group_by(Photo.image_id).having(func.count() > 1)
    grouped = select(Image.id).where(Image.copy_group.is_not(None))
    wanted = select(_GROUP).select_from(Photo).join(Image).where(Image.id.in_(grouped.union(repeated)))
    wanted = wanted.group_by(_GROUP).having(func.count() > 1)
    if dataset_id is not None:
        wanted = wanted.having(func.count().filter(Photo.dataset_id == dataset_id) > 0)
    crossing_first = (func.count(Photo.split.distinct()).desc(), func.min(Photo.id))
    keys = session.scalars(wanted.order_by(*crossing_first).limit(limit)).all()
    return [as_copies(session, Image.copy_group == key if key > 0 else Image.id == -key) for key in keys]


def standing_faces(session: Session, photo_ids: Iterable[int]) -> dict[int, list[Face]]:
    """The faces that are not rejected, by photo."""
    faces = defaultdict(list)
    for some in batches(photo_ids):
        for face in session.scalars(select(Face).where(Face.photo_id.in_(some), Face.verdict != Verdict.REJECTED)):
            faces[face.photo_id].append(face)
    return dict(faces)
