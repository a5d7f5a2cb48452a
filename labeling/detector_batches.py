"""The detector's training batches: made-up scenes from labelled faces, and cuts of real scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import cv2
import numpy as np

from labeling.networks.finder import local_contrast
from labeling.scenes import Scene
from landmarks.arrays import Array
from landmarks.detector_boxes import LARGEST, SMALLEST, STRIDE, TYPICAL
from landmarks.geometry import as_complex, bounding_box, box_centre, box_size, fit_similarity, similarity, transform
from training.gtx.backgrounds import background
from training.gtx.light import photograph
from training.gtx.settings import Gtx
from training.gtx.views import Source

GTX = Gtx(roll=24, strength=1.25)
_UNLIT = GTX.without(["light", "noise", "blur", "shadows", "infrared", "resolution"])  # the whole scene gets those
_MADE_UP_SIDE = 80
_REAL_SIDE = 128  # a real face needs its surroundings
_REAL_SHARE = 4 / 7  # of a batch; the made-up scenes alone teach the roll
_ON_A_FACE = 0.75  # of the real cuts
_ON_A_FALSE_FIND = 0.12
_SMALLEST_REAL_FACE = 17  # pixels; below that, nobody can say whether it should be found
_MOST_ENLARGED = 1.35
_CENTRE = 0.6  # the squared distance in cells within which a cell is a face's centre


class Target(IntEnum):
    """The channels of a target. Those from `ACROSS` on are the network's own, after its logit."""

    IS_CENTRE = 0
    BACKGROUND_WEIGHT = 1
    BOX_WEIGHT = 2
    ROLL_WEIGHT = 3
    ACROSS = 4
    DOWN = 5
    LOG_SIZE = 6
    COSINE = 7
    SINE = 8


def _no_faces(side: int) -> Array:
    target = np.zeros((len(Target), side // STRIDE, side // STRIDE), np.float32)
    target[Target.BACKGROUND_WEIGHT] = 1
    return target


def _from_cells(target: Array, centre: Array) -> tuple[Array, Array]:
    """How far a place lies across and down from each cell, in cells."""
    down, across = centre[::-1, None, None] / STRIDE - np.indices(target.shape[1:])
    return across, down


def _mark(target: Array, centre: Array, size: float, roll: float | None = None) -> None:
    across, down = _from_cells(target, centre)
    distance = across**2 + down**2
    near = np.exp(-distance / 2)
    target[Target.IS_CENTRE, distance < _CENTRE] = 1
    target[Target.BACKGROUND_WEIGHT] *= (1 - near) ** 3
    angle = roll or 0
    roll_weight = 0 if roll is None else near**2
    wanted = np.broadcast_arrays(
        near**2, roll_weight, across, down, np.log(size / TYPICAL), np.cos(angle), np.sin(angle)
    )
    np.copyto(target[Target.BOX_WEIGHT :], wanted, where=near**2 > target[Target.BOX_WEIGHT])


def _ignore(target: Array, centre: Array, size: float) -> None:
    target[Target.BACKGROUND_WEIGHT, np.hypot(*_from_cells(target, centre)) < size / (2 * STRIDE) + 0.5] = 0


def _face_size(rng: np.random.Generator) -> float:
    return float(SMALLEST * (LARGEST / SMALLEST) ** rng.random())


def real_cut(scene: Scene, place: Array, scale: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The network's input and target, around a place in a scene."""
    shape = np.array(scene.image.shape[::-1])
    sides = np.maximum(np.rint(shape * scale), 1).astype(int)
    level = cv2.resize(scene.image, sides.tolist(), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)

    def on_level(points: Array) -> Array:
        return np.asarray((points + 0.5) * sides / shape - 0.5)

    roll = rng.normal(0, 0.15 if rng.random() < 0.85 else 0.75)
    spot = complex(*rng.uniform(0.2, 0.8, 2) * _REAL_SIDE)
    matrix = similarity(np.exp(1j * roll), as_complex(on_level(place)), spot)
    if rng.random() < 0.5:
        matrix = matrix * [[-1], [1]] + [[0, 0, _REAL_SIDE - 1], [0, 0, 0]]
    cut = cv2.warpAffine(level, matrix, (_REAL_SIDE,) * 2, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones_like(level), matrix, (_REAL_SIDE,) * 2, flags=cv2.INTER_NEAREST)
    if rng.random() < 0.4:
        cut = photograph(cut, transform(matrix, on_level(place)[None])[0], TYPICAL, GTX.without(["occlusion"]), rng)

    target = _no_faces(_REAL_SIDE)
    centres = transform(matrix, on_level(box_centre(scene.boxes)))
    sizes = scale * box_size(scene.boxes)
    # A face that is too small or too large for this level, or at the cut's edge, counts neither way.
    wanted = scene.valid & (sizes >= max(0.85 * SMALLEST, scale * _SMALLEST_REAL_FACE)) & (sizes <= 1.15 * LARGEST)
    wanted &= ((centres > STRIDE / 2) & (centres < _REAL_SIDE - STRIDE)).all(1)
    nearby = (np.abs(centres - _REAL_SIDE / 2) < _REAL_SIDE).all(1) & (sizes < 2.2 * LARGEST)
    for index in np.flatnonzero(nearby):
        (_mark if wanted[index] else _ignore)(target, centres[index], sizes[index])
    return local_contrast(cut) * inside, target


@dataclass
class DetectorBatches:
    sources: list[Source]
    shares: Array  # (N,) of the made-up faces
    mean: Array  # the upright shape
    scenes: Sequence[Scene]
    size: int

    def __post_init__(self) -> None:
        self._side = _REAL_SIDE if self.scenes else _MADE_UP_SIDE
        self._false_finds = [(scene, find.box) for scene in self.scenes for find in scene.false_finds]
        boxes = [scene.boxes[scene.valid & (box_size(scene.boxes) >= _SMALLEST_REAL_FACE)] for scene in self.scenes]
        self._faces = [(scene, box) for scene, own in zip(self.scenes, boxes, strict=True) for box in own]
        weights = np.array([len(own) ** -0.5 for own in boxes for _ in own])  # so that crowds do not drown the rest
        self._face_shares = weights / max(weights.sum(), 1e-9)

    def _real(self, rng: np.random.Generator) -> tuple[Array, Array]:
        kind = rng.random()
        if self._faces and kind < _ON_A_FACE:
            scene, box = self._faces[rng.choice(len(self._faces), p=self._face_shares)]
        elif self._false_finds and kind < _ON_A_FACE + _ON_A_FALSE_FIND:
            scene, box = self._false_finds[rng.integers(len(self._false_finds))]
        else:
            scene = self.scenes[int(rng.integers(len(self.scenes)))]
            return real_cut(scene, rng.uniform(0, scene.image.shape[::-1]), np.exp(rng.uniform(-2, 0.3)), rng)
        return real_cut(scene, box_centre(box), min(_face_size(rng) / box_size(box), _MOST_ENLARGED), rng)

    def _made_up(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Drawn at twice the size and shrunk, as a pyramid shrinks a photo and its noise."""
        drawn = 2 * self._side
        size = 2 * _face_size(rng)
        centre = rng.uniform(0.3, 0.7, 2) * drawn
        scene = background(self.sources, drawn, 2 * LARGEST, rng)
        target = _no_faces(self._side)
        has_face = rng.random() < 0.7
        if has_face:
            unlit = replace(_UNLIT, roll=GTX.roll * (2.5 if rng.random() < 0.1 else 1))
            view = self.sources[rng.choice(len(self.sources), p=self.shares)].view(drawn, size, unlit, rng, 8 / size)
            centre = box_centre(bounding_box(view.points))
            size = float(box_size(bounding_box(view.points)))
            # Other people stand in the photos unlabelled, so only the head is carried over.
            head = np.zeros((drawn, drawn), np.uint8)
            cv2.ellipse(head, (centre.tolist(), (size * rng.uniform([1.25, 1.6], [2, 3])).tolist(), 0), 1, -1)
            scene = np.where(head, view.image, np.uint8(rng.integers(256)) if rng.random() < 0.3 else scene)
            roll = float(np.angle(as_complex(fit_similarity(self.mean, view.points)[:, 0])))
            _mark(target, (centre + 0.5) / 2 - 0.5, size / 2, roll)
        scene = photograph(scene, centre, size, GTX.without(["occlusion"]) if has_face else GTX, rng)
        scene = cv2.resize(scene, (self._side, self._side), interpolation=cv2.INTER_AREA)

        # A photo may end anywhere; beyond its edge the detector sees zeros.
        reach = rng.uniform(0.33, 0.5 if rng.random() < 0.4 else 1.5, 4) * size / 2
        edges = (np.tile(centre / 2, 2) + reach * [-1, -1, 1, 1]).clip(0).astype(int)
        x0, y0, x1, y1 = edges if rng.random() < 0.3 else (0, 0, self._side, self._side)
        seen = np.zeros(scene.shape, np.float32)
        seen[y0:y1, x0:x1] = local_contrast(scene[y0:y1, x0:x1])
        return seen, target

    def __call__(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """(B, 1, side, side) inputs and their (B, 9, side / 8, side / 8) targets."""
        real = round(_REAL_SHARE * self.size) if self.scenes else 0
        pairs = [self._real(rng) if index < real else self._made_up(rng) for index in range(self.size)]
        return np.stack([image for image, _ in pairs])[:, None], np.stack([target for _, target in pairs])
