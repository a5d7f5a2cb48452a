"""Before a file's points become a new scheme: which of them may not be what their names make them."""

from collections.abc import Iterator, Sequence

import numpy as np

from labeling.formats.check.points import SampledLabel
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_centre, box_sides, box_size, fit_similarity, present, transform
from landmarks.label import Label
from landmarks.schemes import Scheme
from landmarks.wording import joined

_LOOKED_AT = 8  # labels
_OFF_THE_FACE = 1.2  # face sizes from its centre; the ears and the hairline lie within 0.9
_OFF_ITS_TWIN = 0.25  # in a label's longer side
_FEWEST_FACES = 4  # for a point that only one of them has to stand out
_MOST_NAMED = 6


def _far_from_faces(sample: Sequence[SampledLabel], count: int) -> Array:
    """(L,) True for the points that are far from the face on every label whose face is known."""
    is_far = []
    for one in sample:
        faces = [one.fit.whole] if one.fit else list(filter(one.lies_on, one.pictures.faces(one.photo)))
        for outline in map(bounding_box, faces[:1]):
            distances = np.linalg.norm(one.label.points - box_centre(outline), axis=1)
            is_far.append(distances > _OFF_THE_FACE * box_size(outline))
    return np.all(is_far, 0) if is_far else np.zeros(count, bool)


def _mirrored_wrongly(sample: Sequence[SampledLabel], scheme: Scheme) -> Array:
    """(L,) flags. A number in a name, as in jaw_0 or left_eye_3, does not say which point is its twin."""
    is_off = []
    for one in sample if scheme.mirror is not None else []:
        points = one.label.points
        flipped = points[scheme.mirror] * [-1, 1]
        if (present(points) & present(flipped)).sum() >= 3:
            gaps = np.linalg.norm(transform(fit_similarity(flipped, points), flipped) - points, axis=1)
            is_off.append(gaps > _OFF_ITS_TWIN * box_sides(bounding_box(points)).max())
    is_numbered = np.array([name[-1].isdigit() for name in scheme.points])
    return np.asarray(is_numbered & np.all(is_off, 0) & bool(is_off))


def doubts(scheme: Scheme, sample: Sequence[SampledLabel], labels: Sequence[Label]) -> Iterator[str]:
    """Other numbers of a table make points that lie off every face, and a slip in typing makes a point of one face."""
    counts = np.sum([~label.hidden for label in labels], 0)
    doubted = {
        "far from the faces, which may be other numbers": _far_from_faces(sample[:_LOOKED_AT], len(scheme)),
        "that training would mirror wrongly until you pair them": _mirrored_wrongly(sample[:_LOOKED_AT], scheme),
        "of one face only, which may be misspelt": (counts == 1) & (counts.max() >= _FEWEST_FACES) & (not scheme.plain),
    }
    for cause, chosen in doubted.items():
        names = [f"point {index}" if scheme.plain else f"'{scheme.points[index]}'" for index in np.flatnonzero(chosen)]
        if names:
            yield f"imported, but scheme {scheme.name} has points {cause}: {joined(names[:_MOST_NAMED])}"
