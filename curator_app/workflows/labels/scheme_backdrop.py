"""The face on which a scheme is shown while it is being made."""

from dataclasses import dataclass

import numpy as np

from curator_app.workflows.demonstration.portraits import made_up_face
from curator_app.workflows.labels.scheme_making import sample_of
from curator_app.workflows.pictures import brightened, face_frame
from db.workspace import Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import bounding_box, present, transform
from landmarks.images import encode_image, warp
from landmarks.schemes import Scheme

SIDE = 720  # pixels
_CONTEXT = 1.5  # face sizes across the picture, which leaves room for ears and forehead
_CANDIDATES = 8


@dataclass(frozen=True)
class Backdrop:
    jpeg: bytes
    points: Array  # (L, 2), on the JPEG

    @classmethod
    def of(cls, image: Array, points: Array, box: Array) -> "Backdrop":
        """A brightened square crop around a box (4,), with the points (L, 2) moved into its pixels."""
        frame = face_frame(box, SIDE, _CONTEXT)
        return cls(encode_image(brightened(warp(image, frame, SIDE))), transform(frame, points))


def labelled_backdrop(workspace: Workspace, scheme: Scheme) -> Backdrop | None:
    """A frontal face of the workspace, with as full a label in the scheme as there is."""
    rows = sample_of(workspace, scheme, _CANDIDATES)
    for row in sorted(rows, key=lambda row: (~present(np.asarray(row.points))).sum()):
        try:
            return Backdrop.of(row.image.pixels(), np.asarray(row.points), row.box)
        except CuratorError:  # its picture is lost
            continue
    return None


def made_up_backdrop() -> Backdrop:
    """With 300-W's 68 points."""
    face = made_up_face(np.random.default_rng(1), side=SIDE // 2)
    return Backdrop.of(face.image, face.points, bounding_box(face.points))
