"""Holding back the faces whose subject, picture or copy is on a more held-out side than their own."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import update
from sqlalchemy.orm import Session

from db.copies import RelatedPhoto, families_of, members
from db.engine import UNSYNCED
from db.faces import batches
from db.tables.faces import Face, Photo, Placed
from landmarks.vocabulary import Split

_MOST_HELD_BACK = 3  # training photos for each photo that was drawn for validation


def most_held_out(splits: Iterable[Split | None]) -> Split:
    return max(filter(None, splits), key=list(Split).index, default=Split.TRAIN)


def less_held_out(split: Split) -> list[Split]:
    return list(Split)[: list(Split).index(split)]


def _was_drawn_badly(family: list[RelatedPhoto]) -> bool:
    """Validation is drawn before copies are known. The draw is void if it costs training older photos, or many."""
    training = [member for member in family if member.split == Split.TRAIN]
    held_out = [member for member in family if member.split != Split.TRAIN]
    if not training or not held_out or any(member.placed != Placed.DRAWN for member in held_out):
        return False
    imports = {member.change_id for member in held_out}
    older = any(member.id < held_out[0].id and member.change_id not in imports for member in training)
    return older or sum(member.change_id in imports for member in training) > _MOST_HELD_BACK * len(held_out)


def _return_to_training(session: Session, photo_ids: list[int]) -> None:
    for some in batches(photo_ids):
        session.execute(update(Photo).where(Photo.id.in_(some)).values(split=Split.TRAIN, placed=Placed.CHOSEN))
        session.execute(update(Face).where(Face.photo_id.in_(some)).values(split=Split.TRAIN))


def mark_leaks(session: Session, image_ids: Iterable[int]) -> set[int]:
    """Set `Face.leaks` throughout the families of these pictures. Returns the ids of all their pictures."""
    session.flush()
    seeds = members(session, Photo.image_id, image_ids)
    sides: dict[Split, list[int]] = defaultdict(list)
    reached: set[int] = set()
    for family in families_of(session, seeds):
        side = most_held_out(member.split for member in family)
        if _was_drawn_badly(family):
            _return_to_training(session, [member.id for member in family if member.split != Split.TRAIN])
            side = Split.TRAIN
        sides[side] += [member.id for member in family]
        reached.update(member.image_id for member in family)
    for side, photo_ids in sides.items():
        leaking = Face.split.in_(less_held_out(side))
        for some in batches(photo_ids):
            wrong = (Face.leaks & ~leaking) | (~Face.leaks & leaking)
            rows = update(Face).where(Face.photo_id.in_(some), wrong).values(leaks=~Face.leaks)
            session.execute(rows, execution_options=UNSYNCED)
    return reached
