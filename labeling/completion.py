"""Completing a partial label with a teacher's points. It only ever adds: people's points stay as they are."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import align, bounding_box, box_size, present
from landmarks.label import Label
from landmarks.schemes import IBUG, Scheme

if TYPE_CHECKING:
    from labeling.teacher import Teacher, TeacherPrediction

# A label with so many points, over so much of its box, places the face better than the box does.
_ENOUGH_POINTS = 4
_ENOUGH_SPAN = 0.3


@dataclass(frozen=True)
class Completion:
    scheme: Scheme
    label: Label
    confidence: float


def completed_scheme(own: Scheme, teachers: Scheme) -> Scheme | None:
    """The scheme that holds both the teacher's points and the label's, or None if such labels are not partial.

    A scheme with more points than the teacher's is whole as it is, and one that shares none cannot be placed in it.
    """
    others = [name for name in own.points if name not in teachers.points]
    if not others:
        return teachers
    if len(own) >= len(teachers) or not own.shared_with(teachers):
        return None
    names = teachers.points + others
    means = {name: [names.index(own.points[index]) for index in run] for name, run in own.means.items()}
    return Scheme(
        f"{teachers.name}+{own.name}",
        names,
        f"The points of {teachers.name}, then the others of {own.name}",
        teachers.parts,
        teachers.closed,
        {name: run for name, run in (means | teachers.means).items() if name not in names},
    )


def is_partial(points: Array, own: Scheme, teachers: Scheme) -> bool:
    """Whether points (L, 2) in the scheme `own` have some but not all of the teacher's, and can be completed."""
    given = present(own.convert(points, teachers))
    return completed_scheme(own, teachers) is not None and bool(given.any() and not given.all())


def _guided(teacher: "Teacher", image: Array, given: Array, box: Array) -> "TeacherPrediction":
    """The teacher's label of a face, drawn towards those of its 68 points that are given."""
    if present(given).sum() >= _ENOUGH_POINTS and box_size(bounding_box(given)) > _ENOUGH_SPAN * box_size(box):
        (label,) = teacher.refine([image], [align(teacher.shapes.mean, given)], best=True)
    else:
        (label,) = teacher.predict_ibug([image], [box])
    if present(given).any():
        label = replace(label, points=teacher.shapes.complete(given, label.points))
    return teacher.in_scheme([image], [label])[0]


def complete(teacher: "Teacher", image: Array, partial: Label, own: Scheme) -> Completion | None:
    """A stored label of the scheme `own`, with the teacher's points added. None if there is none to add."""
    scheme = completed_scheme(own, teacher.scheme)
    if not scheme:
        return None
    predicted = _guided(teacher, image, own.convert(partial.points, IBUG), np.asarray(partial.box))
    teachers = predicted.as_label().converted(teacher.scheme, scheme)
    given = partial.converted(own, scheme)
    gaps = np.isin(scheme.points, own.points) & given.hidden
    can_fill = np.arange(len(scheme)) < len(teacher.scheme)
    # A file cannot say why a point of its own scheme is absent. If the pose explains any gap, people hid them all.
    were_hidden = gaps if (gaps & can_fill & teachers.hidden).any() else gaps & ~can_fill
    merged = teachers.overlaid(given, ~given.hidden | were_hidden).with_box_of(partial)
    if merged.hidden.sum() == given.hidden.sum():
        return None
    return Completion(scheme, merged, predicted.confidence)
