"""A model on one picture of the user's, which is not stored."""

from dataclasses import dataclass, replace

import cv2

from curator_app.workflows.evaluation.overlay import with_faces
from curator_app.workflows.evaluation.predicting import FaceJson, face_json, open_pipeline
from curator_app.workflows.models.resolved import ResolvedModel
from landmarks.images import decode_picture, encode_image

_SHOWN_SIDE = 900


@dataclass(frozen=True)
class TriedPhoto:
    picture: bytes  # a JPEG with the faces drawn on, numbered from 1
    faces: list[FaceJson]


def try_model(model: ResolvedModel, file: bytes) -> TriedPhoto:
    """Find the faces in an encoded picture, and return them with a resized copy on which they are drawn."""
    image = decode_picture(file).pixels
    faces = open_pipeline(model).detect(image)
    scale = _SHOWN_SIDE / max(image.shape)
    sides = max(1, round(image.shape[1] * scale)), max(1, round(len(image) * scale))
    shown = cv2.resize(image, sides, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    scaled = {
        number: replace(face, box=face.box * scale, points=(face.points + 0.5) * scale - 0.5)
        for number, face in enumerate(faces, 1)
    }
    return TriedPhoto(encode_image(with_faces(shown, scaled, model.load().scheme)), list(map(face_json, faces)))
