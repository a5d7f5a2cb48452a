"""From a person's change to a label, to the next version of it, with who placed each point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from db.labels import NewLabel
from db.tables.faces import Annotation
from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import checked_box, present
from landmarks.label import Label, indices_of, mask_of
from landmarks.schemes import Scheme
from landmarks.vocabulary import Source

Points = Sequence[Sequence[float] | None] | Array  # [x, y] for each point, and None or NaN for a hidden one
ASSISTED_FIT = "assisted fit"  # as the maker of points that it moved in a label of people's
_FARTHEST = 1e6  # pixels from the picture's corner


@dataclass(frozen=True)
class Edit:
    """A label as a person left it."""

    points: Points
    box: BoxLike
    by_hand: Sequence[int] | None = None  # the points that they placed or hid; by default, all that differ
    covered: Sequence[int] | None = None  # by default, as before
    mirrored: bool = False  # they first swapped left and right, which places no point


def as_array(points: Points, scheme: Scheme) -> Array:
    """(L, 2) float32, NaN where hidden."""
    try:
        pairs = np.array([[np.nan, np.nan] if point is None else point for point in points], np.float32)
        pairs = pairs.reshape(len(scheme), 2)
    except (TypeError, ValueError) as error:
        raise CuratorError(f"a label in scheme {scheme.name} is {len(scheme)} pairs of numbers") from error
    return np.where(present(pairs)[:, None], pairs, np.float32(np.nan))


def _changed(before: Array, after: Array) -> Array:
    """(L,) True where a point was moved, hidden or brought back."""
    return np.asarray((present(after) != present(before)) | (present(after) & (after != before).any(1)))


def edited(
    base: Annotation | None, pins: Sequence[int], edit: Edit, scheme: Scheme, author: str
) -> tuple[NewLabel, list[int]]:
    """The next version of `base`, whose pinned points are `pins`, and the points that are pinned in it."""
    count = len(scheme)
    points = as_array(edit.points, scheme)
    if not present(points).any() or np.nanmax(np.abs(points)) > _FARTHEST:
        raise CuratorError("a label needs at least one visible point, on or near the picture; reject the face instead")
    before = base.label if base else Label.unplaced(count)
    pinned = mask_of(pins, count)
    if edit.mirrored and scheme.mirror is not None:
        before = before.mirrored(scheme)
        pinned = pinned[scheme.mirror]

    changed = _changed(before.points, points)
    by_hand = changed if edit.by_hand is None else changed & mask_of(edit.by_hand, count)
    label = Label.of(
        points,
        by_people=by_hand | (before.by_people & ~changed),
        covered=before.covered if edit.covered is None else mask_of(edit.covered, count),
        # Where a person hides a model's point, its place lives on as the model's estimate.
        estimates=np.where((before.hidden | ~before.by_people)[:, None], before.places, np.nan),
        box=checked_box(edit.box),
    )
    if base and base.box == np.asarray(label.box).tolist():
        label = label.with_box_of(before)
    made_by: int | str | None = base.model_id if base else None
    if base and not (changed.any() or edit.mirrored):  # the points are no more a person's than they were
        label = replace(label, uncertainty=before.uncertainty)
        return replace(NewLabel.like(base), label=label, author=author), list(pins)
    if not made_by and (changed & ~by_hand).any():
        made_by = ASSISTED_FIT
    return NewLabel(label, scheme.name, Source.EDITED, author, made_by), indices_of(by_hand | (pinned & ~changed))


def converted(
    base: Annotation, pins: Sequence[int], own: Scheme, target: Scheme, author: str
) -> tuple[NewLabel, list[int]]:
    """`base` and its pins in another scheme. The points that it lacks wait for a person to place them."""
    label = base.label.converted(own, target)
    if label.hidden.all():
        raise CuratorError(f"this label has no point of the scheme {target.name}")
    pinned = np.isin(target.points, [own.points[index] for index in pins])
    return replace(NewLabel.like(base), label=label, scheme=target.name, author=author), indices_of(pinned)
