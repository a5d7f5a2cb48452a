"""From the numbers that label files state to labels in pixels, each in a scheme.

Numbers are converted only as the user, the file or its format says, or where a single reading is possible. A file
whose labels then miss the faces is stopped whole.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from labeling.formats.check.boxes import BoxesAs
from labeling.formats.check.new_schemes import doubts
from labeling.formats.check.pictures import Pictures
from labeling.formats.check.points import Placement, check_labels
from labeling.formats.check.resemblance import has_known_shape
from labeling.formats.extras import with_point_lists
from labeling.formats.groups import Faces, LabelGroup, by_file
from labeling.formats.naming import SchemeMatcher
from labeling.formats.read_as import AS_IS, WORDS
from labeling.formats.readings import ReadAs, Reading
from labeling.formats.records import MALFORMED, FaceRecord, Note, PhotoRecord, Problem, problem, stated_label
from labeling.formats.stops import FailedCheck, check_lone_boxes, check_own_boxes, stop_for_boxes, stop_for_points
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme

_FEWEST_EXPORTED = 5  # labels, for an export of ours to be worth a look


class Converter:
    """Converts an import's faces in place, and keeps what there is to say about them."""

    def __init__(self, read_as: ReadAs, matcher: SchemeMatcher, are_predictions: bool = False) -> None:
        self.read_as = read_as
        self.matcher = matcher
        self.are_predictions = are_predictions  # which may be far off without their file being misread
        self.pictures = Pictures()
        self.schemes: dict[str, Scheme] = {}  # those in use
        self.stops: list[FailedCheck] = []
        self.said: list[Problem] = []
        self._files: list[str] = []
        self._left_out: set[FaceRecord] = set()

    def convert(self, photos: list[PhotoRecord], tables: tuple[str, ...] = ()) -> None:
        """Leaves out of `photos` what cannot be imported. `tables` names the tables of boxes that will follow."""
        files = by_file(photos)
        self._files = list(files)
        if unknown := self.read_as.by_file.keys() - {"", *files, *tables}:
            raise CuratorError(f"a reading is given for '{min(unknown)}', which is no label file of this import")
        for file, faces in files.items():
            try:
                self._convert_file(file, faces)
            except MALFORMED as error:
                self._leave_out(faces, problem(file, error))
        photos[:] = [photo for photo in photos if not photo.faces or not self._left_out.issuperset(photo.faces)]
        for photo in photos:
            photo.faces = [face for face in photo.faces if face not in self._left_out]

    def stop_problems(self) -> list[Problem]:
        """One for each of `stops`."""
        return [stop.problem(self.read_as, self.stops, len(self._files)) for stop in self.stops]

    def _leave_out(self, faces: Faces, reason: Problem) -> None:
        self._left_out.update(face for _, face in faces)
        self.said.append(reason)

    def _groups(self, faces: Faces) -> list[LabelGroup]:
        """A label with an odd count of unnamed points is left out."""
        counts = Counter(len(face.label) for _, face in faces if not face.names and not face.scheme)
        usual = max(counts, key=lambda count: (counts[count], count), default=0)
        groups: dict[object, Faces] = defaultdict(list)
        for photo, face in faces:
            count = len(face.label)
            if face.names or face.scheme or count in (usual, len(self.matcher.chosen or ())):
                groups[face.scheme, face.kind if face.names else count].append((photo, face))
            else:
                self._leave_out([(photo, face)], Problem(photo.name, f"{count} points, where the others have {usual}"))
        return [LabelGroup(own, self.matcher, self.pictures) for own in groups.values()]

    def _convert_file(self, file: str, faces: Faces) -> None:
        given = self.read_as.of(file)
        for _, face in faces if "two-points" in given else []:
            if face.points is None and face.box is not None:
                face.label = stated_label(face.box)
        groups = self._groups([(photo, face) for photo, face in faces if face.points is not None])
        readings = [group.with_stated_unit(given) for group in groups]
        lone = [(photo, face) for photo, face in faces if face.points is None and face.box is not None]
        is_resized = AS_IS not in given and not given.unit and any(self.pictures.size(p).is_resized for p, _ in lone)
        of_lone = given.plus("stated-size") if is_resized else given

        said: list[Problem] = []
        checked = zip(groups, readings, strict=True)
        stop = next(filter(None, (self._check(file, group, reading, said) for group, reading in checked)), None)
        if lone and not groups and not given:
            stop = self.check_lone(file, self._boxes_by_picture(lone), of_lone)
        if stop:
            self.stops.append(replace(stop, file=file, faces=len(faces)))
            self._left_out.update(face for _, face in faces)
            return

        self.said += said
        for group, reading in zip(groups, readings, strict=True):
            self._take(file, group, reading, is_checked=not given.settles_points)
        for photo, face in lone:
            face.label = of_lone.label(face, self.pictures.size(photo))
        for unit in sorted({reading.unit or "" for reading in (*readings, of_lone)} - {"", given.unit}):
            self.said.append(Note(file, f"it was converted to pixels, since {WORDS[unit]}"))

    def _check(self, file: str, group: LabelGroup, reading: Reading, said: list[Problem]) -> FailedCheck | None:
        """Adds its doubts to `said`."""
        given = self.read_as.of(file)
        if group.is_export:  # which states all that there is to know, so it is never stopped
            sample = group.sample_as(reading) if len(group.faces) >= _FEWEST_EXPORTED and not given else []
            if sample and has_known_shape(sample[0].scheme) and (result := check_labels(sample)).fails:
                said.append(Note(file, f"{len(result.off)} of {result.sampled} labels checked miss the faces"))
            return None
        if not given.settles_points:
            sample = group.sample_as(reading)
            result = check_labels(sample)
            stop = stop_for_points(group, reading, sample, result)
            is_predicted = self.are_predictions or group.is_predicted
            if stop and is_predicted and not stop.proposal and result.commonest != Placement.OUTSIDE:
                said.append(Problem(file, f"imported as a model's predictions, but {stop.cause}"))
                return None
            if stop:
                return stop
            if not result.is_confirmed:
                said.append(Note(file, "the teacher sees too few faces to confirm these labels; check them in Review"))
        if given.settles_boxes or not (boxes := check_own_boxes(group, reading)).fails:
            return None
        if boxes.proposal:
            return stop_for_boxes(boxes, reading, self._boxes_by_picture(group.sampled))
        said.append(Note(file, "its boxes are not those of the faces, so the labels' outlines are used"))
        group.keeps_boxes = False
        return None

    def _boxes_by_picture(self, faces: Faces) -> list[tuple[PhotoRecord, BoxesAs]]:
        by_path: dict[Path | None, Faces] = defaultdict(list)
        for photo, face in faces:
            if not face.rejected and (face.box is not None or face.points is not None):
                by_path[photo.path].append((photo, face))

        def boxes_as(own: Faces) -> BoxesAs:
            def read(form: Reading) -> Array:
                labels = [form.label(face, self.pictures.size(photo)) for photo, face in own]
                return np.array([np.full(4, np.nan) if label.box is None else label.box for label in labels])

            return read

        return [(own[0][0], boxes_as(own)) for own in by_path.values()]

    def check_lone(self, file: str, boxes: list[tuple[PhotoRecord, BoxesAs]], reading: Reading) -> FailedCheck | None:
        """For each picture's boxes, which have no points."""
        stop, is_confirmed = check_lone_boxes(boxes, reading, self.pictures)
        if not stop and not is_confirmed:
            self.said.append(Note(file, "the detector finds too few faces to confirm these boxes"))
        return stop

    def _take(self, file: str, group: LabelGroup, reading: Reading, is_checked: bool) -> None:
        match = group.match(reading)
        scheme = match.scheme
        is_new = scheme.name not in self.matcher.known
        sample = group.sample_as(reading) if is_new and is_checked and not group.is_export else []
        for photo, face in group.faces:
            label = group.read(photo, face, reading, match)
            face.label = with_point_lists(label if group.keeps_boxes else replace(label, box=None), face)
            face.scheme = scheme.name
            face.origin = 0
        self.schemes[scheme.name] = self.matcher.known[scheme.name] = scheme
        if sample:
            labels = [face.label for _, face in group.faces]
            self.said += [Problem(file, doubt) for doubt in doubts(scheme, sample, labels)]
        if match.is_persons_left:
            self.said.append(Note(file, "its names mean the person's left and right, and are stored as the picture's"))
        if match.slots not in ((), tuple(range(len(scheme)))) and not group.is_export:
            self.said.append(Note(file, f"its points were matched by their names to those of scheme {scheme.name}"))
