"""The checks that every model's `predict` makes on its arguments."""

import numpy as np

from landmarks.arrays import Array, BoxLike
from landmarks.errors import CuratorError
from landmarks.geometry import checked_box


def checked_image(image: Array) -> Array:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise CuratorError(f"an image is a uint8 array, not {getattr(image, 'dtype', type(image).__name__)}")
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise CuratorError(f"an image has the shape (H, W) or (H, W, 3), not {image.shape}")
    return image


def checked_face(image: Array, box: BoxLike) -> tuple[float, float, float, float]:
    """The box as floats, once the image is known to be a picture and the box to touch it."""
    height, width = checked_image(image).shape[:2]
    x0, y0, x1, y1 = checked = checked_box(box)
    if x1 < 0 or y1 < 0 or x0 >= width or y0 >= height:
        raise CuratorError(f"the box {x0:g} {y0:g} {x1:g} {y1:g} lies wholly outside the {width}x{height} image")
    return checked
