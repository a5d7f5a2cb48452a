"""Faces as pictures for people: cut out, brightened if dark, with points drawn."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, box_centre, box_sides, present, similarity, transform
from landmarks.images import encode_image, warp
from landmarks.schemes import Scheme

# From Okabe and Ito's palette, which colour-blind people can tell apart.
SKY, ORANGE, YELLOW = (86, 180, 233), (230, 159, 0), (240, 228, 66)
THUMBNAIL_CONTEXT = 1.6  # box sizes across a thumbnail
_FINE = 16  # OpenCV draws at sixteenths of a pixel


def face_frame(box: Array, size: int, context: float = THUMBNAIL_CONTEXT) -> Array:
    return similarity(
        size / (context * box_sides(box).max()) + 0j, as_complex(box_centre(box)), (size - 1) / 2 * (1 + 1j)
    )


def brightened(cut: Array) -> Array:
    """Lift a dark face in the middle of a cut to a readable level, squeezing a bright ground rather than
    clipping it.
    """
    margin = len(cut) // 3
    low, high = np.percentile(cut[margin:-margin, margin:-margin], [1, 90])
    if high > 110:
        return cut
    lifted = (np.arange(256) - 0.7 * low).clip(0) / max(high - 0.7 * low, 4)
    return cv2.LUT(cut, np.maximum(255 * lifted / (lifted + 0.55), np.arange(256)).astype(np.uint8))


def draw_lines(canvas: Array, runs: Sequence[Array] | Array, colour: tuple[int, int, int]) -> None:
    fine = [np.rint(run * _FINE).clip(-1e7, 1e7).astype(np.int32) for run in runs if len(run)]
    cv2.polylines(canvas, fine, False, colour, 1 + len(canvas) // 700, cv2.LINE_AA, 4)


def draw_shape(canvas: Array, points: Array, scheme: Scheme, colour: tuple[int, int, int]) -> None:
    there = present(points)
    draw_lines(canvas, [points[line][there[line]] for line in scheme.lines], colour)
    for spot in np.rint(points[there] * _FINE).clip(-1e7, 1e7).astype(int).tolist():
        cv2.circle(canvas, spot, 20 + len(canvas) // 30, colour, -1, cv2.LINE_AA, 4)


def in_colour(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image.copy()


def drawn(
    image: Array, box: Array, shapes: Sequence[tuple[Array, Scheme]] = (), size: int = 240, lift: bool = True
) -> bytes:
    """A JPEG of the face, with the first shape in blue and a second in orange."""
    frame = face_frame(box, size)
    canvas = in_colour(brightened(warp(image, frame, size)) if lift else warp(image, frame, size))
    for (points, scheme), colour in reversed(list(zip(shapes, (SKY, ORANGE), strict=False))):
        draw_shape(canvas, transform(frame, points), scheme, colour)
    return encode_image(canvas, quality=88)


def shrunk(image: Array, longest: int) -> bytes:
    """A JPEG of a whole picture."""
    scale = longest / max(image.shape[:2])
    sides = np.maximum(np.rint(np.array(image.shape[1::-1]) * scale), 1).astype(int).tolist()
    return encode_image(image if scale >= 1 else cv2.resize(image, sides, interpolation=cv2.INTER_AREA), quality=94)


def heat_of(model: Any, image: Array, box: Array) -> tuple[Array, Array]:
    """`pose3d`'s score maps as one picture from 0 to 1, and the transform from it to the image."""
    maps, to_picture = model.score_maps(image, box)
    return np.exp((maps - maps.max((1, 2), keepdims=True)) / 5).max(0), to_picture
