"""Blinks, which photographs rarely show: the upper lids are drawn down over the eyes."""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex
from landmarks.schemes import Scheme
from training.kernels import kernel

_NARROWEST = 4  # pixels across; less is an eye that is out of sight


@dataclass(frozen=True)
class Lid:
    """How a closing lid looks."""

    lashes: float = 0.04  # eye widths above the lid's edge that move with it; below 0, the dark edge stretches too
    skin: float = 0.3  # eye widths above those, that stretch


_USUAL_LID = Lid()


def _lids(scheme: Scheme, side: str) -> tuple[list[int], list[int]] | None:
    """An eye's two lids, each from the outer corner to the inner, if the scheme has its outline."""
    ring = scheme.parts.get(f"{side}_eye", [])
    names = [scheme.points[index] for index in ring]
    if not {f"{side}_eye_outer", f"{side}_eye_inner"} <= set(names):
        return None
    outer = names.index(f"{side}_eye_outer")
    inner = (names.index(f"{side}_eye_inner") - outer) % len(ring)
    ring = ring[outer:] + ring[: outer + 1]
    one, other = ring[: inner + 1], ring[inner:][::-1]
    return (one, other) if min(len(one), len(other)) > 2 else None


def lids_of(scheme: Scheme) -> list[tuple[list[int], list[int]]]:
    """The two lids of each eye whose outline the scheme has."""
    return [lids for side in ("left", "right") if (lids := _lids(scheme, side))]


@kernel
def _height(across: float, lid: Array) -> float:
    """How far down a lid lies at a place along the eye. Its complex points are in order from left to right."""
    for i in range(1, len(lid)):
        start, end = lid[i - 1], lid[i]
        if start.real <= across < end.real:
            return float(start.imag + (end.imag - start.imag) * (across - start.real) / (end.real - start.real))
    return 0.0


@kernel
def _draw_down(
    image: Array, left: complex, width: complex, upper: Array, lower: Array, share: float, lashes: float, skin: float
) -> None:
    """Move an upper lid's pixels down. The lids are in the units in which the eye's corners are at 0 and 1."""
    before = image.copy()
    middle = left + width * (0.5 - 0.15j)
    reach = 0.85 * abs(width)
    to_local = 1 / width
    for y in range(max(0, int(middle.imag - reach)), min(len(image), int(middle.imag + reach) + 2)):
        for x in range(max(0, int(middle.real - reach)), min(image.shape[1], int(middle.real + reach) + 2)):
            place = (complex(x, y) - left) * to_local
            top = _height(place.real, upper)
            opening = max(_height(place.real, lower) - top, 0.0)
            drop = share * opening
            # How far the pixel has come down: more and more across the lid's skin, and less and less across the eye.
            on_skin = (place.imag - top + lashes + skin) / (skin + drop)
            on_eye = (top + opening - place.imag) / (opening - drop + 1e-3)
            origin = complex(x, y) - 1j * width * drop * min(on_skin, on_eye, 1.0)
            if min(on_skin, on_eye) > 0 and 0 <= origin.real < image.shape[1] - 1 and 0 <= origin.imag < len(image) - 1:
                column, row = int(origin.real), int(origin.imag)
                right, down = origin.real - column, origin.imag - row
                above = before[row, column] * (1 - right) + before[row, column + 1] * right
                below = before[row + 1, column] * (1 - right) + before[row + 1, column + 1] * right
                image[y, x] = above * (1 - down) + below * down + 0.5


def _close(image: Array, points: Array, lids: tuple[list[int], list[int]], share: float, look: Lid) -> None:
    """Close one eye of a face that is less than 90 degrees from upright, in place."""
    one, other = (as_complex(points[lid]).astype(complex) for lid in lids)
    left, right = (one[0], one[-1]) if one[0].real < one[-1].real else (one[-1], one[0])
    width = right - left
    if abs(width) < _NARROWEST:
        return
    one, other = (one - left) / width, (other - left) / width  # the imaginary part runs down
    is_upper = one.imag.sum() / len(one) < other.imag.sum() / len(other)
    upper, lower, moved = (one, other, lids[0]) if is_upper else (other, one, lids[1])
    lower = np.sort(lower)
    _draw_down(image, left, width, np.sort(upper), lower, float(share), look.lashes, look.skin)
    gaps = np.maximum(np.interp(upper.real, lower.real, lower.imag) - upper.imag, 0)
    points[moved] += share * gaps[:, None] * (-width.imag, width.real)


def blink(image: Array, points: Array, scheme: Scheme, share: float, look: Lid = _USUAL_LID) -> None:
    """Close both eyes by a share of their opening, in a grey picture and in its (L, 2) points, in place."""
    for lids in lids_of(scheme):
        _close(image, points, lids, share, look)


def random_blink(image: Array, points: Array, scheme: Scheme, rng: np.random.Generator) -> None:
    """Eyes that are half shut or more, and most often nearly shut."""
    share = min(rng.uniform(0.5, 1.2), rng.uniform(0.88, 1))
    blink(image, points, scheme, share, Lid(rng.uniform(-0.05, 0.08), rng.uniform(0.15, 0.35)))


def eye_opening(shapes: Array, scheme: Scheme) -> Array:
    """(N,) the wider-open eye's height over its width. NaN if the scheme has no lids."""
    ratios = [np.full(len(shapes), np.nan)]
    for lids in lids_of(scheme):
        one, other = (as_complex(shapes[:, lid[1:-1]]).mean(1) for lid in lids)
        width = as_complex(shapes[:, lids[0][-1]] - shapes[:, lids[0][0]])
        ratios.append(np.abs(one - other) / np.maximum(np.abs(width), 1e-6))
    return np.asarray(np.fmax.reduce(ratios))
