"""The global regression: all of a stage's leaves fitted together, on every sample."""

import numpy as np

from landmarks.arrays import Array
from training.cascade.simd import LINE, aligned, load_line, padded, splat_line, store
from training.kernels import kernel
from training.threads import in_threads

_FAMILY_BITS = 2  # four neighbouring leaves share a part of their value, which steadies those that few samples reach


def principal_axes(steps: Array, components: int, given: Array) -> Array:
    """(K, 2L): the orthonormal axes that are `given`, then the steps' main other directions, padded with zeros."""
    rest = steps - steps @ given.T @ given
    found = np.linalg.eigh((rest.T @ rest).astype(float))[1].T[::-1][: steps.shape[1] - len(given)]
    axes = np.concatenate([given, found - found @ given.T @ given])[:components]
    return np.pad(axes, ((0, padded(len(axes)) - len(axes)), (0, 0))).astype(np.float32)


@kernel
def _descend(
    found: Array, targets: Array, column: int, order: Array, rates: Array, leaves: Array, families: Array
) -> None:
    trees = found.shape[1]
    size = len(leaves) // trees
    for step in range(len(order)):
        own = found[order[step]]
        total = shared = splat_line(0)
        for tree in range(trees):
            row = tree * size + own[tree]
            total = total + load_line(leaves, row * LINE)
            shared = shared + load_line(families, (row >> _FAMILY_BITS) * LINE)
        miss = load_line(targets, order[step] * targets.shape[1] + column) - total - shared
        change = miss * splat_line(rates[step])
        for tree in range(trees):
            row = tree * size + own[tree]
            leaf, family = row * LINE, (row >> _FAMILY_BITS) * LINE
            store(leaves, leaf, load_line(leaves, leaf) + change)
            store(families, family, load_line(families, family) + change)


def fit_leaves(
    found: Array, targets: Array, weights: Array, start: Array, epochs: int, rate: float, rng: np.random.Generator
) -> Array:
    """Weighted least squares by stochastic descent, whose early end does the work of a ridge penalty.

    `start` is (rows, K), as is the result. Each 16 components are a problem of their own, and get a thread.
    """
    order = np.concatenate([rng.permutation(len(found)) for _ in range(epochs)])
    rates = (np.minimum(rate * weights[order], 0.5) * np.linspace(1, 0, len(order)) / found.shape[1]).astype(np.float32)

    def solve(column: int) -> Array:
        leaves = aligned(start[:, column : column + LINE])
        families = aligned(np.zeros_like(leaves[:: 1 << _FAMILY_BITS]))
        _descend(found, targets, column, order, rates, leaves, families)
        return np.asarray(leaves + families[np.arange(len(leaves)) >> _FAMILY_BITS])

    return np.hstack(list(in_threads(solve, range(0, start.shape[1], LINE))))


def quantise(leaves: Array, basis: Array, dtype: str) -> tuple[Array, Array]:
    """Leaves as the stored type, each component's scale moved into the basis."""
    scales = np.ones(len(basis), np.float32)
    if dtype != "float32":
        scales = np.maximum(np.abs(leaves).max(0), 1e-20) / np.iinfo(dtype).max
        leaves = np.rint(leaves / scales)
    length = basis.shape[1]
    return aligned(leaves.astype(dtype)), np.pad(
        basis * scales[:, None], ((0, 0), (0, padded(length) - length))
    ).astype(np.float32)


def dequantise(leaves: Array, basis: Array) -> tuple[Array, Array]:
    """Undo `quantise`: float leaves, on axes of length 1."""
    scales = np.linalg.norm(basis.astype(float), axis=1)
    axes = basis / np.where(scales > 0, scales, 1)[:, None]
    return (leaves * scales).astype(np.float32), axes.astype(np.float32)
