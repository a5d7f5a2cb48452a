"""Learning a cascade's stages from its samples, one at a time."""

from typing import NamedTuple

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import fit_similarity
from training.cascade import passes
from training.cascade.eyes import Eyes
from training.cascade.patch import PLANES
from training.cascade.regression import dequantise, fit_leaves, principal_axes, quantise
from training.cascade.routes import flat, unflat
from training.cascade.samples import Samples
from training.cascade.settings import TARGETS, StudentSettings
from training.cascade.simd import WIDTH, spacious
from training.cascade.trees import Grower, by_tree
from training.threads import in_slices

EARLY_STAGES = 3  # find the face; the later ones refine its points
_OUTLIER = 5  # times the median sample's error
_LEAST_OUTLIER = 0.1  # in face sizes; a smaller miss is the model's, however exact it is on other faces
_FEWEST_VIEWS_OF_OUTLIER = 3  # one or two may just be dark or covered
_FEWEST_PIXELS = 512  # in a stage's pool, however few the points
_MOST_FEATURES = 1 << 16  # that a test can index
_FEWEST_VIEWS_TO_COMPARE = 1000  # fewer, and the noise is larger than a difference between ways of labelling
_FEWEST_STEPS = 60_000  # of descent: a small set is gone through several times
_MOST_EPOCHS = 6
_RUN = 32  # views that a thread takes at a time


class Stage(NamedTuple):
    offsets: Array
    tests: Array
    leaves: Array
    basis: Array


class Learner:
    """The trunk, or one branch. Each stage that it learns moves its samples on."""

    def __init__(self, samples: Samples, settings: StudentSettings, branch: int = 0) -> None:
        self.samples = samples
        self.settings = settings
        self.branch = branch
        self.rules = np.int64(list(TARGETS).index(settings.target))
        self.centred = flat(samples.mean - samples.mean.mean(0))
        self.points = len(samples.mean)
        self.kept = np.ones(len(samples.patches), bool)  # False on the views of outliers
        self.lengths = np.empty(len(samples.shapes), np.float32)  # mean distances from the truth, before the last stage

    def _on(self, views: slice, every: int = 1) -> slice:
        return slice(views.start * self.samples.per_view, views.stop * self.samples.per_view, every)

    def _pixels(self, views: slice, offsets: Array, every: int = 1) -> Array:
        size = self.settings.patch
        own = self._on(views, every)
        frames = np.ascontiguousarray(self.samples.frames[own])
        shapes = np.ascontiguousarray(self.samples.shapes[own])
        patches = self.samples.patches[views]
        if self.settings.target == "native":
            return passes.read_planes(patches, size, frames, shapes, self.centred, offsets)
        return passes.read_pixels(patches.reshape(-1, size, size), frames, shapes, self.centred, self.rules, offsets)

    def _steps(self, views: slice) -> tuple[Array, Array]:
        """The steps still to take, and their mean lengths."""
        samples = self.samples
        own = self._on(views)
        return passes.residuals(
            samples.truth[views], samples.frames[own], samples.shapes[own], self.centred, self.rules
        )

    def _offsets(self, stage: int, rng: np.random.Generator) -> Array:
        each = max(self.settings.pool, _FEWEST_PIXELS // self.points)
        if self.settings.target == "native":
            each = min(each, _MOST_FEATURES // PLANES // self.points)
        else:  # a node tries a whole vector of single pixels at once, and OpenCV's all belong to one point
            each = min(max(each, WIDTH + 8), _MOST_FEATURES // self.points)
        radius = self.settings.radius(stage) * rng.random((self.points, each)) ** 0.75
        angle = rng.uniform(0, 2 * np.pi, radius.shape)
        return spacious(np.stack([radius * np.cos(angle), radius * np.sin(angle)]).astype(np.float32))

    def _observe(self, offsets: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The pixels, steps and lengths on which tests are chosen: one sample from each of a run of views."""
        views, per_view = len(self.samples.patches), self.samples.per_view
        wanted = self.settings.tree_samples * (1 if self.settings.is_boosted else 3)
        every = per_view if 2 * views >= wanted else 1  # a small set gives all its samples
        count = min(views, wanted if every > 1 else -(-wanted // per_view))
        first = int(rng.integers(views - count + 1))

        def observe(run: slice) -> tuple[Array, Array, Array]:
            run = slice(first + run.start, first + run.stop)
            steps, lengths = self._steps(run)
            return self._pixels(run, offsets, every), steps[::every].copy(), lengths[::every]

        pixels, steps, lengths = map(np.concatenate, zip(*in_slices(observe, count, _RUN), strict=True))
        return pixels, steps, lengths

    def _choose_tests(self, stage: int, offsets: Array, rng: np.random.Generator) -> Stage:
        """The tests, with the first values of their leaves, and the steps' main directions as the basis."""
        settings = self.settings
        pixels, steps, lengths = self._observe(offsets, rng)
        steps *= _robust_weights(lengths, stage)[:, None]
        eyes = Eyes.at(stage, self.samples.scheme, settings)
        basis = principal_axes(steps, settings.components, eyes.axes)
        grower = Grower(pixels, self.points, settings, stage, eyes)
        if settings.is_boosted:
            return Stage(offsets, *grower.boosted(steps @ basis.T, basis), basis)
        leaves = np.zeros((grower.trees << settings.depth, len(basis)), np.float32)
        return Stage(offsets, grower.forests(steps), leaves, basis)

    def learn_stage(self, stage: int) -> Stage:
        """A new stage."""
        settings = self.settings
        rng = np.random.default_rng([settings.seed, stage, 2 + self.branch])
        offsets = self._offsets(stage, rng)
        first = self._choose_tests(stage, offsets, rng)
        epochs = max(settings.epochs, min(_MOST_EPOCHS, _FEWEST_STEPS // len(self.samples.shapes)))
        return self._fit(stage, first, epochs, settings.rate, rng)

    def tune_stage(self, stage: int, old: Stage, rate: float) -> Stage:
        """A stage with the same trees, whose leaves have descended further on these samples."""
        rng = np.random.default_rng([self.settings.seed, stage, 5 + self.branch])
        leaves, axes = dequantise(old.leaves, old.basis[:, : 2 * self.points])
        return self._fit(stage, old._replace(leaves=leaves, basis=axes), 1, rate, rng)

    def _fit(self, stage: int, first: Stage, epochs: int, rate: float, rng: np.random.Generator) -> Stage:
        """Descend from the first values of the leaves, whose basis is orthonormal, and move the samples on."""
        samples, settings = self.samples, self.settings
        offsets, tests, first_leaves, axes = first
        found = np.empty((len(samples.shapes), settings.tree_count(self.points)), np.uint8)
        targets = np.empty((len(found), len(axes)), np.float32)

        heaps = by_tree(tests, found.shape[1])

        def describe(run: slice) -> None:
            own = self._on(run)
            passes.find_leaves(self._pixels(run, offsets), heaps, found[own])
            steps, self.lengths[own] = self._steps(run)
            targets[own] = steps @ axes.T

        in_slices(describe, len(samples.patches), _RUN)
        weights = _robust_weights(self.lengths, stage) * self.kept.repeat(samples.per_view)
        fitted = fit_leaves(found, targets, weights, first_leaves, epochs, rate, rng)
        leaves, basis = quantise(fitted, axes, settings.weights)

        def move(own: slice) -> None:
            passes.take_steps(samples.shapes[own], found[own], settings.depth, self.centred, self.rules, leaves, basis)

        if stage < settings.stages - 1:
            in_slices(move, len(found), 4096)
        return Stage(offsets, tests, leaves, basis)

    def even_out(self, groups: Array, model: Array) -> None:
        """Move the labels of each numbered group of views to lie, on the whole, as those of the `model` views do.

        The stages so far have learnt the middle of all ways of labelling, so a group's median miss is its own way.
        """
        samples = self.samples
        if model.sum() < _FEWEST_VIEWS_TO_COMPARE:
            return
        misses = np.concatenate(
            in_slices(lambda run: self._steps(run)[0][:: samples.per_view].copy(), len(samples.patches), 512)
        )
        wanted = np.median(misses[model], 0)
        for group in np.unique(groups[~model]):
            own = (groups == group) & ~model
            if own.sum() >= _FEWEST_VIEWS_TO_COMPARE:
                gap = unflat(wanted - np.median(misses[own], 0))
                frames = fit_similarity(samples.mean, unflat(samples.truth[own]))
                samples.truth[own] += flat(gap @ frames[..., :2].swapaxes(1, 2))

    def view_errors(self) -> Array:
        """(V,) how far each view's samples were from the truth before the last stage."""
        return np.asarray(self.lengths.reshape(len(self.samples.face), -1).mean(1))

    def drop_outliers(self) -> None:
        """Take the stages so far as a first model, and drop the faces that it misses by far in every view."""
        face = self.samples.face
        best = np.full(face.max() + 1, np.inf)
        np.minimum.at(best, face, self.view_errors())
        missed = best > max(_OUTLIER * float(np.median(self.lengths)), _LEAST_OUTLIER)
        self.kept = ~(missed & (np.bincount(face) >= _FEWEST_VIEWS_OF_OUTLIER))[face]


def _robust_weights(lengths: Array, stage: int) -> Array:
    """A sample that is far off counts for less than its step, since the error is a distance and not its square.

    If the early stages did not fetch it, it is a lost face or a bad label, and counts for less still.
    """
    typical = float(np.median(lengths)) + 1e-9
    return (2 * typical / (lengths + typical)) ** (1 if stage < EARLY_STAGES else 2)
