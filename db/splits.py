"""Which side a face is on. `decide_split` places whatever comes in, and `plan_move` moves whole families."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from db.changes import add_entry, update_rows
from db.copies import RelatedPhoto, families, families_of, members
from db.demonstration import DEMONSTRATION_IDS
from db.faces import batches
from db.leaks import less_held_out, mark_leaks, most_held_out
from db.tables.faces import Face, Photo, Placed
from db.tables.log import ChangeKind
from landmarks.vocabulary import Split

VALIDATION_SHARE = 0.07
VALIDATION_LIMIT = 2000  # photos a domain
_FEWEST_PHOTOS = 10  # a domain with fewer has none to spare
_FEWEST_FRAMES = 6  # the same for footage, of which a short clip gives few
_STRETCHES = 10  # of a video that is held out by time
_SHORTEST_STRETCH = 2  # frames


class Place(NamedTuple):
    split: Split
    placed: str


def decide_split(declared: Split | None, relatives: Iterable[Place], is_drawn: bool = False) -> Place:
    """The side of an incoming photo or face: the most held-out one that has a claim on it.

    `relatives` are the places of its subject's photos, or of a face's own photo. Where files declare two sides for one
    subject, each photo keeps its own, so that a published test set stays as it is; `mark_leaks` then keeps the other
    side out of training.
    """
    claims = [place.split for place in relatives if declared is None or place.placed != Placed.DECLARED]
    split = most_held_out([declared, Split.VALIDATION if is_drawn else None, *claims])
    if split == declared:
        return Place(split, Placed.DECLARED)
    return Place(split, Placed.DRAWN if split == Split.VALIDATION else Placed.CHOSEN)


def choose_subjects(sizes: Mapping[str, int], wanted: float, largest: float) -> list[str]:
    """Subjects with at least `wanted` photos between them, in an order fixed by their names."""
    chosen: list[str] = []
    for subject in sorted(sizes, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if wanted > 0 and sizes[subject] <= largest:
            chosen.append(subject)
            wanted -= sizes[subject]
    return chosen


def _validation_wanted(total: int, held_out: int, fewest: int) -> float:
    return min(VALIDATION_LIMIT, VALIDATION_SHARE * total) - held_out if total >= fewest else 0


def draw_validation(session: Session, domain: str, sizes: Counter[str]) -> list[str]:
    """Which of a domain's new training subjects, with so many photos each, are set aside for validation."""
    is_relevant = (Photo.domain == domain) & Photo.dataset_id.not_in(DEMONSTRATION_IDS)
    query = select(Photo.split, func.count()).where(is_relevant).group_by(Photo.split)
    counts = Counter(dict(session.execute(query).all()))
    total = counts[Split.TRAIN] + counts[Split.VALIDATION] + sizes.total()
    return choose_subjects(sizes, _validation_wanted(total, counts[Split.VALIDATION], _FEWEST_PHOTOS), total / 3)


class Footage(NamedTuple):
    """Where an import's chosen frames belong."""

    subjects: dict[tuple[str, float], str]  # by video and time
    drawn: list[str]  # the subjects that are set aside for validation


def _stretches(video: str, times: Sequence[float]) -> dict[tuple[str, float], str]:
    """Cut a video into stretches of time that hold equally many of its frames. Each is a subject."""
    times = sorted(times)
    length = max(_SHORTEST_STRETCH, math.ceil(len(times) / _STRETCHES))
    return {(video, time): f"{video} from {times[at - at % length]:.2f} s" for at, time in enumerate(times)}


def draw_footage(session: Session, dataset_id: int | None, times: Mapping[str, Sequence[float]]) -> Footage:
    """The subjects of frames that are to be trained on, given by video, and which of them are for validation.

    A video is one subject. Only if whole videos cannot supply the dataset's validation share are they cut into
    stretches of time. A frame of a video that is here already joins the stored frame that is nearest in time.
    """
    known = footage_subjects(session, times)
    new = {video: own for video, own in times.items() if (video, own[0]) not in known}
    query = select(Photo.split, func.count()).where(Photo.dataset_id == dataset_id).group_by(Photo.split)
    counts = Counter(dict(session.execute(query).all()))
    total = counts[Split.TRAIN] + counts[Split.VALIDATION] + sum(map(len, times.values()))
    wanted = _validation_wanted(total, counts[Split.VALIDATION], _FEWEST_FRAMES)
    subjects = {(video, time): video for video, own in new.items() for time in own}
    sizes = Counter(subjects.values())
    if sum(size for size in sizes.values() if size <= total / 3) < wanted:
        subjects = {frame: name for video, own in new.items() for frame, name in _stretches(video, own).items()}
    return Footage(known | subjects, choose_subjects(Counter(subjects.values()), wanted, total / 3))


def footage_subjects(session: Session, times: Mapping[str, Sequence[float]]) -> dict[tuple[str, float], str]:
    """For the frames of those videos that the workspace has, the subject of the stored frame nearest in time."""
    subjects: dict[tuple[str, float], str] = {}
    for video, own in times.items():
        query = select(Photo.video_time, Photo.subject).where(Photo.video == video, Photo.chosen_for.is_not(None))
        if stored := session.execute(query).all():
            stored_times = np.array([row.video_time for row in stored])
            subjects |= {(video, time): stored[int(np.abs(stored_times - time).argmin())].subject for time in own}
    return subjects


def held_out_by_time(session: Session, dataset_ids: Iterable[int], split: Split | None = None) -> bool:
    """Whether any of these datasets' held-out frames, or those of one split, come from a video that is also trained on.

    A figure on such faces says how well a model does on the same people, not on new ones.
    """
    frames = select(Photo.video).where(Photo.dataset_id.in_(dataset_ids), Photo.chosen_for.is_not(None))
    held_out = frames.where(Photo.split == split if split else Photo.split != Split.TRAIN)
    return session.scalar(held_out.intersect(frames.where(Photo.split == Split.TRAIN)).limit(1)) is not None


@dataclass(frozen=True)
class Move:
    """What moving photos to a split comes to."""

    split: Split
    photo_ids: list[int]
    dataset_ids: list[int]
    image_ids: list[int]
    faces: int
    relatives: int  # of the photos, those that come along as the same subject or as copies
    held_back: int  # faces of other datasets that will stay out of training or validation

    @property
    def photos(self) -> int:
        return len(self.photo_ids)


def _of_photos(session: Session, query: Select[int], photo_ids: Iterable[int]) -> list[int]:
    """The answers of a query on faces, among those of any number of photos."""
    return [value for some in batches(photo_ids) for value in session.scalars(query.where(Face.photo_id.in_(some)))]


def _count_faces(
    session: Session, photos: Sequence[RelatedPhoto], splits: Sequence[Split], only_free: bool = False
) -> int:
    query = select(func.count()).select_from(Face).where(Face.split.in_(splits))
    query = query.where(~Face.leaks) if only_free else query
    return sum(_of_photos(session, query, (photo.id for photo in photos)))


def plan_move(session: Session, photo_ids: Iterable[int], split: Split) -> Move:
    """Relatives in the same datasets move too. Those in other datasets stay where they are."""
    asked = set(photo_ids)
    everyone = [member for family in families(session, asked) for member in family]
    datasets = {member.dataset_id for member in everyone if member.id in asked}
    here = [member for member in everyone if member.dataset_id in datasets]
    elsewhere = [member for member in everyone if member.dataset_id not in datasets]
    astray = select(Face.photo_id).where(Face.split != split)
    mixed = set(_of_photos(session, astray, (member.id for member in here)))
    moving = [member for member in here if member.split != split or member.id in mixed]
    return Move(
        split,
        [member.id for member in moving],
        sorted({member.dataset_id for member in moving}),
        [member.image_id for member in moving],
        faces=_count_faces(session, moving, [other for other in Split if other != split]),
        relatives=sum(member.id not in asked for member in moving),
        held_back=_count_faces(session, elsewhere, less_held_out(split), only_free=True),
    )


def plan_held_out(
    session: Session, dataset_id: int, share: float, split: Split, among: Set[int] | None = None
) -> Move | None:
    """Whole families from training, until `split` has that share of the dataset. None if there are too few.

    Only the photos with the ids in `among` count, if it is given.
    """
    photos = [photo for photo in members(session, Photo.dataset_id, [dataset_id]) if among is None or photo.id in among]
    counted = {photo.id for photo in photos}
    units: dict[str, list[int]] = {}
    for family in families_of(session, photos):
        own = [member for member in family if member.dataset_id == dataset_id]
        training = [member.id for member in own if member.split == Split.TRAIN and member.id in counted]
        if training and all(member.split in (Split.TRAIN, split) for member in own):
            name = min(member.subject for member in own)
            units[f"{name} {own[0].id}" if name in units else name] = training
    sizes = Counter({name: len(unit) for name, unit in units.items()})
    wanted = share * len(photos) - sum(photo.split == split for photo in photos)
    # Validation only compares models, so it takes no family that training would miss.
    largest = sizes.total() - 1 if split == Split.TEST else len(photos) / 4
    chosen = choose_subjects(sizes, wanted, largest)
    if wanted > 0 and len(chosen) in (0, len(units)):
        return None
    return plan_move(session, [key for name in chosen for key in units[name]], split)


def apply_move(session: Session, move: Move, title: str, queue_id: int | None = None) -> int | None:
    """Returns the change that undoes it, or None if nothing had to move. Its undo removes the session `queue_id`."""
    if not move.photo_ids:
        return None
    change = add_entry(session, ChangeKind.SPLIT, title=title, dataset_ids=move.dataset_ids, queue_id=queue_id).id
    face_ids = _of_photos(session, select(Face.id), move.photo_ids)
    update_rows(session, change, Photo, {key: {"split": move.split, "placed": Placed.CHOSEN} for key in move.photo_ids})
    update_rows(session, change, Face, {key: {"split": move.split} for key in face_ids})
    mark_leaks(session, move.image_ids)
    return change
