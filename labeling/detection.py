"""The teacher on bare photos: it labels a detector's detections, and the pipeline's rule says which are faces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labeling.pipeline.face_landmarks import Detection, Detector, Face, FittedDetection, detections_in, verified
from labeling.teacher import Looks, Teacher, TeacherPrediction
from landmarks.arrays import Array
from landmarks.geometry import as_complex, bounding_box, box_centre, box_ios, box_iou, box_size, similarity, transform

_LEAST_EVIDENCE = 0.3  # less than a pipeline asks, since a doubtful face is worth a review
_SURE_SCORE = 0.9  # weaker detections inside such a one are its parts, and not worth the teacher's time
_INSIDE_IOS = 0.6
_SAME_FACE_IOU = 0.4
_SCORE_WORTH = 4  # what a score of 1 adds to the first stage's log odds of a face
_LIKELY_SCORE = 0.7  # such a detection gets a whole look, whatever the first stage says
_SETTLED = 2.5  # the spread above which a face is looked at again
_LOST = 10  # the spread above which the points mean nothing

Labelled = tuple[FittedDetection, TeacherPrediction]  # the prediction has the network's 68 points


def _spread(label: TeacherPrediction) -> float:
    """The network's spread on the visible points, in % of the face's size: 1 to 4 on a face, more on the rest."""
    return float(100 * np.exp(label.evidence["spread"]))


def _without_parts(detections: Sequence[Detection]) -> list[Detection]:
    sure = np.reshape([box for box, _, score in detections if score >= _SURE_SCORE], (-1, 4))
    return [
        detection
        for detection in detections
        if detection.score >= _SURE_SCORE or not (box_ios(sure, detection.box) > _INSIDE_IOS).any()
    ]


def _worth_a_look(detections: Sequence[Detection], first: Looks) -> list[int]:
    """Which of one photo's detections the first stage does not turn away, at a quarter of the cost of a whole look."""
    scores = np.array([detection.score for detection in detections])
    merit = first.face_logit + _SCORE_WORTH * scores
    boxes = bounding_box(first.points)
    chosen: list[int] = []
    for at in np.argsort(-merit).tolist():
        is_likely = merit[at] > 0 or scores[at] >= _LIKELY_SCORE
        if is_likely and not (box_iou(boxes[chosen], boxes[at]) >= _SAME_FACE_IOU).any():
            chosen.append(at)
    return chosen


def _settled(
    image: Array, detection: Detection, label: TeacherPrediction, teacher: Teacher, best: bool
) -> TeacherPrediction:
    """A hard face is often found askew, and settles once it is looked at from its own points.

    Where the points have collapsed or wandered off, the mean shape in the detection's box stands in, unsure.
    """
    if label.face_logit > 0 and _spread(label) > _SETTLED:
        return min(label, *teacher.refine([image], [label.points], best), key=_spread)
    if label.face_logit > 0 or _spread(label) < _LOST:
        return label
    factor = box_size(detection.box) * np.exp(-1j * np.radians(detection.roll))
    points = transform(similarity(factor, 0j, as_complex(box_centre(detection.box))), teacher.shapes.mean)
    return replace(label, points=points.astype(np.float32), hidden=np.zeros(len(points), bool), confidence=0)


def label_detections(
    images: Sequence[Array], detections: Sequence[Sequence[Detection]], verifier: Teacher, best: bool
) -> list[list[Labelled]]:
    """For each grey or RGB photo, those of its detections that may be faces. All go through the network together."""
    detections = list(map(_without_parts, detections))
    cuts = [
        verifier.cut(image, verifier.frame_of_box(box, roll))
        for image, own in zip(images, detections, strict=True)
        for box, roll, _ in own
    ]
    found: list[list[Labelled]] = [[] for _ in images]
    if not cuts:
        return found
    first = verifier.look(cuts, 1)
    starts = np.cumsum([0, *map(len, detections)])
    likely = [
        (photo, at)
        for photo, own in enumerate(detections)
        for at in _worth_a_look(own, first[starts[photo] : starts[photo + 1]])
    ]
    shapes = [first.points[starts[photo] + at] for photo, at in likely]
    labels = verifier.refine([images[photo] for photo, _ in likely], shapes, best)
    for (photo, at), rough in zip(likely, labels, strict=True):
        detection = detections[photo][at]
        label = _settled(images[photo], detection, rough, verifier, best)
        face = Face(label.points, label.box, detection.roll, label.confidence)
        found[photo].append((FittedDetection(detection, face, label.face_logit), label))
    return found


def in_own_scheme(
    image: Array, labels: Sequence[TeacherPrediction], teacher: Teacher, best: bool
) -> list[TeacherPrediction]:
    """The labels of a teacher's verifier as that teacher's own."""
    images = [image] * len(labels)
    if teacher.verifier is not teacher:
        labels = teacher.refine(images, [label.points for label in labels], best)
    return teacher.in_scheme(images, labels)


def label_photos(
    images: Sequence[Array], detector: Detector, teacher: Teacher, best: bool = False, min_face: float | None = None
) -> list[list[TeacherPrediction]]:
    """Each photo's faces in the teacher's scheme, the largest and surest first. `min_face` is in pixels."""
    detections = [detections_in(image, detector, min_face) for image in images]
    found = label_detections(images, detections, teacher.verifier, best and teacher.verifier is teacher)
    results = []
    for image, labelled in zip(images, found, strict=True):
        labels = [labelled[at][1] for at in verified([fit for fit, _ in labelled], _LEAST_EVIDENCE)]
        results.append(in_own_scheme(image, labels, teacher, best))
    return results
