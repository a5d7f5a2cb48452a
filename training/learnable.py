"""What a student of any kind can learn from a set of faces."""

from dataclasses import dataclass, replace

import numpy as np

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_around, box_centre, box_size, present, to_box_units
from landmarks.scheme_edits import MOST_POINTS
from landmarks.schemes import Scheme
from training.faces import Faces

MIN_FACES = 5


def check_point_count(count: int) -> None:
    """Refuse a number of points that a student cannot learn."""
    if not 2 <= count <= MOST_POINTS:
        raise CuratorError(f"a student learns from 2 to {MOST_POINTS} points, not {count}")


@dataclass(frozen=True)
class Learnable:
    faces: Faces  # without the points that none of them shows
    usable: Array  # the indices that these faces had
    points: list[int]  # the indices, in their scheme, of the points to learn

    @classmethod
    def of(cls, faces: Faces, points: list[int] | None) -> "Learnable":
        """`points` picks a subset of the faces' scheme."""
        labelled = np.flatnonzero(present(faces.points).any(0)).tolist()
        if absent := set(points or []) - set(labelled):
            raise CuratorError(f"no training face has the points {sorted(absent)}")
        if 2 <= len(labelled) < len(faces.scheme):
            faces = replace(faces, points=faces.points[:, labelled], scheme=faces.scheme.subset(labelled))
            points = [labelled.index(point) for point in points or []]
        points = points or list(range(len(faces.scheme)))
        check_point_count(len(points))
        usable = np.flatnonzero(present(faces.points).sum(1) >= min(3, len(faces.scheme)))
        if len(usable) < MIN_FACES:
            raise CuratorError(f"training needs at least {MIN_FACES} labelled faces, and there are {len(usable)}")
        return cls(faces.take(usable), usable, points)

    @property
    def scheme(self) -> Scheme:
        """The student's."""
        whole = self.faces.scheme
        return whole if len(self.points) == len(whole) else whole.subset(self.points)


def in_square_units(faces: Faces) -> Array:
    """The (N, L, 2) points, in the units of a square with the centre and the area of each face's box."""
    squares = box_around(box_centre(faces.boxes), box_size(faces.boxes)[:, None].repeat(2, 1))
    return to_box_units(faces.points, squares)


def usual_outline(faces: Faces, points: list[int]) -> Array:
    """The median `x0 y0 x1 y1` of those points, in those units."""
    return np.asarray(np.median(bounding_box(in_square_units(faces)[:, points]), 0))
