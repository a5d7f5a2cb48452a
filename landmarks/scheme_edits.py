"""Making a scheme out of another. Each edit returns a new scheme, and refuses what would spoil it."""

import re
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import present
from landmarks.places import frontal_face, usual_places
from landmarks.schemes import IBUG, Scheme, side_at, side_in, twin_name

MOST_POINTS = 512  # that a student takes
_POINT_NAME = re.compile(r"[^\W\d][\w.-]{0,59}")  # no comma or leading digit, which `Scheme.select` reads otherwise
_SAME_POINT = 0.03  # in face sizes: half the distance between the closest pairs of 300-W's eye and lip points


def point_name(text: str) -> str:
    """`Left pupil` -> `left_pupil`."""
    name = "_".join(text.lower().split())
    if not _POINT_NAME.fullmatch(name):
        raise CuratorError(f"'{text}' cannot name a point: use up to 60 letters, digits, _ and -, the first a letter")
    return name


def index_of(scheme: Scheme, point: str) -> int:
    """By its name or its index."""
    if point in scheme.points:
        return scheme.points.index(point)
    if point.isdecimal() and int(point) < len(scheme):
        return int(point)
    raise CuratorError(f"the scheme has no point '{point}'")


def _free_name(scheme: Scheme, text: str) -> str:
    if (name := point_name(text)) in scheme.points:
        raise CuratorError(f"the scheme already has a point '{name}'")
    return name


def check_side(name: str, place: Array) -> None:
    """Refuse a name that says left for an (x, y) place on the right, or the reverse. It would match the other twin."""
    named, seen = side_in(name), side_at(place[0])
    if named and seen and named != seen:
        raise CuratorError(
            f"'{name}' lies on the image's {seen}. Left and right are the image's, not the person's: "
            f"did you mean '{twin_name(name)}'?"
        )


def _rounded(place: Array) -> list[float]:
    return [round(float(value), 4) for value in place]


def with_point(scheme: Scheme, name: str, place: Array | None = None) -> Scheme:
    """A point at the end. With no place, its name must tell where it lies."""
    name = _free_name(scheme, name)
    if len(scheme) >= MOST_POINTS:
        raise CuratorError(f"a scheme has at most {MOST_POINTS} points")
    if place is not None and not scheme.profile:
        check_side(name, place)
    places = scheme.places if place is None else scheme.places | {name: _rounded(place)}
    added = replace(scheme, points=[*scheme.points, name], places=places, plain=False)
    if not present(usual_places(added)[-1]):
        raise CuratorError(f"say where '{name}' lies, by the points around it, such as {name}=37,38,40,41")
    return added


def with_twin_of(scheme: Scheme, point: str) -> Scheme:
    """The mirror image of a point, paired with it."""
    name = scheme.points[index_of(scheme, point)]
    place = usual_places(scheme)[scheme.points.index(name)]
    if (twin := twin_name(name)) != name:
        return with_point(scheme, twin, place * [-1, 1])
    twin = f"{name}_twin"
    return paired(with_point(scheme, twin, place * [-1, 1]), name, twin)


def without_points(scheme: Scheme, indices: list[int]) -> Scheme:
    """What is left of a part stays connected."""
    kept = [index for index in range(len(scheme)) if index not in indices]
    if not kept:
        raise CuratorError("a scheme needs at least one point")
    runs = {part: [kept.index(index) for index in run if index in kept] for part, run in scheme.parts.items()}
    parts = {part: run for part, run in runs.items() if len(run) > 1}
    closed = [part for part in scheme.closed if len(parts.get(part, [])) > 2]
    smaller = replace(scheme.subset(kept), name=scheme.name, parts=parts, closed=closed, profile=scheme.profile)
    return placed_as(smaller, usual_places(scheme)[kept])


def renamed(scheme: Scheme, point: str, name: str) -> Scheme:
    """A name of 300-W's makes it that point. Its twin stays its twin."""
    index = index_of(scheme, point)
    old = scheme.points[index]
    if point_name(name) == old:
        return scheme
    new = _free_name(scheme, name)
    if not scheme.profile:
        check_side(new, usual_places(scheme)[index])
    twin = scheme.twins[index]
    changed = replace(
        scheme,
        points=[new if own == old else own for own in scheme.points],
        places={own: place for own, place in scheme.places.items() if own != old},
        pairs=[pair for pair in scheme.pairs if old not in pair],
        plain=False,
    )
    changed = placed_as(changed, usual_places(scheme))
    return paired(changed, new, twin) if twin != old and twin in changed.points else changed


def paired(scheme: Scheme, first: str, second: str) -> Scheme:
    """The scheme with two points as each other's mirror image, in place of their earlier stated pairs."""
    pair = [scheme.points[index_of(scheme, point)] for point in (first, second)]
    if pair[0] == pair[1]:
        raise CuratorError("a pair is two different points")
    others = [own for own in scheme.pairs if not set(own) & set(pair)]
    return replace(scheme, pairs=others if twin_name(pair[0]) == pair[1] else [*others, pair], plain=False)


def unpaired(scheme: Scheme, point: str) -> Scheme:
    """The scheme without this point's pair. Points that are paired by their names cannot be parted."""
    if (twin := twin_name(point)) != point and twin in scheme.points:
        raise CuratorError(f"{point} and {twin} are twins by their names; rename one to part them")
    return replace(scheme, pairs=[pair for pair in scheme.pairs if point not in pair])


def placed_as(scheme: Scheme, places: Array) -> Scheme:
    """With a stated place for each point that would otherwise lose its own. One of 300-W's needs none."""
    moved = present(places) & ~(np.linalg.norm(usual_places(scheme) - places, axis=1) < 1e-3)
    stated = {scheme.points[index]: _rounded(places[index]) for index in np.flatnonzero(moved)}
    return replace(scheme, places=scheme.places | {name: stated[name] for name in stated if name not in IBUG.points})


def recognised(scheme: Scheme, places: Array) -> Scheme:
    """Names and pairs for unnamed points, from (L, 2) places where labels have them. It is a guess, to be checked."""
    known = np.flatnonzero(present(places))
    scheme = placed_as(scheme, places)
    landmarks = [*IBUG.points, "left_pupil", "right_pupil"]
    theirs = np.vstack([frontal_face(), usual_places(Scheme("pupils", landmarks[-2:]))])
    for own, other in _matches(np.linalg.norm(places[known, None] - theirs, axis=-1)):
        if landmarks[other] not in scheme.points:
            scheme = renamed(scheme, scheme.points[known[own]], landmarks[other])
    mirrored = np.linalg.norm(places[known, None] - places[known] * [-1, 1], axis=-1)
    for own, other in _matches(mirrored, 2 * _SAME_POINT):
        if own < other and {scheme.points[known[own]], scheme.points[known[other]]} <= set(scheme.unpaired):
            scheme = paired(scheme, scheme.points[known[own]], scheme.points[known[other]])
    return scheme


def _matches(distances: Array, within: float = _SAME_POINT) -> list[tuple[int, int]]:
    rows, columns = linear_sum_assignment(distances.clip(max=2 * within) ** 2)
    return [(row, column) for row, column in zip(rows, columns, strict=True) if distances[row, column] < within]
