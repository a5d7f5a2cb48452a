"""From what a format says to what a workspace stores: subjects, boxes and the upright frame."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import FaceRecord, PhotoRecord, Problem
from labeling.formats.splits import most_held_out, split_of_word
from landmarks.arrays import Array
from landmarks.detector_boxes import fit_mapping
from landmarks.geometry import bounding_box, box_iou, box_sides, present
from landmarks.images import Picture
from landmarks.label import Label
from landmarks.pose import face_box
from landmarks.schemes import EYE_CENTRES, Scheme
from landmarks.vocabulary import Split

_SAME_CONVENTION = 0.06  # in box sides
_FEWEST_SUBJECTS = 3
_SMALLEST = 3  # pixels across, in a picture that has room for a larger face
_FEW_POINTS = 8  # which may all be of one small feature
_CLEAR_EVIDENCE = 0.25  # in `_misfit`, for the frame of an EXIF-rotated picture's labels
_SAME_FACE = 0.4  # the IoU at which a box in one file is that of a labelled face in another
_NOBODY = ("images", "imgs", "photos", "pictures", "frames", "labels", "data")  # folders that name no person


def _label_of(face: FaceRecord) -> bytes:
    return np.asarray(face.box if face.points is None else face.points, float).round(2).tobytes()


def _without_repeats(faces: list[FaceRecord]) -> list[FaceRecord]:
    kept: dict[bytes, FaceRecord] = {}
    labelled = [face for face in faces if face.points is not None and face.box is not None]
    for face in faces:
        twins = (
            own
            for own in labelled
            if face.points is None and box_iou(np.asarray(own.box), np.asarray(face.box)) > _SAME_FACE
        )
        known = next(twins, None) or kept.setdefault(_label_of(face), face)
        known.split = most_held_out([known.split, face.split])
    return list(kept.values())


def merge_repeats(photos: list[PhotoRecord], listing: Listing) -> list[Problem]:
    """One record for each picture file, and one for a face that several label files list. The held-out split wins.

    Returns a problem for each face that has neither a point nor a box, and so cannot be stored.
    """
    merged: dict[object, PhotoRecord] = {}
    for photo in photos:
        first = merged.setdefault(photo.path or id(photo), photo)
        if first is not photo:
            first.faces += photo.faces
            first.split = most_held_out([first.split, photo.split])
    photos[:] = merged.values()
    names = Counter(photo.name for photo in photos)
    problems = []
    for photo in photos:
        if names[photo.name] > 1 and photo.path:
            photo.name = listing.name_of(photo.path)
        placed = [face for face in photo.faces if face.points is not None or face.box is not None]
        cause = "a face with no visible point and no box was left out"
        problems += [Problem(photo.name, cause)] * (len(photo.faces) - len(placed))
        photo.faces = _without_repeats(placed)
    return problems


def _person_of(folder: str) -> str:
    """'train/ann' and 'test/ann' are both 'ann'. A folder that is itself a set, as 'lfpw/trainset', is nobody."""
    parts = [part for part in folder.split("/") if part.lower() not in _NOBODY and part.strip(".")]
    return "" if parts and split_of_word(parts[-1]) else "/".join(part for part in parts if not split_of_word(part))


def settle_subjects(photos: list[PhotoRecord]) -> None:
    """A format's own subject stands. Otherwise sibling folders are people or videos, or each photo stands alone."""
    splits: dict[str, set[Split | None]] = defaultdict(set)
    folders: dict[PhotoRecord, str] = {}
    for photo in photos:
        photo.subject = next((face.subject for face in photo.faces if face.subject), photo.subject)
        photo.subject_is_stated = photo.subject not in (None, own_subject(photo.name))
        if not photo.subject and not any(face.exported for face in photo.faces):
            folders[photo] = posixpath.dirname(photo.name.replace("\\", "/"))
            splits[folders[photo]].add(photo.split)
    people = {folder: _person_of(folder) for folder in splits}
    # Folders that the files' own splits cut across are topics or shelves, as WFLW's and AFLW's are.
    are_people = len(set(people.values()) - {""}) >= _FEWEST_SUBJECTS and all(len(own) == 1 for own in splits.values())
    for photo in photos:
        person = people[folders[photo]] if are_people and photo in folders else ""
        photo.subject = photo.subject or person or own_subject(photo.name)


def own_subject(name: str) -> str:
    """The subject of a photo that stands alone."""
    return name.rpartition(".")[0] or name


def box_mapping(photos: list[PhotoRecord], schemes: dict[str, Scheme]) -> tuple[Array, Array] | None:
    """The shift and stretch that takes this dataset's boxes, on the whole, to 300-W's. Their own scatter stays."""
    faces = [
        f
        for photo in photos
        for f in photo.faces
        if f.scheme and f.points is not None and has_box(f) and not f.box_is_ours
    ]
    faces = faces[:: 1 + len(faces) // 1000]
    if not faces:
        return None
    theirs = np.array([face.box for face in faces])
    ours = np.array([face_box(face.label.points, schemes[str(face.scheme)]) for face in faces])
    shift, stretch = fit_mapping(theirs, ours)
    return None if max(*np.abs(shift), *np.abs(stretch - 1)) < _SAME_CONVENTION else (shift, stretch)


def has_box(face: FaceRecord) -> bool:
    """Whether a face has a finite box, at least one pixel wide and high."""
    return face.box is not None and bool(np.isfinite(face.box).all() and (box_sides(face.box) >= 1).all())


def _misfit(points: Array, scheme: Scheme, picture: Picture) -> float:
    """How unlike a face on this picture the points are: off its edge, or with the eyes not left to right."""
    there = points[present(points)]
    outside = ((there < -1) | (there > picture.size)).any(1).mean()
    left, right = scheme.locate(points, EYE_CENTRES)
    return float(4 * outside + np.nan_to_num(abs(np.arctan2(*(right - left)[::-1])) / (np.pi / 2)))


def is_on_stored_pixels(
    labels: Sequence[tuple[Label, Scheme]], picture: Picture, stated_size: tuple[int, int] | None
) -> bool | None:
    """Whether labels were made on an EXIF-rotated file's stored pixels, and not upright. None if both frames fit."""
    if not picture.turned or not labels:
        return False
    evidence = np.mean(
        [
            _misfit(label.points, scheme, picture)
            - _misfit(label.transformed(picture.to_upright, scheme).points, scheme, picture)
            for label, scheme in labels
            if not label.hidden.all()
        ]
        or 0
    )
    if stated_size and picture.orientation >= 5:
        evidence += 0.5 * (int(stated_size == picture.size[::-1]) - int(stated_size == picture.size))
    return bool(evidence > 0) if abs(evidence) > _CLEAR_EVIDENCE else None


def turn_upright(photo: PhotoRecord, picture: Picture, schemes: dict[str, Scheme]) -> str | None:
    """Move labels made on an EXIF-rotated file's stored pixels onto the upright picture. Returns any doubt."""
    labelled = [face for face in photo.faces if face.points is not None and not face.exported]
    labels = [(face.label, schemes[str(face.scheme)]) for face in labelled]
    is_stored = is_on_stored_pixels(labels, picture, photo.size)
    if is_stored is None:
        return "imported, but it is EXIF-rotated and its points fit either frame; they were taken as upright"
    for face in photo.faces if is_stored else []:
        scheme = schemes[str(face.scheme)] if face in labelled else None
        face.label = face.label.transformed(picture.to_upright, scheme)
    return None


def is_tiny(points: Array, size: tuple[int, int]) -> bool:
    """Too small for a face: all in the corner, as fractions are when read as pixels, or many points in one spot."""
    smallest = min(_SMALLEST, max(size) / 20)
    is_small = box_sides(bounding_box(points)).max() < smallest
    return bool(is_small and (present(points).sum() > _FEW_POINTS or np.nanmax(points) < smallest))
