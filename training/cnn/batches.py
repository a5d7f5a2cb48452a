"""The student network's training batches.

Augmenting a view costs as much as learning from it, so the views are made once, a little larger than a patch, and
each step cuts and flips some of them afresh.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from landmarks.arrays import Array
from training.cascade.patch import tone
from training.cascade.samples import in_workers
from training.cnn.settings import FACE_SHARE, PATCH, CnnSettings
from training.faces import Faces
from training.gtx.backgrounds import background
from training.gtx.light import photograph
from training.gtx.views import Source
from training.gtx.weights import face_weights
from training.progress import Progress
from training.threads import in_threads

_MARGIN = 3  # pixels on each side of a view, by which its cuts can shift
_SIDE = PATCH + 2 * _MARGIN
_FACE = FACE_SHARE * PATCH
_RUN = 64  # views that a worker makes at a time
_BOX_SPREADS = (0.01, 0.025, 0.06)  # in face sizes
_NO_FACE = 0.04  # of the views
_ASTRAY = 0.03  # of the views have a box or a roll that is far off, from which the confidence learns
_ASTRAY_WEIGHT = 0.1
_GUESSED_WEIGHT = 0.3  # of a point that was filled in, beside one that the label has


class Batch(NamedTuple):
    patches: Array  # (B, 1, PATCH, PATCH) uint8, toned
    points: Array  # (B, L, 2)
    weights: Array  # (B, L), 0 where there is no face
    hidden: Array  # (B, L) 1 where the label lacks the point
    sight_weights: Array  # (B, L) how far `hidden` can be believed


def _render_run(settings: CnnSettings, run: list[tuple[int, Source, Array, int]]) -> tuple[Array, ...]:
    """So many views of each numbered face: pictures, points, hidden points, weights, and the face's number."""
    sources = [source for _, source, _, _ in run]
    views = []
    for index, source, hidden, count in run:
        rng = np.random.default_rng([settings.seed, index])
        gtx = settings.gtx.for_label(hidden.sum())
        for kind in rng.random(count):
            if kind < _NO_FACE:
                image = photograph(background(sources, _SIDE, _FACE, rng), np.full(2, _SIDE / 2), _FACE, gtx, rng)
                views.append((image, np.zeros_like(source.points), hidden, 0.0, index))
                continue
            if kind < _NO_FACE + _ASTRAY:
                view = source.view(_SIDE, _FACE, replace(gtx, roll=rng.choice([20, 120])), rng, 0.25)
                weight = _ASTRAY_WEIGHT
            else:
                view = source.view(_SIDE, _FACE, gtx, rng, _BOX_SPREADS[rng.integers(3)] * gtx.boxes)
                weight = 1.0
            as_seen = hidden[source.scheme.mirror] if view.mirrored else hidden
            views.append((view.image, view.points, as_seen, weight, index))
    return tuple(map(np.array, zip(*views, strict=True)))


@dataclass
class Batches:
    images: Array  # (V, _SIDE, _SIDE) grey
    points: Array  # (V, L, 2) of the faces' scheme
    hidden: Array  # (V, L)
    weights: Array  # (V,)
    sight_weights: Array  # (V,)
    mirror: Array | None
    subset: list[int]  # the points that the student learns
    settings: CnnSettings

    @classmethod
    def render(
        cls, faces: Faces, hidden: Array, subset: list[int], settings: CnnSettings, progress: Progress
    ) -> "Batches":
        """`faces` have every point, and (N, L) `hidden` says which of those their labels lacked."""
        shares = np.cumsum(face_weights(faces, settings.gtx))
        counts = np.diff(np.rint(shares * settings.views), prepend=0).astype(int)
        used = np.flatnonzero(counts)
        runs = np.split(used, 1 + np.flatnonzero(np.diff(np.cumsum(counts[used]) // _RUN)))

        def cut(run: Array) -> list[tuple[int, Source, Array, int]]:
            return [(i, Source.cut(faces, i, 1.3 * _FACE), hidden[i], counts[i]) for i in run.tolist()]

        total = int(counts.sum())
        images = np.empty((total, _SIDE, _SIDE), np.uint8)
        points = np.empty((total, len(faces.scheme), 2), np.float32)
        lacking = np.empty((total, len(faces.scheme)), bool)
        weights = np.empty(total, np.float32)
        face = np.empty(total, int)
        done = 0
        for rendered in in_workers(partial(_render_run, settings), in_threads(cut, runs), total):
            own = slice(done, done + len(rendered[0]))
            images[own], points[own], lacking[own], weights[own], face[own] = rendered
            done = own.stop
            progress(done / total, "Augmenting faces")
        # A dataset that hides no point has guessed some, so it says little about which are in sight.
        hides = np.bincount(faces.datasets, hidden.any(1)) > 0
        sight_weights = weights * np.where(hides[faces.datasets[face]], 1, 0.1).astype(np.float32)
        mirror = faces.scheme.mirror if settings.gtx.mirror else None
        return cls(images, points, lacking, weights, sight_weights, mirror, subset, settings)

    def __call__(self, rng: np.random.Generator) -> Batch:
        count = self.settings.batch
        chosen = rng.integers(len(self.images), size=count)
        corners = rng.integers(2 * _MARGIN + 1, size=(count, 2))
        cuts = np.stack(
            [self.images[i, y : y + PATCH, x : x + PATCH] for i, (x, y) in zip(chosen, corners, strict=True)]
        )
        points = self.points[chosen] - corners[:, None].astype(np.float32)
        hidden = self.hidden[chosen]
        if self.mirror is not None:
            half = slice(count // 2)
            cuts[half] = cuts[half, :, ::-1]
            points[half] = points[half, self.mirror] * [-1, 1] + [PATCH - 1, 0]
            hidden[half] = hidden[half, self.mirror]
        patches = np.stack([tone(cut.ravel().astype(np.uint16) << 8, PATCH, True) for cut in cuts])
        lacking = hidden[:, self.subset].astype(np.float32)
        return Batch(
            patches.reshape(count, 1, PATCH, PATCH),
            points[:, self.subset],
            self.weights[chosen, None] * (1 - (1 - _GUESSED_WEIGHT) * lacking),
            lacking,
            self.sight_weights[chosen, None] * np.ones_like(lacking),
        )
