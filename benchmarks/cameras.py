"""Faces through the simulated cameras in `trial/cameras.py`, beside the data. No shipped model trains on them."""

import runpy

import numpy as np

from benchmarks.labelled_sets import DATA
from training.faces import Faces

CAMERAS = ("cabin", "masks")


def through(camera: str, faces: Faces) -> Faces:
    """The faces, which must have all 68 points, as that camera sees them: RGB pictures, with their points and boxes."""
    photograph = runpy.run_path(str(DATA.parent / "trial/cameras.py"))[camera]
    images, boxes, shapes = [], [], []
    for index in range(len(faces)):
        image = faces.image(index)
        bgr = np.dstack([image] * 3) if image.ndim == 2 else np.ascontiguousarray(image[..., 2::-1])
        seen, box, points = photograph(bgr, faces.boxes[index], faces.points[index], np.random.default_rng(index))
        images.append(np.ascontiguousarray(seen[..., ::-1]))
        boxes.append(box)
        shapes.append(points)
    return Faces(images.__getitem__, np.array(shapes), np.array(boxes))
