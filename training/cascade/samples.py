"""A student's training samples: augmented views of each face, and several boxes and initial shapes on each view."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import box_centre, box_sides, to_box_units
from training.cascade.patch import FACE_SHARE, tone
from training.cascade.settings import StudentSettings
from training.faces import Faces
from training.gtx.boxes import initial_state
from training.gtx.views import Source, face_weights
from training.progress import Progress
from training.student import flat
from training.threads import in_processes, in_slices, in_threads

_MAX_SAMPLES_PER_FACE = 400  # more views of the same few faces teach nothing
_MANY_VIEWS = 6000  # enough to pay for starting processes; two threads augment no faster than one
_RUN = 64  # views that a worker makes at a time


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

    @property
    def per_view(self) -> int:
        return len(self.shapes) // len(self.patches)


def _with_teacher_share(faces: Faces, settings: StudentSettings) -> StudentSettings:
    """The teacher's faces come on top, so that people's labels keep all their samples."""
    if not settings.gtx.teacher or faces.by_teacher.all():
        return settings
    more = 1 / (1 - min(face_weights(faces, settings.gtx)[faces.by_teacher].sum(), 0.5))
    return replace(settings, views=round(settings.views * more), samples=round(settings.samples * more))


def _render_run(settings: StudentSettings, run: list[tuple[int, Source, int]]) -> tuple[Array, ...]:
    """The patches, points, boxes and mirroring of so many views of each numbered face."""
    gtx, size, views = settings.gtx, settings.patch, []
    for index, source, count in run:
        rng = np.random.default_rng([settings.seed, index])
        for _ in range(count):
            view = source.view(size, FACE_SHARE * size, gtx, rng, 0.02 * gtx.boxes)
            patch = view.image.ravel()
            if settings.target == "native":
                patch = tone(patch.astype(np.uint16) << 8, size, gtx.normalise)
            views.append((patch, view.points, view.box, view.mirrored))
    return tuple(map(np.array, zip(*views, strict=True)))


def _render(faces: Faces, points: list[int], settings: StudentSettings, progress: Progress) -> tuple[Array, ...]:
    size, native = settings.patch, settings.target == "native"
    wanted = max(min(settings.views, len(faces) * _MAX_SAMPLES_PER_FACE // 4), len(faces))
    shares = np.cumsum(face_weights(faces, settings.gtx))
    counts = 1 + np.diff(np.rint(shares * (wanted - len(faces))), prepend=0).astype(int)
    total = int(counts.sum())
    patches, truth = np.empty((total, size * size), np.uint8), np.empty((total, len(points), 2), np.float32)
    boxes, face, mirrored = np.empty((total, 4), np.float32), np.empty(total, int), np.empty(total, bool)
    # Views are stored shuffled, so that any run of them is a fair sample.
    slots = np.random.default_rng(settings.seed).permutation(total)
    face[slots] = np.arange(len(faces)).repeat(counts)

    def cut(run: Array) -> list[tuple[int, Source, int]]:
        face_size = (1.4 if native else 2) * FACE_SHARE * size
        return [(index, Source.cut(faces, index, face_size, smooth=native), counts[index]) for index in run.tolist()]

    runs = np.split(np.arange(len(faces)), 1 + np.flatnonzero(np.diff(np.cumsum(counts) // _RUN)))
    spread, done = in_processes if total >= _MANY_VIEWS else in_threads, 0
    for rendered in spread(partial(_render_run, settings), in_threads(cut, runs)):
        own = slots[done : (done := done + len(rendered[0]))]
        patches[own], truth[own], boxes[own], mirrored[own] = rendered[0], rendered[1][:, points], *rendered[2:]
        progress(done / total, "Augmenting faces")
    return patches, truth, boxes, face, mirrored


def make_samples(faces: Faces, points: list[int], settings: StudentSettings, progress: Progress) -> Samples:
    """`points` are the indices, in the faces' scheme, of the points to learn."""
    settings = _with_teacher_share(faces, settings)
    patches, truth, boxes, face, mirrored = _render(faces, points, settings, progress)
    gtx, seen = settings.gtx, to_box_units(truth, boxes)
    mean = seen.mean(0)
    per_view = max(2, round(min(settings.samples, len(faces) * _MAX_SAMPLES_PER_FACE) / len(patches)))
    count = per_view * len(patches)
    frames, shapes = np.empty((count, 4), np.float32), np.empty((count, 2 * len(points)), np.float32)

    def begin(own: slice) -> None:
        rng = np.random.default_rng([settings.seed, own.start, 1])
        box, start = initial_state(boxes[np.arange(own.start, own.stop) // per_view], seen, mean, gtx, rng)
        centre, sides = box_centre(box), box_sides(box)
        if settings.target == "native":
            side = np.sqrt(sides.prod(1, keepdims=True))
            start, sides = 0.5 + (start - 0.5) * (sides / side)[:, None].astype(np.float32), side.repeat(2, 1)
        frames[own], shapes[own] = np.column_stack([centre - sides / 2 + 0.5, sides]), flat(start)

    in_slices(begin, count, 8192)
    # OpenCV truncates where the others round.
    return Samples(
        patches, flat(truth + (0 if settings.target == "opencv" else 0.5)), face, mirrored, frames, shapes, mean
    )
