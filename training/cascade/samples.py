"""A student's training samples: augmented views of each face, and several boxes and initial shapes on each view."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import box_centre, box_sides, to_box_units
from landmarks.schemes import Scheme
from training.cascade.patch import FACE_SHARE, tone
from training.cascade.routes import flat, mirror_shapes
from training.cascade.settings import MOST_SAMPLES_A_FACE, MOST_VIEWS_A_FACE, StudentSettings
from training.faces import Faces
from training.gtx.boxes import initial_state
from training.gtx.views import Source
from training.gtx.weights import face_weights
from training.progress import Progress
from training.threads import in_processes, in_slices, in_threads

T = TypeVar("T")
R = TypeVar("R")
_SIDE_BRANCH_SHARE = 0.4  # of the frontal branch's views; it sees all its heads from one side, so it needs fewer
_MANY_VIEWS = 6000  # enough to pay for starting processes; two threads augment no faster than one
_RUN = 64  # views that a worker makes at a time
_BOX_SPREAD = 0.02  # in face sizes; the rest of a box's variation is made on each view, by `initial_state`


@dataclass
class Samples:
    """Sample i lies on view i // per_view."""

    patches: Array  # (V, size * size) uint8
    truth: Array  # (V, 2L), in the view's pixels
    face: Array  # (V,)
    mirrored: Array  # (V,)
    frames: Array  # (N, 4)
    shapes: Array  # (N, 2L), where the cascade has got to
    mean: Array  # (L, 2), in box units
    scheme: Scheme

    @property
    def per_view(self) -> int:
        return len(self.shapes) // len(self.patches)

    def of_views(self, views: Array) -> "Samples":
        """A copy of the views that are True, with their samples."""
        own = views.repeat(self.per_view)
        per_view = (self.patches[views], self.truth[views], self.face[views], self.mirrored[views])
        return Samples(*per_view, self.frames[own], self.shapes[own], self.mean, self.scheme)

    def flip(self, views: Array, mirror: Array, size: int) -> None:
        """Put the views that are True in the mirror, as a mirrored route sees them."""
        own = views.repeat(self.per_view)
        pictures = self.patches.reshape(-1, size, size)
        pictures[views] = pictures[views, :, ::-1]
        self.truth[views] = mirror_shapes(self.truth[views], mirror, size)
        self.shapes[own] = mirror_shapes(self.shapes[own], mirror, 1)
        self.frames[own, 0] = size - self.frames[own, 0] - self.frames[own, 2]
        self.mirrored ^= views


def _view_counts(faces: Faces, branches: Array, settings: StudentSettings) -> tuple[Array, float]:
    """How many views each face gets, and how many times the settings' views and samples are wanted in all.

    Each branch has views of its own, which its faces share by their weights.
    """
    weights = face_weights(faces, settings.gtx)
    counts = np.ones(len(faces), int)
    total = 0.0
    for branch in np.unique(branches):
        own = np.flatnonzero(branches == branch)
        shares = weights[own] / weights[own].sum()
        times = _SIDE_BRANCH_SHARE if branch else 1.0
        if settings.gtx.teacher and not faces.by_teacher[own].all():
            # The teacher's faces come on top, so that people's labels keep all their samples.
            times /= 1 - min(shares[faces.by_teacher[own]].sum(), 0.5)
        more = np.maximum(shares * min(times * settings.views, MOST_VIEWS_A_FACE * len(own)) - 1, 0)
        counts[own] += np.diff(np.rint(np.cumsum(more)), prepend=0).astype(int)
        total += times
    return counts, total


def cut_source(faces: Faces, index: int, settings: StudentSettings) -> Source:
    """dlib and OpenCV read single raw pixels, so their sources are larger and keep their grain."""
    native = settings.target == "native"
    return Source.cut(faces, index, (1.4 if native else 2) * FACE_SHARE * settings.patch, smooth=native)


def as_patch(image: Array, settings: StudentSettings) -> Array:
    """A square grey view, flat, as the student sees it."""
    if settings.target != "native":
        return image.ravel()
    return tone(image.ravel().astype(np.uint16) << 8, settings.patch, settings.gtx.normalise)


def in_workers(render: Callable[[T], R], runs: Iterable[T], views: float) -> Iterator[R]:
    """Like `map`, for augmenting so many views."""
    return in_processes(render, runs) if views >= _MANY_VIEWS else in_threads(render, runs)


def _render_run(settings: StudentSettings, run: list[tuple[int, Source, int]]) -> tuple[Array, ...]:
    """The patches, points, boxes and mirroring of so many views of each numbered face."""
    spread = _BOX_SPREAD if settings.gtx.boxes else 0
    views = []
    for index, source, count in run:
        rng = np.random.default_rng([settings.seed, index])
        for _ in range(count):
            view = source.view(settings.patch, FACE_SHARE * settings.patch, settings.gtx, rng, spread)
            views.append((as_patch(view.image, settings), view.points, view.box, view.mirrored))
    return tuple(map(np.array, zip(*views, strict=True)))


def _render(
    faces: Faces, counts: Array, points: list[int], settings: StudentSettings, progress: Progress
) -> tuple[Array, ...]:
    total = int(counts.sum())
    patches = np.empty((total, settings.patch**2), np.uint8)
    truth = np.empty((total, len(points), 2), np.float32)
    boxes = np.empty((total, 4), np.float32)
    mirrored = np.empty(total, bool)
    # Views are stored shuffled, so that any run of them is a fair sample.
    slots = np.random.default_rng(settings.seed).permutation(total)
    face = np.empty(total, int)
    face[slots] = np.arange(len(faces)).repeat(counts)

    def cut(run: Array) -> list[tuple[int, Source, int]]:
        return [(index, cut_source(faces, index, settings), counts[index]) for index in run.tolist()]

    runs = np.split(np.arange(len(faces)), 1 + np.flatnonzero(np.diff(np.cumsum(counts) // _RUN)))
    rendered = in_workers(partial(_render_run, settings), in_threads(cut, runs), total)
    done = 0
    for new_patches, new_truth, new_boxes, new_mirrored in rendered:
        own = slots[done : done + len(new_patches)]
        patches[own] = new_patches
        truth[own] = new_truth[:, points]
        boxes[own] = new_boxes
        mirrored[own] = new_mirrored
        done += len(own)
        progress(done / total, "Augmenting faces")
    return patches, truth, boxes, face, mirrored


def make_samples(
    faces: Faces,
    branches: Array,
    points: list[int],
    settings: StudentSettings,
    progress: Progress,
    mean: Array | None = None,
) -> Samples:
    """`branches` is each face's branch, and `points` the indices, in the faces' scheme, of the points to learn.

    The initial shapes vary about `mean`, which is by default the views' own.
    """
    counts, times = _view_counts(faces, branches, settings)
    patches, truth, boxes, face, mirrored = _render(faces, counts, points, settings, progress)
    seen = to_box_units(truth, boxes)
    mean = seen.mean(0) if mean is None else mean
    per_view = max(2, round(min(times * settings.samples, len(faces) * MOST_SAMPLES_A_FACE) / len(patches)))
    count = per_view * len(patches)
    frames = np.empty((count, 4), np.float32)
    shapes = np.empty((count, 2 * len(points)), np.float32)

    def begin(own: slice) -> None:
        rng = np.random.default_rng([settings.seed, own.start, 1])
        box, start = initial_state(boxes[np.arange(own.start, own.stop) // per_view], seen, mean, settings.gtx, rng)
        sides = box_sides(box)
        if settings.target == "native":
            side = np.sqrt(sides.prod(1, keepdims=True))
            start = 0.5 + (start - 0.5) * (sides / side)[:, None].astype(np.float32)
            sides = side.repeat(2, 1)
        frames[own] = np.column_stack([box_centre(box) - sides / 2 + 0.5, sides])
        shapes[own] = flat(start)

    in_slices(begin, count, 8192)
    rounding = 0 if settings.target == "opencv" else 0.5  # OpenCV truncates where the others round
    scheme = faces.scheme if len(points) == len(faces.scheme) else faces.scheme.subset(points)
    return Samples(patches, flat(truth + rounding), face, mirrored, frames, shapes, mean, scheme)
