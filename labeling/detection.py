"""Finding faces in bare photos: a detector proposes, and the teacher verifies and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import logit

from labeling.detector import OwnDetector
from labeling.finds import INSIDE_IOS, SAME_FACE_IOU, Detector, Find, YuNet, detector_file, is_yunet, nms
from labeling.teacher import Looks, Teacher, TeacherPrediction
from landmarks.arrays import Array
from landmarks.geometry import as_complex, bounding_box, box_centre, box_ios, box_size, similarity, transform

_SCORE_WORTH = 4  # what a find's score of 1 adds to the first stage's log odds of a face
_LIKELY = 0.7  # a find with this score gets a whole look, whatever the first stage says
_SETTLED = 2.5  # the doubt above which a face is looked at again
_LOST = 10  # the doubt above which the points mean nothing
# The teacher is sure of a face if its log odds exceed its doubt by this much.
_SURE_LOGIT = 2.5
_SMALLEST_FACE = 14  # pixels
# Otherwise the two networks decide together, as a logistic regression on finds in real scenes suggested.
_TEACHERS_SAY = 0.3  # the weight of its log odds beside the detector's
_JOINT_LOGIT = 0.3
_SMALLEST_DOUBTFUL_FACE = 24  # most false finds are smaller, and a face so small and unclear is not worth a review
# Ears and necks fool the detector, so within this reach of a sure face, a smaller find needs the teacher's word.
_PART_REACH = 1.1  # in that face's sizes
_PART_SIZE = 0.75


def load_detector(path: Path | None = None, min_face: float | None = None) -> Detector:
    """Ours by default. An `.onnx` file, or a folder with one, is YuNet."""
    file = detector_file(path)
    return YuNet(file) if is_yunet(file) else OwnDetector(file, min_face)


@dataclass(frozen=True)
class Candidate:
    """A detector's find, and what the teacher made of it."""

    find: Find
    label: TeacherPrediction

    @property
    def doubt(self) -> float:
        """The network's spread on the visible points, in % of the face's size: 1 to 4 on a face, more on the rest."""
        return float(100 * np.exp(self.label.evidence["spread"]))

    @property
    def is_sure(self) -> bool:
        """Whether the teacher alone takes it for a face."""
        return bool(self.label.face_logit > _SURE_LOGIT + self.doubt and box_size(self.label.box) >= _SMALLEST_FACE)

    @property
    def is_likely(self) -> bool:
        """Whether the detector is so sure that the teacher's doubt does not outweigh it."""
        odds = logit(self.find.score) + _TEACHERS_SAY * self.label.face_logit
        return bool(box_size(self.find.box) >= _SMALLEST_DOUBTFUL_FACE and odds > _JOINT_LOGIT)

    def may_be_part_of(self, face: "Candidate") -> bool:
        """Whether it has the size and the place of that face's ear, neck or hair."""
        size = box_size(face.label.box)
        distance = np.linalg.norm(box_centre(self.find.box) - box_centre(face.label.box))
        return bool(box_size(self.find.box) < _PART_SIZE * size and distance < _PART_REACH * size)

    def anchored(self, mean: Array) -> "Candidate":
        """Where the teacher's points have collapsed or wandered off, the mean shape in the find's box, unsure."""
        if self.label.face_logit > 0 or self.doubt < _LOST:
            return self
        size = box_size(self.find.box)
        frame = similarity(size * np.exp(-1j * np.radians(self.find.roll)), 0j, as_complex(box_centre(self.find.box)))
        points = transform(frame, mean).astype(np.float32)
        return Candidate(self.find, replace(self.label, points=points, hidden=np.zeros(len(mean), bool), confidence=0))


def _worth_a_look(finds: Sequence[Find], first: Looks) -> list[int]:
    """Which of one photo's finds the first stage does not turn away, at a quarter of the cost of a whole look."""
    merit = first.face_logit + _SCORE_WORTH * np.array([find.score for find in finds])
    likely = [int(at) for at in np.argsort(-merit) if merit[at] > 0 or finds[at].score >= _LIKELY]
    return [likely[at] for at in nms(list(bounding_box(first.points[likely])), SAME_FACE_IOU)]


def candidates(images: Sequence[Array], detector: Detector, teacher: Teacher, best: bool) -> list[list[Candidate]]:
    """Each photo's finds that may be faces, with 68 points on each."""
    finds = [detector.find(image) for image in images]
    cuts = [
        teacher.cut(image, teacher.frame_of_box(find.box, find.roll))
        for image, own in zip(images, finds, strict=True)
        for find in own
    ]
    found: list[list[Candidate]] = [[] for _ in images]
    if not cuts:
        return found
    first = teacher.look(cuts, 1)
    starts = np.cumsum([0, *map(len, finds)])
    likely = [
        (photo, at)
        for photo, own in enumerate(finds)
        for at in _worth_a_look(own, first[starts[photo] : starts[photo + 1]])
    ]
    shapes = [first.points[starts[photo] + at] for photo, at in likely]
    labels = teacher.refine([images[photo] for photo, _ in likely], shapes, best)
    for (photo, at), label in zip(likely, labels, strict=True):
        found[photo].append(_settled(images[photo], Candidate(finds[photo][at], label), teacher, best))
    return found


def _settled(image: Array, candidate: Candidate, teacher: Teacher, best: bool) -> Candidate:
    """A hard face is often found askew, and settles once it is looked at from its own points."""
    if candidate.label.face_logit <= 0 or candidate.doubt <= _SETTLED:
        return candidate
    (label,) = teacher.refine([image], [candidate.label.points], best)
    return min(candidate, Candidate(candidate.find, label), key=lambda option: option.doubt)


def verified(found: Sequence[Candidate], mean: Array) -> list[TeacherPrediction]:
    """One photo's faces, the largest and surest first."""
    sure = [candidate for candidate in found if candidate.is_sure]
    likely = [candidate for candidate in found if candidate.is_likely and not candidate.is_sure]
    faces = sure + [candidate.anchored(mean) for candidate in likely if not any(map(candidate.may_be_part_of, sure))]
    faces.sort(key=lambda face: -box_size(face.label.box) / face.doubt)
    return [faces[at].label for at in nms([face.label.box for face in faces], INSIDE_IOS, box_ios)]


def label_photos(
    images: Sequence[Array], detector: Detector, teacher: Teacher, best: bool = False
) -> list[list[TeacherPrediction]]:
    """Each photo's faces in the teacher's scheme, the best first."""
    verifier = teacher.verifier
    results = []
    for image, found in zip(images, candidates(images, detector, verifier, best and verifier is teacher), strict=True):
        labels = verified(found, verifier.shapes.mean)
        if verifier is not teacher:
            labels = teacher.refine([image] * len(labels), [label.points for label in labels], best)
        results.append(teacher.in_scheme([image] * len(labels), labels))
    return results
