"""Choosing a stage's tests: random forests a point at a time (LBF), or gradient boosting (ERT)."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np

from landmarks.arrays import Array
from training.cascade.eyes import Eyes
from training.cascade.settings import StudentSettings
from training.cascade.simd import WIDTH, above, load, splat, store
from training.kernels import kernel
from training.threads import in_threads

f32 = np.float32
_SHRINKAGE = 0.15
_ROUND = 34  # boosted trees grown side by side, each for another point


@kernel
def _grow(
    features: Array, stride: int, targets: Array, first: int, windows: Array, draws: Array, tests: Array, leaf: Array
) -> None:
    """One tree on the rows from `first` on, to predict their (n, 2) targets.

    Writes its tests in heap order, and each row's leaf.

    A node's candidates come 32 at a time: a window of a row's features minus a window further on.
    Their thresholds are differences seen in the node, picked by `draws`.
    """
    count = len(targets)
    length = features.shape[1]
    flat = features.reshape(-1)
    order, spare = np.arange(count), np.empty(count, np.int64)
    bounds = np.zeros((2 * len(tests) + 1, 2), np.int64)
    bounds[0, 1] = count
    limits, sums = np.empty(WIDTH, f32), np.empty(3 * WIDTH, f32)
    for node in range(len(tests)):
        members = order[bounds[node, 0] : bounds[node, 1]]
        total_x = total_y = f32(0)
        for i in members:
            total_x += targets[i, 0]
            total_y += targets[i, 1]
        best, best_one, best_gap, best_limit = -1.0, 0, 0, 0
        for attempt in range(windows.shape[1] if len(members) else 0):
            one, gap = windows[node, attempt, 0], windows[node, attempt, 1]
            for slot in range(WIDTH):
                at = (first + members[int(draws[node, attempt, slot] * len(members))]) * length + one + slot
                limits[slot] = min(max(float(flat[at]) - float(flat[at + gap * stride]), -127.0), 127.0)
            limit = load(limits, 0)
            right = right_x = right_y = splat(0)
            for i in members:
                at = (first + i) * length + one
                goes = above(load(flat, at) - load(flat, at + gap * stride), limit)
                right = right + goes
                right_x = right_x + goes * splat(targets[i, 0])
                right_y = right_y + goes * splat(targets[i, 1])
            store(sums, 0, right)
            store(sums, WIDTH, right_x)
            store(sums, 2 * WIDTH, right_y)
            for slot in range(WIDTH):
                n, x, y = sums[slot], sums[WIDTH + slot], sums[2 * WIDTH + slot]
                gain = (x * x + y * y) / (n + 4) + ((total_x - x) ** 2 + (total_y - y) ** 2) / (len(members) - n + 4)
                if gain > best:
                    best, best_one, best_gap, best_limit = gain, one + slot, gap, int(limits[slot])
        tests[node] = best_one | best_gap << 16 | (best_limit + 128) << 24
        lefts = rights = 0
        for i in members:
            at = (first + i) * length + best_one
            is_right = int(f32(flat[at]) - f32(flat[at + best_gap * stride]) > best_limit)
            members[lefts], spare[rights] = i, i
            lefts, rights = lefts + 1 - is_right, rights + is_right
        for i in range(rights):
            members[lefts + i] = spare[i]
        bounds[2 * node + 1, 0], bounds[2 * node + 2, 1] = bounds[node, 0], bounds[node, 1]
        bounds[2 * node + 1, 1] = bounds[2 * node + 2, 0] = bounds[node, 0] + lefts
    for node in range(len(tests) + 1):
        for i in order[bounds[len(tests) + node, 0] : bounds[len(tests) + node, 1]]:
            leaf[i] = node


@kernel
def _boost(found: Array, residuals: Array, leaves: Array) -> None:
    """Give each tree's leaves their shrunken mean of 32 residual components, and take that off the residuals."""
    for tree in range(len(found)):
        own = found[tree]
        values = leaves[tree]
        counts = np.zeros(leaves.shape[1], f32)
        for i in range(len(own)):
            store(values, own[i] * WIDTH, load(values, own[i] * WIDTH) + load(residuals, i * WIDTH))
            counts[own[i]] += 1
        for leaf in range(len(counts)):
            store(values, leaf * WIDTH, load(values, leaf * WIDTH) * splat(_SHRINKAGE / (counts[leaf] + 30)))
        for i in range(len(own)):
            store(residuals, i * WIDTH, load(residuals, i * WIDTH) - load(values, own[i] * WIDTH))


@dataclass
class Grower:
    pixels: Array  # (n, L * Q), uint8 or four planes in a uint32
    points: int
    settings: StudentSettings
    stage: int
    eyes: Eyes

    @property
    def trees(self) -> int:
        return self.settings.tree_count(self.points)

    def point_of(self, tree: int) -> int:
        """The point around which a tree looks."""
        aside = len(self.eyes.trees)
        return self.eyes.trees[tree][0] if tree < aside else (tree - aside) * self.points // (self.trees - aside)

    def columns_of(self, tree: int) -> list[int]:
        """The two columns of `Eyes.with_openings` that a tree predicts: its point's x and y, or an eye's opening."""
        if tree < len(self.eyes.trees):
            return [2 * self.points + self.eyes.trees[tree][1]] * 2
        return [self.point_of(tree), self.points + self.point_of(tree)]

    def grow(self, tree: int, targets: Array, first: int) -> tuple[Array, Array]:
        """Grow one tree. Returns its tests (2 ** depth - 1,) and the leaf that each sample reaches (samples,)."""
        settings = self.settings
        stride = self.pixels.itemsize
        each = self.pixels.shape[1] // self.points
        rng = np.random.default_rng([settings.seed, self.stage, tree])
        # OpenCV ties both of a test's pixels to the tree's own point.
        reach = 0 if settings.target == "opencv" else each * (2 if settings.is_boosted else 1)
        low = max(0, self.point_of(tree) * each - reach)
        high = min(self.pixels.shape[1], (self.point_of(tree) + 1) * each + reach) - WIDTH // stride
        shape = (2**settings.depth - 1, -(-settings.features // WIDTH))
        gaps = rng.integers(1, min(high - low, 3 * each // 2, 255) + 1, shape)
        windows = np.stack([rng.integers(low, high - gaps + 1) * stride, gaps], -1)
        tests, leaf = np.empty(shape[0], np.uint32), np.empty(len(targets), np.uint8)
        _grow(self.pixels.view(np.uint8), stride, targets, first, windows, rng.random((*shape, WIDTH)), tests, leaf)
        return tests, leaf

    def forests(self, steps: Array) -> Array:
        """LBF: each tree on its own run of the samples, for its own point's step."""
        size = min(self.settings.tree_samples, len(steps) * 2 // 3 + 1)
        firsts = np.random.default_rng([self.settings.seed, self.stage]).integers(
            len(steps) - size + 1, size=self.trees
        )

        steps = self.eyes.with_openings(steps)

        def one(tree: int) -> Array:
            own = steps[firsts[tree] : firsts[tree] + size, self.columns_of(tree)]
            return self.grow(tree, np.ascontiguousarray(own), int(firsts[tree]))[0]

        return by_level(np.stack(list(in_threads(one, range(self.trees)))))

    def boosted(self, components: Array, basis: Array) -> tuple[Array, Array]:
        """ERT: each round of trees on what the rounds before left unexplained. Returns the tests and the leaves."""
        residuals = components.reshape(len(components), -1, WIDTH).swapaxes(0, 1).copy()
        tests = np.empty((self.trees, 2**self.settings.depth - 1), np.uint32)
        leaves = np.zeros((len(residuals), self.trees, 2**self.settings.depth, WIDTH), f32)
        basis = self.eyes.with_openings(basis)
        rounds = -(-self.trees // min(_ROUND, self.points))
        for first_tree in np.random.default_rng([self.settings.seed, self.stage]).permutation(rounds):
            trees = np.arange(first_tree, self.trees, rounds)
            columns = np.ravel([self.columns_of(tree) for tree in trees])
            wanted = basis[:, columns].reshape(len(residuals), WIDTH, -1)
            targets = (residuals @ wanted).sum(0).reshape(len(components), -1, 2).swapaxes(0, 1).copy()
            grown = in_threads(lambda job: self.grow(*job, 0), zip(trees.tolist(), targets, strict=True))
            tests[trees], found = map(np.stack, zip(*grown, strict=True))
            values = np.zeros((len(residuals), len(trees), *leaves.shape[2:]), f32)
            list(in_threads(lambda job: _boost(*job), zip(repeat(found), residuals, values)))
            leaves[:, trees] = values
        return by_level(tests), np.hstack(list(leaves.reshape(len(residuals), -1, WIDTH)))


def by_level(tests: Array) -> Array:
    """(T, nodes) tests in heap order -> flat, every tree's root first."""
    return np.concatenate(
        [tests[:, 2**level - 1 : 2 ** (level + 1) - 1].ravel() for level in range(tests.shape[1].bit_length())]
    )


def by_tree(tests: Array, trees: int) -> Array:
    """A stage's tests, which are stored level by level, as (trees, nodes)."""
    levels = range((len(tests) // trees).bit_length())
    return np.hstack(
        [tests[trees * (2**level - 1) : trees * (2 ** (level + 1) - 1)].reshape(trees, -1) for level in levels]
    )
