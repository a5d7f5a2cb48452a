"""Learning when a student is lost: a logistic regression on the leaves that its last stage reaches.

Those leaves describe the picture around the final points, and prediction has found them already, so the confidence
costs one more sum. It learns from good boxes, bad boxes and pictures of no face, all made from the training photos.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import box_sides
from training.cascade.model import CascadeStudent
from training.cascade.native import run_stages
from training.cascade.patch import FACE_SHARE
from training.cascade.routes import branch_of, unflat
from training.cascade.samples import as_patch, cut_source, in_workers
from training.cascade.settings import MOST_VIEWS_A_FACE, StudentSettings
from training.faces import Faces
from training.gtx.backgrounds import background
from training.gtx.light import photograph
from training.gtx.views import Source
from training.gtx.weights import face_weights
from training.kernels import kernel
from training.progress import Progress
from training.threads import in_threads

LOST = 0.1  # the mean error, in face sizes, beyond which a face is lost
_VIEWS_SHARE = 0.25  # of the student's own views, for each branch
_MOST_VIEWS = 36_000  # of those that count
_STARTS = 3  # on each view; each ends at other leaves
_SOURCES_A_RUN = 8
# The views of each source: its box's spread in face sizes and its roll's in degrees, or None for no face at all.
_TRIALS = [(0.04, 14), (0.04, 14), (0.1, 14), (0.3, 30), (0.06, 150), None, None]
_EMPTY = 0.1  # of the pictures of no face: a covered lens, a wall, a dark room
_EPOCHS = 4
_RATE = 1.5


def _no_face(sources: list[Source], settings: StudentSettings, rng: np.random.Generator) -> Array:
    size = settings.patch
    if rng.random() < _EMPTY:
        image = np.full((size, size), rng.integers(256), np.uint8)
    else:
        image = background(sources, size, FACE_SHARE * size, rng)
    # Faces and others go through the same camera, or darkness would pass for a face.
    return photograph(image, np.full(2, size / 2), FACE_SHARE * size, settings.gtx, rng)


def _render_run(settings: StudentSettings, run: tuple[int, list[Source]]) -> tuple[Array, ...]:
    """Patches, with the points and the box of the face in each: NaN where there is none."""
    number, sources = run
    rng = np.random.default_rng([settings.seed, number, 9])
    views = []
    for source in sources:
        for trial in _TRIALS:
            if trial is None:
                image, points, box = _no_face(sources, settings, rng), source.points * np.nan, source.box
            else:
                spread, roll = trial
                gtx = replace(settings.gtx, roll=roll, pose=False)
                view = source.view(settings.patch, FACE_SHARE * settings.patch, gtx, rng, spread)
                image, points, box = view.image, view.points, view.box
            views.append((as_patch(image, settings), points, box))
    return tuple(map(np.array, zip(*views, strict=True)))


def _outcomes(student: CascadeStudent, points: list[int], views: tuple[Array, ...]) -> tuple[Array, ...]:
    """For several starts on each view: the branch taken, the last leaves, and whether the face was held."""
    size = student.settings.patch
    mean = student.starts[0].reshape(2, -1)
    shifts = np.array([[0, 0], [0.03, -0.02], [-0.03, 0.02]], np.float32)[:_STARTS, :, None]
    outcomes = []
    for patch, truth, box in zip(*views, strict=True):
        shapes = (mean + shifts).reshape(_STARTS, -1)
        model = (student.centred, student.stages, student.route_arrays)
        routes, rows = run_stages(patch, size, shapes, student.settings.stages, *model)
        found = (unflat(shapes) - 0.5) * FACE_SHARE * size + (size - 1) / 2
        errors = np.linalg.norm(found - truth[points], axis=-1).mean(1) / np.sqrt(box_sides(box).prod())
        outcomes.append((branch_of(routes), rows, errors < LOST))
    return tuple(map(np.concatenate, zip(*outcomes, strict=True)))


@kernel
def _descend(branches: Array, rows: Array, held: Array, order: Array, rate: float, weights: Array) -> None:
    """Stochastic descent on the logistic loss. Its early end keeps the weights small."""
    for step in range(len(order)):
        own, leaves = weights[branches[order[step]]], rows[order[step]]
        log_odds = 0.0
        for leaf in leaves:
            log_odds += own[leaf]
        miss = held[order[step]] - 1 / (1 + np.exp(-log_odds))
        change = miss * rate * (1 - step / len(order)) / len(leaves)
        for leaf in leaves:
            own[leaf] += change


def learn_confidence(student: CascadeStudent, faces: Faces, points: list[int], progress: Progress) -> Array:
    """(branches, leaves) log odds. `points` are the student's, as indices in the faces' scheme.

    The descent goes on from the student's own log odds, if it has any.
    """
    settings = student.settings
    rng = np.random.default_rng([settings.seed, 9])
    views = min(settings.views, MOST_VIEWS_A_FACE * len(faces), _MOST_VIEWS) * _VIEWS_SHARE * student.branches
    count = int(np.ceil(views / len(_TRIALS) / _SOURCES_A_RUN))
    chosen = rng.choice(len(faces), (count, _SOURCES_A_RUN), p=face_weights(faces, settings.gtx))

    def cut(number: int) -> tuple[int, list[Source]]:
        return number, [cut_source(faces, index, settings) for index in chosen[number].tolist()]

    rendered = in_workers(partial(_render_run, settings), in_threads(cut, range(count)), views)
    outcomes = []
    for outcome in in_threads(partial(_outcomes, student, points), rendered):
        outcomes.append(outcome)
        progress(len(outcomes) / count, "Learning the confidence")
    branches, rows, held = map(np.concatenate, zip(*outcomes, strict=True))
    weights = np.zeros((student.branches, student.arrays["leaves"].shape[1]), np.float32)
    weights += student.arrays.get("confidence", 0)
    order = np.concatenate([rng.permutation(len(held)) for _ in range(_EPOCHS)])
    _descend(branches, rows, held, order, _RATE, weights)
    return weights
