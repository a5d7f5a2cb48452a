"""The kernels of `stage`, run over many training samples."""

import numpy as np

from landmarks.arrays import Array
from training.cascade.patch import planes
from training.cascade.simd import WIDTH
from training.cascade.stage import DLIB, NATIVE, advance, sample, similarity_of
from training.kernels import kernel

f32, i16, u8, u32 = np.float32, np.int16, np.uint8, np.uint32


@kernel
def residuals(truth: Array, frames: Array, shapes: Array, centred_mean: Array, rules: np.int64) -> tuple[Array, Array]:
    """The step that each sample still has to take, as `advance` would take it, and its mean length."""
    per_view, count = len(shapes) // len(truth), shapes.shape[1] // 2
    steps = np.empty(shapes.shape, f32)
    lengths = np.zeros(len(shapes), f32)
    for i in range(len(shapes)):
        shape, goal, step = shapes[i], truth[i // per_view], steps[i]
        a, b = (f32(1), f32(0)) if rules == DLIB else similarity_of(shape, centred_mean, rules)
        norm = max(a * a + b * b, f32(0.01))
        x0, y0, sx, sy = frames[i, 0], frames[i, 1], frames[i, 2], frames[i, 3]
        for point in range(count):
            dx = (goal[point] - x0) / sx - shape[point]
            dy = (goal[count + point] - y0) / sy - shape[count + point]
            step[point] = (a * dx + b * dy) / norm
            step[count + point] = (a * dy - b * dx) / norm
        for point in range(count):
            lengths[i] += np.sqrt(step[point] * step[point] + step[count + point] * step[count + point])
    return steps, lengths / f32(count)


@kernel
def read_pixels(
    pictures: Array, frames: Array, shapes: Array, centred_mean: Array, rules: np.int64, offsets: Array
) -> Array:
    """Each sample's pool of pixels (samples, pool), read at the offsets from its current shape."""
    per_view, pool = len(shapes) // len(pictures), offsets.shape[1] * offsets.shape[2]
    places, pixels = np.empty(2 * (pool + WIDTH), f32), np.empty((len(shapes), pool), pictures.dtype)
    for i in range(len(shapes)):
        a, b = similarity_of(shapes[i], centred_mean, rules)
        sample(pictures[i // per_view], frames[i], shapes[i], a, b, offsets, places, pixels[i])
    return pixels


@kernel
def read_planes(patches: Array, size: int, frames: Array, shapes: Array, centred_mean: Array, offsets: Array) -> Array:
    """`read_pixels` for a native student. A view's planes are made when needed, and read while still in the cache."""
    per_view, pool = len(shapes) // len(patches), offsets.shape[1] * offsets.shape[2]
    places = np.empty(2 * (pool + WIDTH), f32)
    pixels = np.empty((len(shapes), pool), u32)
    for view in range(len(patches)):
        picture = planes(patches[view], size)
        for i in range(view * per_view, (view + 1) * per_view):
            a, b = similarity_of(shapes[i], centred_mean, NATIVE)
            sample(picture, frames[i], shapes[i], a, b, offsets, places, pixels[i])
    return pixels


@kernel
def _by_feature(pixels: Array) -> Array:
    """(N, P) pixels -> (P * planes, N) bytes."""
    count, pool = pixels.shape
    features = np.empty((pool * pixels.itemsize, count), u8)
    column = np.empty(count, u32)
    for pixel in range(pool):
        for i in range(count):
            column[i] = pixels[i, pixel]
        for plane in range(pixels.itemsize):
            row, shift = features[pixel * pixels.itemsize + plane], u32(8 * plane)
            for i in range(count):
                row[i] = u32(column[i] >> shift)
    return features


@kernel
def find_leaves(pixels: Array, tests: Array, found: Array) -> None:
    """Write the (N, T) leaves that `walk` reaches, from (T, nodes) tests in heap order.

    Every node is put to all samples at once, which with SIMD is faster than following each sample's own path.
    """
    features = _by_feature(pixels)
    trees, nodes = tests.shape
    reached = np.zeros((trees, len(pixels)), u8)
    for tree in range(trees):
        at = reached[tree]  # a node's number; at depth 8 a leaf's wraps round, but only onto nodes that are done
        for node in range(nodes):
            test = np.int64(tests[tree, node])
            first = features[test & 0xFFFF]
            second = features[(test & 0xFFFF) + (test >> 16 & 0xFF) * pixels.itemsize]
            limit, here, to_left = i16((test >> 24) - 128), u8(node), u8(node + 1)
            for i in range(len(at)):
                at[i] += u8(to_left + u8(i16(i16(first[i]) - i16(second[i])) > limit)) * u8(at[i] == here)
    for i in range(len(found)):
        for tree in range(trees):
            found[i, tree] = reached[tree, i] - u8(nodes)


@kernel
def take_steps(
    shapes: Array, found: Array, depth: int, centred_mean: Array, rules: np.int64, leaves: Array, basis: Array
) -> None:
    """Move each shape, in place, by the leaves that it reached: `found` is (samples, trees)."""
    rows, room = np.empty(found.shape[1], u32), np.empty(basis.shape[0] + basis.shape[1], f32)
    for i in range(len(shapes)):
        own = found[i]
        for tree in range(len(rows)):
            rows[tree] = (tree << depth) + own[tree]
        a, b = similarity_of(shapes[i], centred_mean, rules)
        advance(shapes[i], a, b, rules, rows, leaves, basis, room)
