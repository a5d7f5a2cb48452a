"""The demonstration's camera: a wide infrared lens to one side, with sunlight through a blind."""

import numpy as np

from curator_app.workflows.demonstration.portraits import MadeUpFace
from landmarks.arrays import Array
from landmarks.geometry import bounding_box
from landmarks.images import to_grey
from training.gtx.lens import Lens, distort

_LENS = Lens(axis=0.2 - 0.3j, barrel=1.6, tilt=0.1 + 0.3j, squeeze=0.04)
_SLATS = 4  # across the picture


def filmed(face: MadeUpFace, rng: np.random.Generator) -> Array:
    """The face's picture as that camera takes it, in grey."""
    image, _, _ = distort(to_grey(face.image), face.points, bounding_box(face.points), _LENS)
    y, x = np.mgrid[: len(image), : len(image)] / len(image)
    slats = np.sin(2 * np.pi * (_SLATS * (y + 0.3 * x) + rng.random()))
    light = 0.8 + 0.25 * np.tanh(4 * slats)
    pale = 255 * (image / 255) ** 0.6
    return np.asarray((pale * light + rng.normal(0, 3, image.shape)).clip(0, 255), np.uint8)
