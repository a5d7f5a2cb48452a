"""Things worn on the face and the head: coverings, eyewear, hats and hair, drawn over a square grey view."""

from dataclasses import dataclass

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import as_complex, box_centre, box_size
from landmarks.schemes import Scheme

_ANCHORS = ["left_eye_centre", "right_eye_centre", "nose_tip", "left_mouth_corner", "right_mouth_corner"]
# Where those lie in an upright box of size 1 about 0, for a scheme that lacks them.
_USUAL_ANCHORS = np.array([-0.22 - 0.28j, 0.22 - 0.28j, 0j, -0.17 + 0.2j, 0.17 + 0.2j])
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)
_SUBPIXEL_BITS = 3


@dataclass(frozen=True)
class Features:
    """Where a face's features lie in a view. Positions are complex numbers, in pixels."""

    eyes: Array  # (2,)
    nose: complex
    mouth: complex
    outline: Array  # (K,) points whose convex hull is the face
    down: complex  # from the brows to the chin, one face size long

    @classmethod
    def of(cls, points: Array, scheme: Scheme, box: Array) -> "Features":
        """A face's eyes, nose, mouth and outline as complex pixels, from its points (L, 2) or else its box."""
        size = float(box_size(box))
        centre = as_complex(box_centre(box))
        anchors = as_complex(scheme.locate(points, _ANCHORS))
        if not np.isfinite(anchors).all():
            anchors = centre + size * _USUAL_ANCHORS
        mouth = (anchors[3] + anchors[4]) / 2
        down = mouth - (anchors[0] + anchors[1]) / 2
        down *= size / max(abs(down), 1e-3)
        has_jaw = "jaw" in scheme.parts
        outline = as_complex(points) if has_jaw else centre + 0.5 * size * _CIRCLE
        return cls(anchors[:2], anchors[2], mouth, outline, down)

    @property
    def across(self) -> complex:
        """To the right of the upright face, one face size long."""
        return -1j * self.down


def _vertices(places: Array) -> Array:
    """Complex places as OpenCV's fixed-point polygon."""
    return np.asarray(places * 2**_SUBPIXEL_BITS, np.complex128).view(np.float64).reshape(-1, 2).astype(np.int32)


def _fill(canvas: Array, places: Array, level: float) -> None:
    cv2.fillPoly(canvas, [_vertices(places)], level, cv2.LINE_AA, _SUBPIXEL_BITS)


def _stroke(canvas: Array, places: Array, level: float, width: float) -> None:
    cv2.polylines(canvas, [_vertices(places)], False, level, max(1, round(width)), cv2.LINE_AA, _SUBPIXEL_BITS)


def _fabric(size: int, rng: np.random.Generator) -> Array:
    """A square of some material: one tone with soft shading, and often a grain, creases or a print."""
    tone = rng.uniform(5, 250)
    shading = tone * (1 + rng.uniform(0.02, 0.2) * rng.standard_normal((4, 4), np.float32))
    fabric = cv2.resize(shading, (size, size), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.65:
        cells = np.exp(rng.uniform(0.7, 3.9, 2)).astype(int)  # unequal counts give streaks
        pattern = rng.standard_normal(tuple(cells), np.float32)
        if rng.random() < 0.2:
            pattern = 2 * np.sign(pattern)
        fabric = cv2.scaleAdd(cv2.resize(pattern, (size, size)), rng.uniform(3, 24), fabric)
    return cv2.convertScaleAbs(fabric)


def _blend(image: Array, cover: Array, mask: Array, opacity: float = 1) -> Array:
    share = mask * np.float32(opacity / 255)
    return cv2.blendLinear(cover, image, share, 1 - share)


def cover_mouth(image: Array, face: Features, rng: np.random.Generator) -> Array:
    """A mask, a respirator, a scarf or a beard: cloth from somewhere on the nose or below it, downwards."""
    mask = np.zeros_like(image)
    eyes = face.eyes.mean()
    top = face.nose + rng.uniform(-0.9, 0.7) * (face.nose - eyes) * (1 if rng.random() < 0.3 else 0.5)
    top -= rng.uniform(0, 0.08) * face.down
    if rng.random() < 0.65:  # it hugs the face
        grown = face.mouth + rng.uniform(0.85, 1.15) * (face.outline - face.mouth)
        hull = cv2.convexHull(_vertices(np.append(grown, face.nose + rng.uniform(0, 0.5) * (face.nose - eyes))))
        cv2.fillConvexPoly(mask, hull, 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        width, height = rng.uniform(0.35, 0.9), rng.uniform(0.35, 0.9)
        _fill(mask, top + face.down * (0.6 * height + height * _CIRCLE.imag) + face.across * width * _CIRCLE.real, 255)
    along = np.linspace(-1.5, 1.5, 25)
    droop = rng.uniform(-0.1, 0.25) * np.tanh(np.abs(along) * rng.uniform(1, 5)) + rng.normal(0, 0.05) * along
    edge = top + along * face.across + droop * face.down
    _fill(mask, np.append(edge, edge[[-1, 0]] - 3 * face.down), 0)
    if rng.random() < 0.4:  # straps
        for side in (8, 16):
            _stroke(
                mask,
                edge[side] + np.array([0, 0.4 * along[side] * face.across - rng.uniform(0, 0.15) * face.down]),
                255,
                1,
            )
    return _blend(image, _fabric(len(image), rng), mask)


def cover_eyes(image: Array, face: Features, rng: np.random.Generator) -> Array:
    """Glasses, sunglasses or goggles, clear to opaque, with a frame and often with reflections."""
    size = abs(face.down)
    between = face.eyes[1] - face.eyes[0]
    squareness = rng.uniform(0.45, 1)
    rim = np.sign(_CIRCLE.real) * np.abs(_CIRCLE.real) ** squareness * between * rng.uniform(0.36, 0.58)
    rim += np.sign(_CIRCLE.imag) * np.abs(_CIRCLE.imag) ** squareness * face.down * rng.uniform(0.08, 0.19)
    centres = face.eyes + rng.uniform(0, 0.05) * face.down + 0.1 * (face.nose - face.eyes.mean())
    mask = np.zeros_like(image)
    for centre in centres:
        _fill(mask, centre + rim, 255)
    if rng.random() < 0.5:
        lenses = cv2.convertScaleAbs(_fabric(len(image), rng), alpha=rng.uniform(0.05, 0.5))
        image = _blend(image, lenses, mask, min(1, rng.uniform(0.45, 1.25)))
    else:
        image = _blend(image, _fabric(len(image), rng), mask, rng.uniform(0, 0.35))
    tone = 255 * rng.random() ** 2.5
    width = rng.uniform(0.006, 0.035) * size
    for centre, outwards in zip(centres, (-1, 1), strict=True):
        _stroke(image, centre + np.append(rim, rim[0]), tone, width)
        hinge = centre + outwards * rim[0] - 0.03 * face.down
        _stroke(image, np.array([hinge, hinge + outwards * 0.15 * face.across]), tone, width)
        if rng.random() < 0.3:
            spot = centre + rng.choice(rim) * rng.random()
            _fill(image, spot + rng.uniform(0.01, 0.05) * size * _CIRCLE, rng.uniform(170, 255))
    _stroke(image, np.array([centres[0] + rim[0], centres[1] - rim[0]]) - 0.03 * face.down, tone, width)
    return image


def cover_head(image: Array, face: Features, rng: np.random.Generator) -> Array:
    """A cap, a helmet or a fringe down to the brows, or a hood or a headscarf all round the face."""
    mask = np.zeros_like(image)
    eyes = face.eyes.mean()
    brim = eyes - rng.uniform(0.03, 0.25) * face.down
    if rng.random() < 0.35:
        _fill(mask, eyes + rng.uniform(0.75, 1.3) * face.down * _CIRCLE, 255)
        middle = face.outline.mean()
        opening = middle + rng.uniform(0.85, 1.08) * (np.append(face.outline, brim) - middle)
        cv2.fillConvexPoly(mask, cv2.convexHull(_vertices(opening)), 0, cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        along = np.linspace(-1, 1, 13)
        sag = rng.uniform(-0.1, 0.3) * along**2 + rng.normal(0, 0.08) * along
        sag += rng.choice([0, 0.03]) * rng.standard_normal(len(along))
        edge = brim + rng.uniform(0.55, 0.9) * along * face.across + sag * face.down
        _fill(mask, np.append(edge, brim + 0.4 * np.array([1, -1]) * face.across - 0.8 * face.down), 255)
        if rng.random() < 0.5:  # the brim's shadow
            shadow = np.zeros_like(image)
            _fill(shadow, np.append(edge, edge[::-1] + rng.uniform(0.05, 0.35) * face.down), 255)
            image = _blend(image, np.zeros_like(image), cv2.blur(shadow, (3, 3)), rng.uniform(0.3, 0.75))
    return _blend(image, _fabric(len(image), rng), mask)


def hold_object(image: Array, face: Features, rng: np.random.Generator) -> Array:
    """Fingers, a microphone, a cable or a steering wheel's rim: a few bars across the face."""
    size = abs(face.down)
    mask = np.zeros_like(image)
    direction = np.exp(1j * rng.uniform(0, 2 * np.pi))
    tip = face.mouth + size * complex(*rng.normal(0, 0.25, 2))
    width = rng.uniform(0.02, 0.16)
    steps = np.linspace(0, 1.5, 6)
    bend = rng.normal(0, 0.25)
    for bar in range(rng.integers(1, 5)):
        start = tip + size * direction * (1j * bar * width * rng.uniform(1.05, 1.5) + rng.normal(0, 0.05))
        _stroke(mask, start + size * direction * (steps + 1j * bend * steps**2), 255, width * size)
    return _blend(image, _fabric(len(image), rng), mask)


def infrared_eyes(image: Array, face: Features, rng: np.random.Generator) -> None:
    """Bright pupils or glints, as a lamp beside the lens makes them, in place."""
    radius = rng.uniform(0.006, 0.02) * abs(face.down)
    gaze = complex(*rng.normal(0, 0.008, 2)) * face.down
    level = rng.uniform(150, 255)
    for eye in face.eyes:
        _fill(image, eye + gaze + radius * _CIRCLE, level)
