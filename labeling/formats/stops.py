"""Checking one file's labels or boxes, and what the user is told and offered if they fail."""

from dataclasses import dataclass, field, replace

import numpy as np

from labeling.formats.check.boxes import BOX_SAMPLE, BoxesAs, BoxResult, check_against_detector, check_against_labels
from labeling.formats.check.pictures import Pictures
from labeling.formats.check.points import Placement, SampleCheck, SampledLabel
from labeling.formats.check.proposals import known_shape_readings, likely_reading
from labeling.formats.groups import LabelGroup, sample_of
from labeling.formats.read_as import AS_IS, PLAIN
from labeling.formats.readings import ReadAs, Reading
from labeling.formats.records import FaceRecord, PhotoRecord, Problem, Remedy, stated_label
from landmarks.label import Label
from landmarks.schemes import Scheme
from landmarks.wording import counted

_EXAMPLES = 4  # faces of a stopped file that are drawn
_FAULTS = {
    Placement.OUTSIDE: "lie outside the picture or are too small for a face",
    Placement.MISSHAPEN: "do not have the shape of scheme {}",
    Placement.ELSEWHERE: "lie beside the faces",
}

Example = tuple[PhotoRecord, Label, Scheme | None]  # on the upright picture


@dataclass
class FailedCheck:
    """Why a file is not imported."""

    cause: str
    reading: Reading  # under which it failed
    as_read: list[Example]
    proposal: Reading | None = None  # under which it would pass
    as_proposed: list[Example] = field(default_factory=list)
    may_be_own_points: bool = False
    file: str = ""
    faces: int = 0

    @property
    def as_is(self) -> Reading:
        """The same reading, unchecked."""
        return self.reading.plus(AS_IS)

    def problem(self, read_as: ReadAs, stops: list["FailedCheck"], files: int) -> Problem:
        """A remedy is for this file alone, unless each of the import's `files` needs the same one."""

        def value(reading: Reading, others: list[Reading | None]) -> str:
            is_for_all = others.count(reading) >= files and not any(read_as.by_file)
            return str(read_as.with_reading("" if is_for_all else self.file, reading))

        cause = f"{counted(self.faces, 'face was', 'faces were')} left out: {self.cause}"
        remedies = []
        if self.proposal:
            change = Reading(tuple(word for word in self.proposal.words if word not in self.reading))
            cause += f". Most likely, {'the stated size is wrong' if AS_IS in change else change.meaning}"
            proposals = [stop.proposal for stop in stops]
            remedies.append(Remedy("read_as", value(self.proposal, proposals), "read the file that way"))
        elif self.may_be_own_points:
            remedies.append(Remedy("scheme", PLAIN, "take the points as your own"))
        else:
            cause += ". They may be for other, cropped or resized pictures, or for a neck or a hairline"
        remedies.append(Remedy("read_as", value(self.as_is, [stop.as_is for stop in stops]), "read the file as it is"))
        return Problem(self.file, cause, tuple(remedies))


def _share(off: int, sampled: int, total: int) -> str:
    return f"{off:,} of {sampled:,}" if sampled >= total else f"{off:,} of a sample of {sampled:,}"


def _examples(sample: list[SampledLabel]) -> list[Example]:
    return [(one.photo, one.label, one.scheme) for one in sample[:_EXAMPLES]]


def check_own_boxes(group: LabelGroup, reading: Reading) -> BoxResult:
    """For the boxes that stand beside a group's points."""

    def boxes_as(photo: PhotoRecord, face: FaceRecord) -> BoxesAs:
        return lambda form: np.array([form.label(face, group.pictures.size(photo)).box])

    boxed = [
        (one.as_read, one.scheme, boxes_as(photo, face))
        for one, (photo, face) in zip(group.sample_as(reading), group.sampled, strict=True)
        if one.as_read.box is not None and not one.as_read.hidden.all()
    ]
    return check_against_labels(boxed[:BOX_SAMPLE], reading)


def _proposing(stop: FailedCheck, group: LabelGroup, proposal: Reading | None, shown: list[int]) -> FailedCheck:
    """The stop with a proposal and the form that its boxes then need, unless it makes a box of two points."""
    if not proposal:
        return stop
    boxes = check_own_boxes(group, proposal)
    if boxes.fails and not boxes.proposal and ("box-first" in proposal or "box-last" in proposal):
        return stop
    proposal = boxes.proposal or proposal
    sample = group.sample_as(proposal)
    return replace(stop, proposal=proposal, as_proposed=_examples([sample[index] for index in shown]))


def stop_for_points(
    group: LabelGroup, reading: Reading, sample: list[SampledLabel], result: SampleCheck
) -> FailedCheck | None:
    """`result` is the check of `sample`, which is the group's under `reading`."""
    scheme = sample[0].scheme
    if result.fails:
        share = _share(len(result.off), result.sampled, len(group.faces))
        first = min(one.photo.name for one in result.off)
        cause = f"{share} labels {_FAULTS[result.commonest].format(scheme.name)}, such as that of {first}"
        may_be_own = result.commonest == Placement.MISSHAPEN and not group.is_named
        stop = FailedCheck(cause, reading, _examples(result.off), may_be_own_points=may_be_own)
        proposal = likely_reading(reading, group.sample_as, group.is_named)
        return _proposing(stop, group, proposal, list(map(sample.index, result.off)))
    if scheme.plain and scheme.name not in group.matcher.known:
        # Points can all lie on a face, and still be a known scheme's, misread.
        stop = FailedCheck(f"its {len(scheme)} points fit no known scheme", reading, _examples(sample))
        proposal = next(known_shape_readings(reading, group.sample_as, group.is_named), None)
        stop = _proposing(stop, group, proposal, list(range(len(sample))))
        return stop if stop.proposal else None
    return None


def stop_for_boxes(result: BoxResult, reading: Reading, boxes: list[tuple[PhotoRecord, BoxesAs]]) -> FailedCheck:
    """For a check of boxes that has failed."""

    def examples(form: Reading) -> list[Example]:
        first_boxes = [(photo, boxes_as(form)[0]) for photo, boxes_as in boxes[:_EXAMPLES]]
        if "two-points" in form:
            return [(photo, stated_label(box), None) for photo, box in first_boxes]
        return [(photo, stated_label(box=box), None) for photo, box in first_boxes]

    cause = "its boxes do not fit the faces"
    if not result.proposal:
        cause = f"its boxes miss the faces in {result.off:,} of {result.sampled:,} pictures that were checked"
    return FailedCheck(
        cause, reading, examples(reading), result.proposal, examples(result.proposal) if result.proposal else []
    )


def check_lone_boxes(
    boxes: list[tuple[PhotoRecord, BoxesAs]], reading: Reading, pictures: Pictures
) -> tuple[FailedCheck | None, bool]:
    """For each picture's boxes, which have no points. Also returns whether the detector could judge them."""
    sample = sample_of([(photo, boxes_as) for photo, boxes_as in boxes if photo.path], BOX_SAMPLE)
    result = check_against_detector(sample, reading, pictures)
    return stop_for_boxes(result, reading, sample) if result.fails else None, result.is_confirmed
