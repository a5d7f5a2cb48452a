"""Faces drawn on whole pictures."""

import cv2
import numpy as np

from curator_app.workflows.pictures import ORANGE, SKY, YELLOW, draw_lines, draw_shape, heat_of, in_colour
from labeling.pipeline.face_landmarks import Face
from landmarks.arrays import Array
from landmarks.pose import Pose, default_camera
from landmarks.schemes import Scheme
from training.predictor import Predictor


def with_faces(image: Array, faces: dict[int, Face], scheme: Scheme, scorer: Predictor | None = None) -> Array:
    """Each face's points, pose cube and number; with pose3d as the `scorer`, its score maps too."""
    canvas = in_colour(image)
    camera = default_camera(image.shape[1], len(image))
    for number, face in faces.items():
        if scorer:
            heat, to_picture = heat_of(scorer, image, face.box)
            share = cv2.warpAffine(heat, to_picture, image.shape[1::-1])[..., None]
            canvas = (canvas * (1 - share) + share * YELLOW).astype(np.uint8)
        draw_shape(canvas, face.points, scheme, SKY)
        if face.pose and face.position is not None:
            draw_lines(canvas, Pose(*face.pose, tuple(face.position)).cube(camera), ORANGE)
        corner = int(face.box[0]), int(face.box[1]) - 8
        scale = max(0.5, len(canvas) / 800)
        cv2.putText(canvas, str(number), corner, cv2.FONT_HERSHEY_SIMPLEX, scale, SKY, round(2 * scale))
    return canvas
