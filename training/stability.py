"""Jitter and sensitivity to the box (Álvarez Casado and Bordallo López 2021, section 4.2).

The paper describes these three measures and gives no formulas, so the formulas are ours.
"""

from collections.abc import Iterator

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import box_around, box_centre, box_sides

# For each measure, a box's largest shift and change of size, in its sides: its own jitter, and other detectors' boxes.
VARIATIONS = {"njs": (0.02, 0.0), "nfds": (0.15, 0.2)}


def la_msd(shapes: Array) -> float:
    """The mean squared distance, in pixels², of (F, L, 2) points from where they were in the first frame."""
    return float(np.square(shapes[1:] - shapes[0]).sum(-1).mean())


def jitter(shapes: Array) -> float:
    """The mean distance, in pixels, that a point moves from one frame to the next."""
    return float(np.linalg.norm(np.diff(shapes, axis=0), axis=-1).mean())


def steadiness(shapes: Array, lengths: Array) -> float:
    """One over the scatter of (faces, variations, L, 2) points, in % of each face's length. Higher is steadier.

    The scatter is the root mean square distance of a point from its own mean, averaged over the faces.
    """
    scatter = np.sqrt(shapes.var(1, ddof=1).sum(-1).mean(-1))
    return float(1 / max(np.mean(100 * scatter / lengths), 1e-6))


def varied_boxes(box: Array, variation: tuple[float, float], count: int, rng: np.random.Generator) -> Array:
    """(count, 4) boxes, shifted and resized at random within one of the `VARIATIONS`."""
    shift, resize = (limit * rng.uniform(-1, 1, (count, 2)) for limit in variation)
    return box_around(box_centre(box) + shift * box_sides(box), (1 + resize) * box_sides(box))


def still_video(image: Array, box: Array, frames: int, seed: int = 0) -> Iterator[tuple[Array, Array]]:
    """Section 4.3's benchmark: a face that does not move, under sensor noise, with boxes that tremble."""
    rng = np.random.default_rng(seed)
    for shaken in varied_boxes(box, (3 / 484, 0), frames, rng):  # up to 3 px in the paper's 484 px boxes
        yield (image + 3 * rng.standard_normal(image.shape, np.float32)).round().clip(0, 255).astype(np.uint8), shaken
