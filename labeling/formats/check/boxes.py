"""Do a file's boxes lie on faces? The labels' points answer, or the detector where there are none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from labeling.formats.check.pictures import Pictures
from labeling.formats.check.points import is_large_share
from labeling.formats.check.resemblance import has_known_shape
from labeling.formats.read_as import BOX_WORDS
from labeling.formats.readings import Reading
from labeling.formats.records import PhotoRecord, share_inside
from landmarks.arrays import Array
from landmarks.geometry import box_iou, box_sides
from landmarks.label import Label
from landmarks.pose import face_box
from landmarks.schemes import Scheme

BOX_SAMPLE = 12  # labels or pictures of each file
_SAME_FACE = 0.25  # IoU; a detector's box with the forehead, or around five points only, still reaches this
_CLOSE = 0.5  # IoU, at which another form of box is worth proposing
_CLEAR_LEAD = 0.15  # in IoU, by which that form must beat the one that the file states
_SLACK = 1.3  # a face's box, enlarged so, holds most of its points
_FLATTEST = 5  # a face's box's longer side over its shorter

BoxesAs = Callable[[Reading], Array]  # a picture's (N, 4) boxes in pixels, under a reading


@dataclass(frozen=True)
class BoxResult:
    sampled: int
    off: int
    proposal: Reading | None = None  # under which the boxes would lie on the faces
    is_confirmed: bool = True  # False if the detector sees too few faces to judge

    @property
    def fails(self) -> bool:
        return self.proposal is not None or is_large_share(self.off, self.sampled)


def _better_form(stated: Reading, others: list[Reading], overlap: Callable[[Reading], float]) -> Reading | None:
    usual = overlap(stated)
    if usual > _CLOSE + _CLEAR_LEAD:
        return None
    best = max(others, key=overlap)
    return best if overlap(best) > max(_CLOSE, usual + _CLEAR_LEAD) else None


def check_against_labels(faces: Sequence[tuple[Label, Scheme, BoxesAs]], reading: Reading) -> BoxResult:
    """For labels in pixels, each with the boxes that may be its own."""
    outlines = [face_box(label.points, scheme) for label, scheme, _ in faces]

    def overlaps(form: Reading) -> Array:
        """For each label, the IoU of the best box that holds its points."""
        found = []
        for (label, scheme, boxes_as), outline in zip(faces, outlines, strict=True):
            holding = [box for box in boxes_as(form) if share_inside(label.points, box, _SLACK) > 0.6]
            best = max((float(box_iou(box, outline)) for box in holding), default=0)
            # Points of unknown meaning may span only an eye or a mouth, so any box that holds them is the face's.
            is_whole = has_known_shape(scheme) and (~label.hidden).sum() > len(label) / 2
            found.append(best if is_whole or not holding else 1)
        return np.array(found)

    if not faces:
        return BoxResult(0, 0)
    forms = [reading.plus(word) for word in BOX_WORDS]
    proposal = _better_form(reading, forms, lambda form: float(np.median(overlaps(form))))
    return BoxResult(len(faces), int((overlaps(reading) < _SAME_FACE / 2).sum()), proposal)


def _are_possible(boxes: Array, size: tuple[int, int]) -> bool:
    """Whether most could be faces' boxes in a picture of this size, whatever it shows."""
    sides = box_sides(boxes)
    is_box = (sides.min(1) > 0) & (sides.max(1) < _FLATTEST * sides.min(1))
    return bool(np.mean(is_box & (box_iou(boxes, np.array([0, 0, *size])) > 0)) >= 0.5)


def check_against_detector(
    photos: Sequence[tuple[PhotoRecord, BoxesAs]], reading: Reading, pictures: Pictures
) -> BoxResult:
    """For boxes with no points. A picture counts as right if any of its boxes is on a face that the detector finds."""
    found = [(photo, boxes_as, pictures.boxes(photo)) for photo, boxes_as in photos if pictures.grey(photo)]
    seen = [(boxes_as, faces) for _, boxes_as, faces in found if len(faces)]

    def overlaps(form: Reading) -> Array:
        return np.array([box_iou(boxes_as(form)[:, None], faces).max() for boxes_as, faces in seen])

    unseen = [(photo, boxes_as) for photo, boxes_as, faces in found if not len(faces)]
    impossible = sum(not _are_possible(boxes_as(reading), pictures.size(photo).actual) for photo, boxes_as in unseen)
    off = impossible + int((overlaps(reading) < _SAME_FACE).sum())
    forms = [reading.plus(word) for word in (*BOX_WORDS, "percent")]
    proposal = _better_form(reading, forms, lambda form: float(np.median(overlaps(form)))) if seen else None
    are_flat = [not _are_possible(boxes_as(reading), pictures.size(photo).actual) for photo, boxes_as, _ in found]
    are_inside = [
        any(share_inside(boxes_as(reading).reshape(-1, 2), face, _SLACK) == 1 for face in faces)
        for boxes_as, faces in seen
    ]
    if not proposal and found and np.mean(are_flat) > 0.5 and all(are_inside):
        proposal = reading.plus("two-points")
    return BoxResult(len(found), off, proposal, is_confirmed=len(seen) >= len(found) / 2)
