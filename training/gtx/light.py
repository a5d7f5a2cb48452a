"""What a camera does to a face: lighting, occlusion, blur and noise, on square grey cuts."""

import math
from collections.abc import Collection
from functools import cache

import cv2
import numpy as np

from landmarks.arrays import Array
from training.gtx.cameras import cast_shadows, compress, degrade, infrared
from training.gtx.settings import Gtx

_GRID = 24  # light varies slowly, so it is worked out on a coarse grid
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


@cache
def _noise_bank() -> Array:
    return np.random.default_rng(0).standard_normal(1 << 21, np.float32)


def _noise(size: int, rng: np.random.Generator) -> Array:
    start = rng.integers(len(_noise_bank()) - size * size)
    return _noise_bank()[start : start + size * size].reshape(size, size)


def _face_grid(size: int, centre: Array, face: float) -> tuple[Array, Array]:
    steps = (np.arange(_GRID, dtype=np.float32) + 0.5) * size / _GRID
    return (steps[None] - float(centre[0])) / face, (steps[:, None] - float(centre[1])) / face


def _side_light(x: Array, y: Array, rng: np.random.Generator) -> Array:
    angle, depth = rng.uniform(0, 2 * np.pi), rng.uniform(0, 0.95)
    along = x * float(np.cos(angle)) + y * float(np.sin(angle)) + rng.normal(0, 0.12)
    return 1 - depth * (0.5 + 0.5 * np.tanh(along * rng.uniform(1, 8)))


def _relight(image: Array, centre: Array, face: float, gtx: Gtx, rng: np.random.Generator) -> tuple[Array, bool]:
    """The picture as floats under another light, and whether the face is now dark."""
    size = len(image)
    curve = 255 * _LEVELS ** math.exp(rng.normal(0, 0.25))
    kind = rng.random() / gtx.strength
    brightness, veil = rng.uniform(0.6, 1.25), rng.uniform(-10, 25)
    if kind >= 0.42:  # even light
        return cv2.LUT(image, brightness * curve + veil), False
    lit = cv2.LUT(image, curve)
    x, y = _face_grid(size, centre, face)
    if kind < 0.16:  # low light
        gain, veil = _side_light(x, y, rng) ** rng.random() * math.exp(rng.uniform(-3, -1)), rng.uniform(-1, 5)
    elif kind < 0.28:  # back light: a dim head under glare, before a bright ground
        radius = np.hypot((x + rng.normal(0, 0.05)) / rng.uniform(0.6, 0.9), (y + 0.1) / rng.uniform(0.8, 1.1))
        ground = 0.5 + 0.5 * np.tanh((radius - 1) * rng.uniform(4, 10))
        gain = math.exp(rng.uniform(-2.8, -1.2)) + ground * rng.uniform(0.8, 3)
        glare = rng.uniform(0, 45) + np.minimum(radius, 1.2) ** 2 * rng.uniform(0, 60)
        return lit * cv2.resize(gain, (size, size)) + cv2.resize(glare, (size, size)), True
    else:
        gain = brightness * _side_light(x, y, rng)
    return lit * cv2.resize(gain, (size, size)) + veil, kind < 0.16


def _occlude(image: Array, centre: Array, face: float, rng: np.random.Generator) -> Array:
    """Cover part of the face with a flat patch, or with texture from elsewhere in the picture."""
    size = len(image)
    mask = np.zeros_like(image)
    where = centre + rng.uniform(-0.5, 0.5, 2) * face
    cv2.ellipse(mask, (where.tolist(), (rng.uniform(0.12, 0.65, 2) * face).tolist(), rng.uniform(0, 180)), 255, -1)
    if rng.random() < 0.3:
        cover = np.full_like(image, rng.integers(256))
    else:
        cover = np.roll(image.T, (size // 2, int(rng.integers(size))), (0, 1))
    return cv2.copyTo(cover, mask, image.copy())


def photograph(
    image: Array, centre: Array, face: float, gtx: Gtx, rng: np.random.Generator, effects: Collection[str] | None = None
) -> Array:
    """A square uint8 cut, as another camera might have seen it.

    `face` is the face's size in pixels. `effects` are from `Gtx.draw_effects`, and are drawn here if none are given.
    """
    effects = gtx.draw_effects(rng) if effects is None else effects
    if effects:  # darkness on top of them mostly leaves nothing to learn from
        gtx = gtx.milder
    if gtx.occlusion and rng.random() < 0.25 * gtx.strength:
        image = _occlude(image, centre, face, rng)
    if "shadows" in effects:
        image = cast_shadows(image, centre, face, rng)
    if "infrared" in effects:
        image = infrared(image, centre, face, rng)
    if gtx.blur and rng.random() < 0.2 * gtx.strength:
        across, down = rng.uniform(0.004, 0.018, 2) * face
        image = cv2.GaussianBlur(image, (0, 0), sigmaX=across, sigmaY=down)
    lit, dark = _relight(image, centre, face, gtx, rng) if gtx.light else (image.astype(np.float32), False)
    noisy = gtx.noise and (dark or rng.random() < 0.15)
    if noisy:
        grain = _noise(len(image), rng)
        if rng.random() < 0.5:
            grain = 2 * cv2.blur(grain, (2, 2))
        lit = cv2.scaleAdd(grain, rng.uniform(0.3, 2.2 if dark else 7), lit)
    image = cv2.convertScaleAbs(cv2.threshold(lit, 0, 0, cv2.THRESH_TOZERO)[1])
    if noisy and rng.random() < 0.4:
        image = compress(image, int(rng.integers(70, 96)))
    return degrade(image, face, rng) if "resolution" in effects else image
