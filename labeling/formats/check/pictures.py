"""What the shipped teacher and detector see in the checked pictures. They are loaded only when they are asked."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from labeling import load_teacher
from labeling.formats.listing import within_limit
from labeling.formats.readings import PictureSize
from labeling.formats.records import PhotoRecord
from landmarks.arrays import Array
from landmarks.images import Picture, decode_picture, to_grey

if TYPE_CHECKING:
    from labeling.teacher import Teacher

_SURE_DETECTION = 0.5  # the detector's score
_SURE_FACE = 3  # the teacher's log odds; below this it may only be repeating the shape that it was given
_KEPT_OPEN = 16  # pictures


@cache
def _teacher() -> "Teacher":
    return load_teacher()


def _grey(path: Path | None) -> Picture | None:
    try:
        picture = decode_picture(within_limit(path).read_bytes()) if path else None
    except (ValueError, OSError):  # the import lists it, with its cause
        return None
    return picture and Picture(to_grey(picture.pixels), picture.orientation)


class Pictures:
    """An import's pictures, each opened and searched no sooner and no more often than is needed."""

    def __init__(self) -> None:
        self._sizes = cache(PictureSize)
        self._opened = lru_cache(_KEPT_OPEN)(_grey)
        self._faces: dict[Path | None, list[Array]] = {}

    def size(self, photo: PhotoRecord) -> PictureSize:
        """The size of a photo's picture, given any size that its labels state."""
        return self._sizes(photo.path, photo.size)

    def grey(self, photo: PhotoRecord) -> Picture | None:
        """None if it is missing or damaged."""
        return self._opened(photo.path)

    def boxes(self, photo: PhotoRecord) -> Array:
        """(N, 4): what the detector finds."""
        from labeling.detector import load_detector
        from labeling.pipeline.face_landmarks import detections_in

        picture = self.grey(photo)
        found = detections_in(picture.pixels, load_detector()) if picture else []
        return np.reshape([one.box for one in found if one.score > _SURE_DETECTION], (-1, 4))

    def faces(self, photo: PhotoRecord) -> list[Array]:
        """The teacher's (68, 2) points on each face that it finds by itself."""
        from labeling.detection import label_photos
        from labeling.detector import load_detector

        if photo.path not in self._faces:
            picture = self.grey(photo)
            found = label_photos([picture.pixels], load_detector(), _teacher())[0] if picture else []
            self._faces[photo.path] = [face.points for face in found]
        return self._faces[photo.path]

    def face_near(self, photo: PhotoRecord, shape: Array) -> Array | None:
        """The teacher's (68, 2) points, if it sees a face when it starts from this (68, 2) shape."""
        picture = self.grey(photo)
        face = _teacher().refine([picture.pixels], [shape], best=False)[0] if picture else None
        return face.points if face and face.face_logit > _SURE_FACE else None
