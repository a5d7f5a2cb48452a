"""Cameras unlike those of photo datasets: hard shadows, infrared, and low resolution, on square grey views."""

import cv2
import numpy as np

from landmarks.arrays import Array

_LEVELS = np.linspace(0, 1, 256)
_KNOTS = np.linspace(0, 1, 6)


def _coordinates(size: int, centre: Array, face: float) -> tuple[Array, Array]:
    """A row of x and a column of y, in face sizes from the centre."""
    steps = np.arange(size, dtype=np.float32)
    return (steps[None] - float(centre[0])) / float(face), (steps[:, None] - float(centre[1])) / float(face)


def _smooth_noise(size: int, cells: int, rng: np.random.Generator) -> Array:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)


def cast_shadows(image: Array, centre: Array, face: float, rng: np.random.Generator) -> Array:
    """Hard-edged shadows: of one edge, of slats or bars, or of leaves."""
    size = len(image)
    x, y = _coordinates(size, centre, face)
    angle = rng.uniform(0, 2 * np.pi)
    along = x * float(np.cos(angle)) + y * float(np.sin(angle)) + rng.uniform(0, 0.04) * _smooth_noise(size, 5, rng)
    kind = rng.random()
    if kind < 0.25:
        depth = along + rng.normal(0, 0.2)
    elif kind < 0.75:
        period = float(np.exp(rng.uniform(np.log(0.1), np.log(0.9))))
        depth = (np.sin(along * (2 * np.pi / period) + rng.uniform(0, 7)) + rng.uniform(-0.5, 0.5)) * (period / 6)
    else:
        cells = int(rng.integers(4, 18))
        depth = (_smooth_noise(size, cells, rng) + rng.normal(0, 0.3)) / cells
    lit = (0.5 + depth / rng.uniform(0.01, 0.06)).clip(0, 1)
    shade = rng.uniform(0.12, 0.65)
    sun = rng.uniform(0.95, 1.6)
    return np.asarray(cv2.convertScaleAbs(image * (shade + (sun - shade) * lit)))


def infrared(image: Array, centre: Array, face: float, rng: np.random.Generator) -> Array:
    """Pale, smooth skin with little contrast, under a lamp whose light falls off quickly."""
    smooth = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.008, 0.035) * face)
    softness = rng.uniform(0.1, 0.7)
    image = cv2.addWeighted(image, 1 - softness, smooth, softness, 0)
    knots = np.cumsum(rng.uniform(0.3, 1.3, 5))
    levels = _LEVELS ** rng.uniform(0.35, 0.95)
    curve = 255 * np.interp(levels, _KNOTS, np.append(0, knots / knots[-1]))
    x, y = _coordinates(len(image), centre + rng.normal(0, 0.25, 2) * face, face * rng.uniform(0.5, 1.5))
    lamp = rng.uniform(0.8, 1.6) / (1 + x * x + y * y) ** 2
    return np.asarray(cv2.convertScaleAbs(cv2.LUT(image, curve.astype(np.float32)) * lamp))


def _streak(length: float, rng: np.random.Generator) -> Array:
    """The kernel of a straight movement of so many pixels, centred so that it shifts nothing."""
    reach = int(length / 2) + 1
    steps = np.arange(-reach, reach + 1)
    offsets = (steps + 1j * steps[:, None]) * np.exp(1j * rng.uniform(0, np.pi))
    kernel = (1 - np.abs(offsets.imag)).clip(0) * (length / 2 + 0.5 - np.abs(offsets.real)).clip(0, 1)
    return np.asarray(kernel / kernel.sum(), np.float32)


def compress(image: Array, quality: int) -> Array:
    """A grey picture (H, W) after JPEG compression at this quality, from 0 to 100."""
    packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))


def degrade(image: Array, face: float, rng: np.random.Generator) -> Array:
    """A small or moving face in compressed video, enlarged again."""
    size = len(image)
    if rng.random() < 0.45:
        image = cv2.filter2D(image, -1, _streak(rng.uniform(0.03, 0.14) * face, rng))
    side = round(size * min(1, np.exp(rng.uniform(np.log(18), np.log(70))) / face))
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA if rng.random() < 0.7 else cv2.INTER_LINEAR)
    if rng.random() < 0.25:  # cheap cameras sharpen
        small = cv2.addWeighted(small, 2, cv2.blur(small, (3, 3)), -1, 0)
    if rng.random() < 0.75:
        small = compress(small, int(rng.integers(15, 75)))
    return cv2.resize(small, (size, size), interpolation=cv2.INTER_LINEAR if rng.random() < 0.6 else cv2.INTER_CUBIC)
