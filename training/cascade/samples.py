"""A student's training samples: augmented views of each face, and several boxes and initial shapes on each view."""

from dataclasses import dataclass, replace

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
from training.threads import in_slices, in_threads

_MAX_SAMPLES_PER_FACE = 400  # more views of the same few faces teach nothing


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


def _render(faces: Faces, points: list[int], settings: StudentSettings, progress: Progress) -> tuple[Array, ...]:
    gtx, size, native = settings.gtx, settings.patch, settings.target == "native"
    wanted = max(min(settings.views, len(faces) * _MAX_SAMPLES_PER_FACE // 4), len(faces))
    counts = 1 + np.diff(np.rint(np.cumsum(face_weights(faces, gtx)) * (wanted - len(faces))), prepend=0).astype(int)
    # Views are stored shuffled, so that any run of them is a fair sample.
    slots = np.split(np.random.default_rng(settings.seed).permutation(counts.sum()), np.cumsum(counts)[:-1])
    patches, truth = (
        np.empty((counts.sum(), size * size), np.uint8),
        np.empty((counts.sum(), len(points), 2), np.float32),
    )
    boxes, face = np.empty((counts.sum(), 4), np.float32), np.empty(counts.sum(), int)

    mirrored = np.empty(counts.sum(), bool)

    def render(index: int) -> None:
        rng = np.random.default_rng([settings.seed, index])
        source = Source.cut(faces, index, (1.4 if native else 2) * FACE_SHARE * size, smooth=native)
        for slot in slots[index]:
            view = source.view(size, FACE_SHARE * size, gtx, rng, 0.02 * gtx.boxes)
            grey = view.image.ravel()
            patches[slot] = tone(grey.astype(np.uint16) << 8, size, gtx.normalise) if native else grey
            truth[slot], boxes[slot], face[slot] = view.points[points], view.box, index
            mirrored[slot] = view.mirrored

    for done, _ in enumerate(in_threads(render, range(len(faces)))):
        progress(done / len(faces), "Augmenting faces")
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
