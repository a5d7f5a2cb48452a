"""From the loose shapes that people draw in CVAT, labelme and Label Studio to faces."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from labeling.formats.extras import with_extras
from labeling.formats.records import (
    EDGE,
    MALFORMED,
    FaceRecord,
    Note,
    PhotoRecord,
    Problem,
    Records,
    problem,
    share_inside,
    stated_label,
)
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, box_centre, box_sides
from landmarks.label import mask_of
from landmarks.wording import joined

_FACE = re.compile(r"(?:^|[^a-z])(?:faces?|facial|heads?)(?:$|[^a-z])|^face(?:box|mesh|landmarks?|points?)")
_FEATURE = re.compile(r"eye|brow|nose|lip|mouth", re.IGNORECASE)
_DEEPEST_DENT = 0.1  # in an outline's longer side; landmarks such as the nose lie deeper
_BOX_SLACK = 1.3  # a jaw or a brow often lies just outside its face's box


def names_a_face(label: str) -> bool:
    """Whether a class or label has a word for a face in its name."""
    return bool(_FACE.search(label.lower()))


@dataclass(eq=False)
class Shape:
    """A box, a single point, a run of points, or a skeleton, which has `names`. It counts from the picture's edge."""

    label: str
    points: Array | None = None
    box: Array | None = None
    group: str | None = None
    names: tuple[str, ...] = ()
    covered: list[int] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    made_by: str | None = None
    is_polygon: bool = False  # which is more often an outline than a set of landmarks

    @property
    def is_single(self) -> bool:
        return self.points is not None and len(self.points) == 1 and not self.names

    @property
    def is_face_outline(self) -> bool:
        """A polygon drawn around a face has no vertex well inside it, as a polygon through its landmarks has."""
        if not self.is_polygon or self.points is None or not names_a_face(self.label):
            return False
        if len(self.points) < 3 or not (np.abs(self.points) < 1e7).all():
            return False
        hull = cv2.convexHull(self.points.astype(np.float32))
        deepest = max(cv2.pointPolygonTest(hull, point, measureDist=True) for point in self.points.tolist())
        return bool(deepest < _DEEPEST_DENT * box_sides(bounding_box(self.points)).max())


def _face(parts: list[Shape], box: Shape | None) -> FaceRecord:
    labels = Counter(part.label for part in parts)
    names: list[str] = []
    covered: list[int] = []
    for part in parts:
        count = len(np.asarray(part.points))
        covered += [len(names) + index for index in part.covered]
        names += part.names or ([part.label] if count == 1 else [f"{part.label}_{index}" for index in range(count)])
    is_one_run = len(labels) == 1 and not parts[0].names and len(names) > 1
    if not is_one_run and len(set(names)) < len(names):
        raise CuratorError(f"it has the point '{labels.most_common(1)[0][0]}' twice; group the points of each face")
    points = np.concatenate([np.zeros((0, 2)), *(np.asarray(part.points) for part in parts)])
    label = stated_label(points - EDGE, box.box if box else None, mask_of(covered, len(points)))
    face = FaceRecord(label, names=() if is_one_run else tuple(names), origin=EDGE)
    face.kind = parts[0].label if len(parts) == 1 and not parts[0].is_single else ""
    if parts and all(part.made_by for part in parts):
        face.credit_to(str(parts[0].made_by))
    return with_extras(
        face, {key: value for shape in filter(None, (box, *parts)) for key, value in shape.extras.items() if value}
    )


def _share_inside(parts: list[Shape], box: Shape) -> float:
    points = np.concatenate([np.asarray(part.points) for part in parts])
    return share_inside(points, np.asarray(box.box), _BOX_SLACK)


def _owners(namesakes: list[Shape], boxes: list[Shape]) -> list[Shape]:
    """The box of each shape of one label. Where faces touch, the nearest may be one that has such a point already."""
    centres = box_centre(np.array([box.box for box in boxes]))
    places = np.nan_to_num([np.asarray(part.points).mean(0) for part in namesakes])
    distances = cdist(places, centres, "sqeuclidean")
    nearest = distances.argmin(1)
    one_each = linear_sum_assignment(distances)[1] if len(namesakes) <= len(boxes) else nearest
    is_possible = all(_share_inside([namesakes[at]], boxes[one_each[at]]) for at in np.flatnonzero(one_each != nearest))
    return [boxes[index] for index in (one_each if is_possible else nearest)]


def _loose_faces(loose: list[Shape], boxes: list[Shape]) -> list[list[Shape]]:
    """Which ungrouped shapes belong together."""
    runs = [shape for shape in loose if not shape.is_single]
    are_features = len({run.label for run in runs}) > 1 and not any(
        run.names or names_a_face(run.label) for run in runs
    )
    parts = loose if are_features else [shape for shape in loose if shape.is_single]
    by_label: dict[str, list[Shape]] = defaultdict(list)
    for part in parts if boxes else []:
        by_label[part.label].append(part)
    owners = {part: box for own in by_label.values() for part, box in zip(own, _owners(own, boxes), strict=True)}
    by_box: dict[Shape | None, list[Shape]] = defaultdict(list)
    for part in parts:
        by_box[owners.get(part)].append(part)
    return [*([] if are_features else [[run] for run in runs]), *by_box.values()]


def _are_parts_of_one(groups: dict[str | None, list[Shape]], boxes: list[Shape]) -> bool:
    """Some people give each point or feature a group. Two faces would have a point's name in common."""
    parts = [part for own in groups.values() for part in own]
    is_boxed = sum(box.group in groups for box in boxes if box.group) > 1
    are_wholes = any(part.names or not (part.is_single or _FEATURE.search(part.label)) for part in parts)
    return len(groups) > 1 and not is_boxed and not are_wholes and len({part.label for part in parts}) == len(parts)


def _faces(shapes: list[Shape], left_out: Counter[str]) -> list[FaceRecord]:
    groups: dict[str | None, list[Shape]] = defaultdict(list)
    for shape in shapes:
        if shape.points is not None:
            groups[shape.group].append(shape)
    boxes = [shape for shape in shapes if shape.box is not None]
    if _are_parts_of_one(groups, boxes):
        groups = {None: [shape for shape in shapes if shape.points is not None]}
    loose = groups.pop(None, [])
    grouped = {box.group: box for box in sorted(boxes, key=lambda box: names_a_face(box.label)) if box.group in groups}
    free = [box for box in boxes if box.group not in grouped and names_a_face(box.label)]
    left_out.update(box.label for box in boxes if box.group not in grouped and not names_a_face(box.label))
    faces = []
    for parts in [*groups.values(), *_loose_faces(loose, free)]:
        box = grouped.get(parts[0].group)
        around = max(free, key=partial(_share_inside, parts), default=None)
        if not box and around and _share_inside(parts, around) > 0.5:
            box = around
            free.remove(around)
        faces.append(_face(parts, box))
    faces += [_face([], box) for box in free]
    return faces


def _counted(labels: Counter[str]) -> str:
    return joined([f"{count:,} '{label}'" if label else f"{count:,} unnamed" for label, count in labels.most_common(6)])


def skipped(file: str, left_out: Counter[str], faces: int) -> Iterator[Problem]:
    """What a file holds that is no face. That is a problem only if it holds nothing else."""
    if left_out:
        kinds = _counted(left_out)
        if faces:
            yield Note(file, f"left out what is no face: {kinds}")
        else:
            yield Problem(file, f"it has no label or category called face, so these were left out: {kinds}")


def with_faces(file: str, drawn: Iterable[tuple[PhotoRecord, list[Shape]]]) -> Records:
    """A file's photos, each with the faces that its shapes make. Shapes of other things are left out, and counted."""
    drawn = list(drawn)
    shapes = [shape for _, own in drawn for shape in own]
    outlines = [shape for shape in shapes if shape.is_face_outline]
    for shape in outlines:
        shape.box = bounding_box(np.asarray(shape.points))
        shape.points = None
        shape.is_polygon = False
    if outlines:
        yield Note(file, "a polygon drawn around a face was taken as its box")
    has_more_than_polygons = any(
        not shape.is_polygon and (shape.box is None or names_a_face(shape.label)) for shape in shapes
    )
    runs = [shape for shape in shapes if shape.points is not None and not shape.is_single and not shape.is_polygon]
    has_skeletons = any(run.names for run in runs)
    has_face_runs = any(names_a_face(run.label) for run in runs)
    has_feature_runs = bool(runs) and not has_skeletons and not has_face_runs  # beside which an eye is a closed one

    def is_wanted(shape: Shape) -> bool:
        if shape.is_polygon:
            return not has_more_than_polygons or (has_feature_runs and bool(_FEATURE.search(shape.label)))
        if shape.box is not None or shape.extras.get("scheme") or names_a_face(shape.label):
            return True
        return not has_face_runs and (bool(shape.names) or not has_skeletons)

    left_out = Counter(shape.label for shape in shapes if not is_wanted(shape))
    # With no label called face, there is no knowing that the skeletons are the only faces.
    if doubtful := Counter(run.label for run in runs if not has_face_runs and not is_wanted(run)):
        left_out -= doubtful
        yield Problem(file, f"left out the points beside its skeletons: {_counted(doubtful)}")
    found = 0
    for photo, own in drawn:
        try:
            photo.faces = _faces(list(filter(is_wanted, own)), left_out)
            found += len(photo.faces)
            yield photo
        except MALFORMED as error:
            yield problem(f"{file}: {photo.name}", error)
    yield from skipped(file, left_out, found)
