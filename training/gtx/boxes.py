"""Initialisation variation: where a cascade starts from."""

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, as_points, box_around, box_centre, box_sides
from training.gtx.settings import Gtx


def initial_state(boxes: Array, seen: Array, mean: Array, gtx: Gtx, rng: np.random.Generator) -> tuple[Array, Array]:
    """A varied box for each of the (N, 4) boxes, and a shape in its units, drawn from the shapes `seen` and
    their `mean`.
    """
    centre, sides, count = box_centre(boxes), box_sides(boxes), len(boxes)
    if gtx.boxes:
        spread = rng.choice([0.03, 0.06, 0.12], (count, 1), p=[0.4, 0.4, 0.2])
        centre = centre + rng.normal(0, 0.8, (count, 2)) * spread * sides
        sides = sides * np.exp((rng.normal(0, 1, (count, 1)) + rng.normal(0, 0.4, (count, 2))) * spread)
    start = seen[rng.integers(len(seen), size=count)]
    if gtx.shapes:
        start = mean + (start - mean) * rng.uniform(-0.3, 0.8, (count, 1, 1)).clip(0).astype(np.float32)
        start = 0.5 + as_points(
            as_complex(start - 0.5) * np.exp(1j * rng.normal(0, 0.06, (count, 1))).astype(np.complex64)
        )
    return box_around(centre, sides), start
