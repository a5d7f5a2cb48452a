"""A face's label: its points, with each one's state and who placed it, and the box that it was made in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, present, transform
from landmarks.schemes import Scheme

_BOX_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


class State(IntEnum):
    """The numbers are COCO's visibility flags."""

    HIDDEN = 0  # out of sight, as on a profile's far side, or never placed
    COVERED = 1  # placed, but behind a hand, a mask or hair
    VISIBLE = 2


def mask_of(indices: Sequence[int] | None, count: int) -> Array:
    """(count,) True at the indices."""
    mask = np.zeros(count, bool)
    if indices:
        if min(indices) < 0 or max(indices) >= count:
            raise CuratorError(f"a label of {count} points has the indices 0 to {count - 1}, not {list(indices)}")
        mask[list(indices)] = True
    return mask


def indices_of(mask: Array) -> list[int]:
    """Where an (L,) mask is True."""
    return np.flatnonzero(mask).tolist()


def _frozen(values: ArrayLike, dtype: Any) -> Array:
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Label:
    """An immutable value, made with `Label.of`. Every operation keeps a point's place, state and author together.

    A point that is hidden and not `by_people` has never been judged by a person.
    """

    places: Array  # (L, 2) float32 pixels; for a hidden point, a model's estimate or NaN
    states: Array  # (L,) `State`
    by_people: Array  # (L,) True where a person placed or hid the point, and False where a model did
    uncertainty: Array | None = None  # (L,) a model's expected distance from the truth, in pixels
    box: Array | None = None  # (4,) x0 y0 x1 y1; every stored label has one
    box_is_outline: bool = False  # the box was made from the points, for want of a detector's or a person's

    def __post_init__(self) -> None:
        types = {"places": np.float32, "states": np.uint8, "by_people": bool, "uncertainty": np.float32, "box": float}
        for name, dtype in types.items():
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, _frozen(values, dtype))
        for name in ("states", "by_people", "uncertainty"):
            values = getattr(self, name)
            if values is not None and values.shape != (len(self),):
                raise CuratorError(f"a label of {len(self)} points has {values.size} values for `{name}`")

    @classmethod
    def of(
        cls,
        points: ArrayLike,
        *,
        by_people: Array | bool = True,
        covered: Array | bool = False,
        estimates: Array | None = None,
        uncertainty: Array | None = None,
        box: BoxLike | None = None,
        box_is_outline: bool = False,
    ) -> Self:
        """From (L, 2) points in pixels, NaN where hidden.

        `by_people` and `covered` are (L,) masks, or one value for all. `estimates` is (L, 2), read where hidden.
        """
        points = np.asarray(points, np.float32).reshape(-1, 2)
        placed = present(points)
        places = np.where(placed[:, None], points, np.nan if estimates is None else estimates)
        states = placed * np.where(covered, int(State.COVERED), int(State.VISIBLE))
        authors = np.full(len(points), by_people)
        return cls(places, states, authors, uncertainty, None if box is None else np.asarray(box), box_is_outline)

    @classmethod
    def unplaced(cls, count: int) -> Self:
        """A label in which nobody has placed any point yet."""
        return cls.of(np.full((count, 2), np.nan), by_people=False)

    def __len__(self) -> int:
        return len(self.places)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Label) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @property
    def _content(self) -> tuple[object, ...]:
        arrays = (self.places, self.states, self.by_people, self.uncertainty, self.box)
        # Every NaN is given the same bits, and adding zero does that for -0.
        contents = (None if a is None else np.where(np.isnan(a), np.nan, a + 0.0).tobytes() for a in arrays)
        return *contents, self.box_is_outline

    @property
    def hidden(self) -> Array:
        """(L,) True where a point is out of sight or was never placed."""
        return np.asarray(self.states == int(State.HIDDEN))

    @property
    def covered(self) -> Array:
        """(L,) True where a point has a place, but lies behind something."""
        return np.asarray(self.states == int(State.COVERED))

    @cached_property
    def points(self) -> Array:
        """(L, 2) pixels, NaN where hidden. This is what is trained on and scored."""
        if self.states.all():
            return self.places
        return _frozen(np.where(self.hidden[:, None], np.nan, self.places), np.float32)

    @property
    def estimates(self) -> Array | None:
        """(L, 2) where a model puts the hidden points, and NaN elsewhere. None if it has placed none."""
        estimated = self.hidden & present(self.places)
        return np.where(estimated[:, None], self.places, np.float32(np.nan)) if estimated.any() else None

    def with_box(self, box: BoxLike, is_outline: bool = False) -> Self:
        """The same points in the box x0 y0 x1 y1."""
        return replace(self, box=np.asarray(box), box_is_outline=is_outline)

    def with_box_of(self, other: "Label") -> Self:
        """The same points in another label's box."""
        return replace(self, box=other.box, box_is_outline=other.box_is_outline)

    def placed_by(self, people: Array | bool) -> Self:
        """The same points, with an (L,) mask or one value that says which are people's."""
        return replace(self, by_people=np.full(len(self), people))

    def reordered(self, order: Sequence[int] | Array) -> Self:
        """Point i of the result is this label's point `order[i]`, or one never placed where that is -1."""
        order = np.asarray(order, int)

        def taken(values: Array, absent: float) -> Array:
            padding = np.full((1, *values.shape[1:]), absent, values.dtype)
            return np.asarray(np.concatenate([values, padding])[order])

        return replace(
            self,
            places=taken(self.places, np.nan),
            states=taken(self.states, State.HIDDEN),
            by_people=taken(self.by_people, False),
            uncertainty=None if self.uncertainty is None else taken(self.uncertainty, np.nan),
        )

    def mirrored(self, scheme: Scheme) -> Self:
        """With each point and its mirror twin exchanged. Nothing moves. A scheme without twins keeps its order."""
        return self if scheme.mirror is None else self.reordered(scheme.mirror)

    def transformed(self, matrix: Array, scheme: Scheme | None = None) -> Self:
        """The label and its box after a (2, 3) affine map of the picture.

        Left and right are the image's, so a reflection also exchanges the twins of `scheme`, if that is given.
        """
        determinant = np.linalg.det(matrix[:, :2])
        moved = replace(
            self,
            places=transform(matrix, self.places),
            uncertainty=None if self.uncertainty is None else self.uncertainty * np.sqrt(abs(determinant)),
            box=None if self.box is None else bounding_box(transform(matrix, self.box[_BOX_CORNERS])),
        )
        return moved.mirrored(scheme) if scheme and determinant < 0 else moved

    def converted(self, own: Scheme, target: Scheme) -> Self:
        """In another scheme, by the points' names. The points that `own` lacks are hidden, and nobody's.

        A point that is the mean of others has the least visible of their states, and is people's if all of them are.
        """
        if target.points == own.points:
            return self
        members = [own.members(name) for name in target.points]
        return replace(
            self,
            places=own.convert(self.places, target),
            states=np.array([min(self.states[run], default=State.HIDDEN) for run in members]),
            by_people=np.array([bool(run) and self.by_people[run].all() for run in members]),
            uncertainty=None if self.uncertainty is None else own.convert(self.uncertainty[:, None], target)[:, 0],
        )

    def overlaid(self, other: "Label", chosen: Array) -> Self:
        """With another label's points, of the same scheme, where the (L,) mask is True.

        Those count as certain. Where the other hides a point, this label's place for it lives on as an estimate.
        """
        return replace(
            self,
            places=np.where((chosen & present(other.places))[:, None], other.places, self.places),
            states=np.where(chosen, other.states, self.states),
            by_people=np.where(chosen, other.by_people, self.by_people),
            uncertainty=None if self.uncertainty is None else np.where(chosen, 0, self.uncertainty),
        )
