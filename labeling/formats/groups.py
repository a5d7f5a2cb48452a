"""An import's faces, grouped by their label file and then by the points that they have."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from labeling.formats.check.pictures import Pictures
from labeling.formats.check.points import SAMPLE, SampledLabel
from labeling.formats.naming import SchemeMatch, SchemeMatcher, first_spellings, numbers_in
from labeling.formats.read_as import AS_IS
from labeling.formats.readings import LARGEST_FRACTION, Reading
from labeling.formats.records import MAX_POINTS, FaceRecord, PhotoRecord
from landmarks.errors import CuratorError
from landmarks.label import Label

T = TypeVar("T")
Faces: TypeAlias = list[tuple[PhotoRecord, FaceRecord]]
_SMALL_FOLDER = 8  # labels
_MANY_FOLDERS = 12  # beyond this, small folders are checked together, as one person's each are
_SHAPE_SAMPLE = 16  # labels whose shape chooses among schemes


def sample_of(items: Sequence[T], count: int) -> list[T]:
    """At most `count`, in a random order that is the same every time."""
    return random.Random(0).sample(items, min(count, len(items)))


def by_file(photos: list[PhotoRecord]) -> dict[str, Faces]:
    """Each label file's faces, or each folder's where pictures have label files of their own. The root is '.'."""
    faces = [(photo, face) for photo in photos for face in photo.faces]
    counts = Counter(photo.listed_in for photo, _ in faces)
    files: dict[str, Faces] = defaultdict(list)
    for photo, face in faces:
        is_small_folder = photo.listed_in != photo.label_file and counts[photo.listed_in] < _SMALL_FOLDER
        files["" if is_small_folder and len(counts) > _MANY_FOLDERS else photo.listed_in].append((photo, face))
    return {
        own[0][0].label_file if own[0][0].label_file == own[-1][0].label_file else file or ".": own
        for file, own in files.items()
    }


def _respell(faces: list[FaceRecord]) -> None:
    """People type a point's name anew on each picture. Names that stand on one face together are different points."""
    lists = dict.fromkeys(face.names for face in faces)
    spelling = first_spellings(name for own in lists for name in own)
    respelled = {own: tuple(spelling[name] for name in own) for own in lists}
    if all(len(set(own)) == len(own) for own in respelled.values()):
        for face in faces:
            face.names = respelled[face.names]


def _aligned(faces: list[FaceRecord]) -> tuple[str, ...]:
    """Give all the faces the same named points, in one order. Returns the names."""
    if not faces[0].exported:
        _respell(faces)
    names = tuple(dict.fromkeys(name for own in dict.fromkeys(face.names for face in faces) for name in own))
    if len(names) > MAX_POINTS:
        raise CuratorError(f"it names more points than the limit of {MAX_POINTS:,}")
    if numbers := numbers_in(names):
        names = tuple(name for _, name in sorted(zip(numbers, names, strict=True)))
    for face in faces:
        if face.names != names:
            index_of = {name: index for index, name in enumerate(face.names)}
            face.label = face.label.reordered([index_of.get(name, -1) for name in names])
    return names


class LabelGroup:
    """The faces of one file that have the same points."""

    def __init__(self, faces: Faces, matcher: SchemeMatcher, pictures: Pictures) -> None:
        self.faces = faces
        self.matcher = matcher
        self.pictures = pictures
        self.names = _aligned([face for _, face in faces])
        self.is_named = bool(self.names) and not numbers_in(self.names)
        self.is_export = all(face.exported for _, face in faces)
        self.is_predicted = all(face.made_by for _, face in faces)
        usable = [(photo, face) for photo, face in faces if photo.path and not face.rejected]
        self.sampled = sample_of(usable or faces, SAMPLE)
        self.keeps_boxes = True  # until the check finds that they are not the faces'

    def with_stated_unit(self, given: Reading) -> Reading:
        """The user's reading, with the unit that the file states or the only one that its numbers can have."""
        if given.unit:
            return given

        def is_in_fractions(photo: PhotoRecord, face: FaceRecord) -> bool:
            label = Reading().label(replace(face, label=replace(face.label, box=None)), self.pictures.size(photo))
            return not (np.abs(label.points + face.origin) > LARGEST_FRACTION).any()

        if not self.is_export and all(is_in_fractions(photo, face) for photo, face in self.faces):
            return given.plus("fractions")
        if AS_IS not in given and any(self.pictures.size(photo).is_resized for photo, _ in self.faces):
            return given.plus("stated-size")
        return given

    def match(self, reading: Reading) -> SchemeMatch:
        """The scheme that the points have under a reading."""
        sample = self.sampled[:_SHAPE_SAMPLE]
        labels = [reading.label(face, self.pictures.size(photo)) for photo, face in sample]
        first = sample[0][1]
        keeps_count = len(labels[0]) == len(first.label)
        return self.matcher.match(self.names if keeps_count else (), labels, first.scheme, "sides-swapped" in reading)

    def read(self, photo: PhotoRecord, face: FaceRecord, reading: Reading, match: SchemeMatch) -> Label:
        """A face's label in pixels, and in its scheme's order."""
        return match.arranged(reading.label(face, self.pictures.size(photo)))

    def sample_as(self, reading: Reading) -> list[SampledLabel]:
        """The group's sampled labels, as they come out under this reading."""
        match = self.match(reading)
        return [
            SampledLabel(photo, self.read(photo, face, reading, match), match.scheme, self.pictures)
            for photo, face in self.sampled
        ]
