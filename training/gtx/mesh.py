"""3D pose augmentation: a 68-point face becomes a textured mesh, with the mean face's depths, and is rotated."""

import math

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import transform
from landmarks.mean_face import mean_face, weak_perspective
from landmarks.pose import angles_of, rotation_matrix
from training.kernels import kernel

_MAX_YAW, _MAX_PITCH = 58, 55
_JAW = 17
_PIVOT = np.array([0, 0.1, -0.7])
_FOREHEAD = np.array([[-1, 1.1, -0.6], [-0.6, 1.4, -0.1], [0, 1.5, 0.05], [0.6, 1.4, -0.1], [1, 1.1, -0.6]])
_RING = 2.3 * np.array([[np.cos(a), np.sin(a), 0] for a in np.arange(12) * np.pi / 6])  # stays where it is


@kernel
def _within(low: float, high: float, value: float, slope: float) -> tuple[float, float]:
    """The part of a range of x in which value + slope * x is not negative."""
    if abs(slope) < 1e-9:
        return (low, high) if value > -1e-4 else (1.0, 0.0)
    edge = -(value + 1e-4) / slope
    return (max(low, edge), high) if slope > 0 else (low, min(high, edge))


@kernel
def _paint(source: Array, origins: Array, places: Array, triangles: Array, canvas: Array) -> None:
    """Draw textured triangles over the canvas, in order, a row at a time."""
    height, width = source.shape
    pixels = source.reshape(-1)
    for i, j, k in triangles:
        x0, y0 = places[i]
        ax, ay, bx, by = places[j, 0] - x0, places[j, 1] - y0, places[k, 0] - x0, places[k, 1] - y0
        area = ax * by - ay * bx
        if abs(area) < 1e-3:
            continue
        u0, v0 = origins[i]
        au, av, bu, bv = origins[j, 0] - u0, origins[j, 1] - v0, origins[k, 0] - u0, origins[k, 1] - v0
        # The barycentric coordinates a and b, and the place (u, v) in the source, are all linear in x.
        da, db = by / area, -ay / area
        du, dv = da * au + db * bu, da * av + db * bv
        for y in range(max(0, int(y0 + min(0, ay, by))), min(len(canvas), int(y0 + max(0, ay, by)) + 1)):
            a, b = (-x0 * by - (y - y0) * bx) / area, ((y - y0) * ax + x0 * ay) / area
            u, v = u0 + a * au + b * bu, v0 + a * av + b * bv
            low, high = 0.0, canvas.shape[1] - 1.0
            for value, slope in ((a, da), (b, db), (1 - a - b, -da - db)):
                low, high = _within(low, high, value, slope)
            for value, slope in ((u, du), (v, dv), (width - 1 - u, -du), (height - 1 - v, -dv)):
                low, high = _within(low, high, value - 0.01, slope)
            if not low <= high:
                continue
            for x in range(int(np.ceil(low)), int(high) + 1):
                column, row = int(256 * (u + du * x)), int(256 * (v + dv * x))  # in 256ths of a pixel
                at = np.uint64((row >> 8) * width + (column >> 8))
                below = at + np.uint64(width)
                right, down = column & 255, row & 255
                upper = pixels[at] * (256 - right) + pixels[at + np.uint64(1)] * right
                lower = pixels[below] * (256 - right) + pixels[below + np.uint64(1)] * right
                canvas[y, np.uint64(x)] = (upper * (256 - down) + lower * down + 32768) >> 16


def _delaunay(vertices: Array) -> Array:
    low, high = np.floor(vertices.min(0)) - 1, np.ceil(vertices.max(0)) + 1
    mesh = cv2.Subdiv2D((int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])))
    mesh.insert(vertices.tolist())
    corners = np.asarray(mesh.getTriangleList(), np.float32).view(np.complex64)
    keys = vertices.astype(np.float32).view(np.complex64)[:, 0]
    order = np.argsort(keys)
    return np.asarray(order[np.searchsorted(keys[order], corners).clip(0, len(keys) - 1)])


def _limited(turn: float, angle: float, most: float) -> float:
    """As much of a turn as takes an angle no further beyond `most`, either way."""
    return min(max(turn, min(0, -most - angle)), max(0, most - angle))


class Head:
    """One face's mesh. Its vertices are in eye distances about the pivot, with y up and z towards the viewer."""

    def __init__(self, points: Array) -> None:
        rotation, self.scale = weak_perspective(mean_face(), points)
        self.yaw, self.pitch, self.roll = angles_of(rotation).tolist()
        self.pivot = points.mean(0) + self.scale * (rotation @ _PIVOT)[:2] * [1, -1]
        self.vertices = np.concatenate([(np.concatenate([mean_face(), _FOREHEAD]) - _PIVOT) @ rotation.T, _RING])
        self.vertices[: len(points), :2] = (points - self.pivot) / self.scale * [1, -1]
        self.origins = self._pixels(self.vertices)
        self.to_upright = rotation.T
        self.face_depth = self.vertices[_JAW : -len(_RING), 2].mean()
        self.triangles = _delaunay(self.origins)

    def _pixels(self, vertices: Array) -> Array:
        return np.asarray(vertices[:, :2] * [self.scale, -self.scale] + self.pivot)

    def posed(self, rng: np.random.Generator) -> Array:
        """The vertices under a random further rotation, as pixels with a depth."""
        # Turning further away hides texture; turning back would have to invent it.
        away = math.copysign(abs(rng.normal(0, 18)), self.yaw + rng.normal(0, 4))
        yaw = _limited(away, self.yaw, _MAX_YAW)
        pitch = _limited(rng.normal(0, 19), self.pitch, _MAX_PITCH)
        vertices = self.vertices.copy()
        # The far jaw line is an outline: it creeps forward over the cheek instead of turning out of sight.
        far = np.flatnonzero(mean_face()[:_JAW, 0] * np.sign(self.yaw + yaw) < 0)
        creep = min(0.75, abs(self.yaw + yaw / 2) / 40)
        vertices[far, 2] += creep * np.maximum(self.face_depth - 0.2 - vertices[far, 2], 0)
        nod = rotation_matrix(self.yaw, self.pitch + pitch, self.roll) @ self.to_upright
        shake = rotation_matrix(self.yaw + yaw, self.pitch, self.roll) @ self.to_upright
        moved = (vertices + self.vertices @ nod.T - self.vertices) @ shake.T
        moved[-len(_RING) :] = _RING - [0, 0, 9]
        return np.column_stack([self._pixels(moved), moved[:, 2]])

    def paint(self, source: Array, posed: Array, matrix: Array, canvas: Array) -> None:
        """Paint the source onto `canvas` at the posed vertices (V, 3), moved by `matrix`, far triangles first."""
        far_first = self.triangles[np.argsort(posed[self.triangles, 2].sum(1))]
        _paint(source, self.origins, np.ascontiguousarray(transform(matrix, posed[:, :2])), far_first, canvas)
