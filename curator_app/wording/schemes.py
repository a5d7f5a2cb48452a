"""Schemes and their teachers in words."""

from itertools import count

from labeling.own_points.reliability import Reliability
from landmarks.schemes import Scheme
from landmarks.wording import joined

_MOST_NAMED = 4  # points in one sentence


def _some(points: list[str]) -> str:
    others = len(points) - _MOST_NAMED
    return joined([*points[:_MOST_NAMED], *([f"{others} more"] if others > 0 else [])])


def mirroring_note(scheme: Scheme) -> str:
    """Whether training can mirror faces in this scheme, and if not, why."""
    if scheme.mirror is not None:
        return "Every point to one side has a twin, so training mirrors the faces."
    if not scheme.unpaired:
        return "Training cannot mirror the faces: no points are paired."
    verb = "has" if len(scheme.unpaired) == 1 else "have"
    return f"Training cannot mirror the faces: {_some(scheme.unpaired)} {verb} no twin."


def unproven_note(points: list[str], threshold: float) -> str:
    """What it takes for a teacher's labels to reach the confidence `threshold`, which is below 1."""
    faces = next(faces for faces in count(1) if Reliability(faces=faces).ceiling >= threshold)
    return f"No label is trusted until it has learnt from {faces} faces on which you placed {_some(points)}."
