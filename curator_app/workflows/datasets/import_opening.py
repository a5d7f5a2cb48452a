"""Opening the photos of an import: decoding, settling the labels on them, measuring, and keeping a copy.

It imports no database, since large imports run it in processes of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from db import store
from labeling.duplicates import face_signature, signature
from labeling.formats import prepare
from labeling.formats.listing import within_limit
from labeling.formats.records import FaceRecord, PhotoRecord, Problem
from labeling.tags import light_tags
from landmarks.arrays import Array
from landmarks.detector_boxes import mapped
from landmarks.errors import CuratorError
from landmarks.geometry import box_iou
from landmarks.images import Picture, blank_picture, decode_picture
from landmarks.pose import face_box, pose_columns
from landmarks.schemes import Scheme
from landmarks.wording import counted
from training.threads import in_processes, in_threads

_MANY_PHOTOS = 1000  # enough to pay for starting processes; threads spend half their time waiting for each other
_RUN = 25  # photos handed to a process at once


def key_of(face: FaceRecord) -> str:
    """The same for the same label in a later import."""
    return store.digest_of(np.round(np.asarray(face.box if face.points is None else face.points), 2).tobytes())[:20]


def _fault_of(face: FaceRecord, size: tuple[int, int]) -> str | None:
    if not prepare.has_box(face):
        return "a face's box is less than a pixel across"
    if box_iou(np.asarray(face.box), np.array([-1, -1, *size])) <= 0:
        return "a face's label lies wholly outside the picture"
    if face.points is not None and not face.exported and prepare.is_tiny(face.points, size):
        return "a face's label is too small for a face"
    return None


def _picture_file(photo: PhotoRecord) -> Path:
    if not photo.path:
        raise CuratorError("a label with no image: the picture was not found")
    return within_limit(photo.path)


def _problem(photo: PhotoRecord, error: Exception) -> Problem:
    return Problem(photo.name, getattr(error, "strerror", None) or str(error))


@dataclass
class OpenedPhoto:
    record: PhotoRecord
    image: dict[str, Any]  # by the image's column names
    keys: list[str]
    measured: list[dict[str, Any]]
    problems: list[Problem]  # of a photo that goes in all the same


@dataclass(frozen=True)
class PhotoOpener:
    root: Path
    schemes: dict[str, Scheme]
    box_mapping: tuple[Array, Array] | None
    link: bool = False

    def settle(self, photo: PhotoRecord, picture: Picture) -> tuple[PhotoRecord, list[str], list[Problem]]:
        """A copy of the photo whose faces are upright and have boxes, their keys, and what was left out or doubted."""
        keys = list(map(key_of, photo.faces))
        photo = replace(photo, faces=[replace(face) for face in photo.faces])
        doubt = prepare.turn_upright(photo, picture, self.schemes)
        for face in photo.faces:
            if face.points is not None and not prepare.has_box(face):
                outline = face_box(face.points, self.schemes[str(face.scheme)])
                face.label = face.label.with_box(outline, is_outline=True)
            elif self.box_mapping and not face.box_is_ours:
                face.label = face.label.with_box(mapped(np.asarray(face.box), *self.box_mapping))
        faults = [_fault_of(face, picture.size) for face in photo.faces]
        if faults and all(faults) and any(face.points is not None for face in photo.faces):
            raise CuratorError(f"{faults[0]}, so its {counted(len(faults), 'face was', 'faces were')} left out")
        problems = [Problem(photo.name, f"{fault}, so it was left out") for fault in faults if fault]
        problems += [Problem(photo.name, doubt)] if doubt else []
        photo.faces = [face for face, fault in zip(photo.faces, faults, strict=True) if not fault]
        return photo, [key for key, fault in zip(keys, faults, strict=True) if not fault], problems

    def foresee(self, photo: PhotoRecord, decode: bool) -> OpenedPhoto | Problem:
        """As much of a photo as a plan needs. Nothing is stored. Only decoding shows damage beyond the header."""
        try:
            path = _picture_file(photo)
            data = path.read_bytes()
            settled, keys, problems = self.settle(photo, decode_picture(data) if decode else blank_picture(path))
        except (CuratorError, OSError) as error:
            return _problem(photo, error)
        return OpenedPhoto(settled, {"digest": store.digest_of(data)}, keys, [{} for _ in keys], problems)

    def _measure(self, face: FaceRecord, pixels: Array) -> dict[str, Any]:
        """By the face's column names."""
        measured: dict[str, Any] = dict(light_tags(pixels, np.asarray(face.box)))
        if face.points is not None:
            scheme = self.schemes[str(face.scheme)]
            measured |= pose_columns(face.points, scheme, (pixels.shape[1], len(pixels)))
            measured["signature"] = face_signature(pixels, face.points, scheme)
        return measured

    def _open(self, photo: PhotoRecord) -> OpenedPhoto | Problem:
        try:
            data = _picture_file(photo).read_bytes()
            picture = decode_picture(data)
            photo, keys, problems = self.settle(photo, picture)
        except (CuratorError, OSError) as error:
            return _problem(photo, error)
        pixels = picture.pixels
        digest = store.digest_of(data)
        lasting = self.link and photo.path and not photo.path.is_relative_to(self.root)  # a video's frame is not
        link = str(photo.path) if lasting else None
        size = (pixels.shape[1], len(pixels))
        image = {"digest": digest, "width": size[0], "height": size[1], "link": link, "signature": signature(pixels)}
        if not link:
            store.keep(self.root, data, digest)
        measured = [self._measure(face, pixels) for face in photo.faces]
        return OpenedPhoto(photo, image, keys, measured, problems)

    def _open_run(self, photos: list[PhotoRecord]) -> list[OpenedPhoto | Problem]:
        return list(map(self._open, photos))

    def open_all(self, photos: list[PhotoRecord]) -> Iterator[OpenedPhoto | Problem]:
        """Open each photo, or give its problem: in threads for a few photos, in processes for many."""
        if len(photos) < _MANY_PHOTOS:
            return in_threads(self._open, photos)
        runs = (photos[start : start + _RUN] for start in range(0, len(photos), _RUN))
        return chain.from_iterable(in_processes(self._open_run, runs))
