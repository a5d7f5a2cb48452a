"""An ERT or LBF cascade in ONNX operators.

A shape here is (2, L). Each stage's branches are stored as so many more trees, so a route is only a choice of roots.
"""

from dataclasses import dataclass

import numpy as np

from landmarks.arrays import Array
from training.cascade.model import CascadeStudent
from training.cascade.patch import FACE_SHARE, PLANES
from training.cascade.routes import branch_of
from training.export import onnx_patch
from training.export.onnx_graph import Graph, Tensor, concat


@dataclass(frozen=True)
class _Stage:
    """One stage's constants, for B branches of T trees."""

    offsets: Tensor  # (B, 2, L * Q)
    levels: list[tuple[Tensor, Tensor, Tensor]]  # each node's two features and its threshold, a level at a time
    leaves: Tensor  # (B * T * leaves, components)
    basis: Tensor  # (B, components, 2L)

    @classmethod
    def of(cls, graph: Graph, student: CascadeStudent, tables: Array) -> "_Stage":
        offsets, tests, leaves, basis = (array[tables] for array in student.stages)
        points = len(student.scheme)
        trees = student.settings.tree_count(points)
        pixel, plane = np.divmod((tests & 0xFFFF).astype(np.int32), PLANES)
        first = plane * (points * offsets.shape[-1]) + pixel
        second = first + (tests >> 16 & 0xFF).astype(np.int32)
        threshold = (tests >> 24).astype(np.float32) - 128
        levels = []
        for level in range(student.settings.depth):
            own = np.s_[:, trees * (2**level - 1) : trees * (2 ** (level + 1) - 1)]
            firsts, seconds, thresholds = (graph.tensor(column[own].ravel()) for column in (first, second, threshold))
            levels.append((firsts, seconds, thresholds))
        return cls(
            graph.tensor(offsets.reshape(len(tables), 2, -1)),
            levels,
            graph.tensor(leaves.reshape(-1, leaves.shape[-1])),
            graph.tensor(basis[..., : 2 * points]),
        )


@dataclass(frozen=True)
class _Path:
    """What stays the same from stage to stage of the trunk, or of one route."""

    branch: Tensor  # a scalar
    roots: Tensor  # (T,)
    to_similarity: Tensor  # (2L, 4): see `similarity_weights`
    scale: Tensor  # (2, 1, 1), from a shape's units to the patch's pixels
    origin: Tensor  # (2, 1, 1)


def similarity_weights(centred: Array) -> Array:
    """(..., 2L) centred means -> (..., 2L, 4), which take a flat shape to its similarity [[a, -b], [b, a]]."""
    x, y = np.split(centred / np.maximum(np.square(centred).sum(-1, keepdims=True), 1e-12), 2, -1)
    along, across = np.concatenate([x, y], -1), np.concatenate([-y, x], -1)
    return np.stack([along, -across, across, along], -1).astype(np.float32)


class _Cascade:
    def __init__(self, graph: Graph, student: CascadeStudent, planes: Tensor) -> None:
        self.graph = graph
        self.student = student
        self.planes = planes
        self.size = student.settings.patch
        self.points = len(student.scheme)
        self.trees = student.settings.tree_count(self.points)
        self.trunk = [_Stage.of(graph, student, np.array([stage])) for stage in range(student.trunk)]
        self.branches = [_Stage.of(graph, student, np.unique(tables)) for tables in student.routes.tables.T]
        self.confidence = graph.tensor(student.arrays["confidence"].ravel())

    def _similarity(self, shape: Tensor, weights: Tensor) -> Tensor:
        if self.points == 1:
            return self.graph.tensor(np.eye(2, dtype=np.float32))
        return (shape.reshape(1, -1) @ weights).reshape(2, 2)

    def _path(self, branch: Tensor, centred: Tensor, mirrored: Tensor) -> _Path:
        margin, face = self.size * (1 - FACE_SHARE) / 2, self.size * FACE_SHARE
        scale = mirrored.where(self.graph.tensor([-face, face]), face).reshape(2, 1, 1)
        origin = mirrored.where(self.graph.tensor([self.size - margin, margin]), margin).reshape(2, 1, 1)
        return _Path(branch, branch * self.trees + np.arange(self.trees, dtype=np.int32), centred, scale, origin)

    def _step(self, shape: Tensor, stage: _Stage, path: _Path) -> tuple[Tensor, Tensor]:
        """The next shape, and the leaves that were reached."""
        similarity = self._similarity(shape, path.to_similarity)
        around = (similarity @ stage.offsets.take(path.branch)).reshape(2, self.points, -1)
        places = around * path.scale + (shape.reshape(2, -1, 1) * path.scale + path.origin)
        pixels = self.graph.tensor([[1, self.size]] * PLANES) @ places.op("Clip", 0, self.size - 1).op("Floor").reshape(
            2, -1
        )
        features = self.planes.op("GatherElements", pixels.cast(np.int32), axis=1).reshape(-1)
        nodes = path.roots
        for level in stage.levels:
            first, second, threshold = (column.op("GatherElements", nodes) for column in level)
            difference = features.op("GatherElements", first) - features.op("GatherElements", second)
            nodes = nodes + nodes + (difference > threshold).cast(np.int32)
        total = self.graph.tensor(np.ones((1, self.trees), np.float32)) @ stage.leaves.take(nodes).cast(np.float32)
        return shape + similarity @ (total @ stage.basis.take(path.branch)).reshape(2, -1), nodes

    def _route(self, shape: Tensor, trunk: _Path) -> Tensor:
        weights = self.student.routes.weights
        if len(weights) == 1:
            return self.graph.tensor(0, np.int64)
        similarity = self._similarity(shape, trunk.to_similarity)
        upright = similarity.transposed() @ shape / (similarity.reduce("SumSquare") / 2)
        scores = (upright.reshape(1, -1) @ weights[:, :-1].T).reshape(-1) + weights[:, -1]
        return scores.op("ArgMax", dtype=np.int64, keepdims=0)

    def _flipped(self, shape: Tensor, mirrored: Tensor) -> Tensor:
        return mirrored.where(shape.take(self.student.routes.mirror, axis=1) * [[-1], [1]] + [[1], [0]], shape)

    def run(self, shape: Tensor) -> tuple[Tensor, Tensor]:
        """One start's last shape, and its log odds of holding a face."""
        constant, routes = self.graph.tensor, self.student.routes
        path = self._path(constant(0, np.int32), constant(similarity_weights(self.student.centred)), constant(0, bool))
        for stage in self.trunk:
            shape, _ = self._step(shape, stage, path)
        route = self._route(shape, path)
        mirrored = constant(routes.mirrored).take(route)
        branch = constant(branch_of(np.arange(len(routes.weights), dtype=np.int32))).take(route)
        path = self._path(branch, constant(similarity_weights(routes.centred)).take(route), mirrored)
        shape = self._flipped(shape, mirrored)
        for stage in self.branches:
            shape, leaves = self._step(shape, stage, path)
        return self._flipped(shape, mirrored), self.confidence.op("GatherElements", leaves).reduce("Sum")


def _consensus(shapes: list[Tensor]) -> Tensor:
    """The mean, without each coordinate's two extremes if there are three shapes or more."""
    first, *others = shapes
    total = first.op("Sum", *others)
    if len(shapes) > 2:
        return (total - first.op("Min", *others) - first.op("Max", *others)) / (len(shapes) - 2)
    return total / len(shapes)


def run_cascade(student: CascadeStudent, image: Tensor, crop: onnx_patch.Crop) -> tuple[Tensor, Tensor, Tensor]:
    """`onnx_student.Locate`. A cascade calls no point hidden."""
    size = student.settings.patch
    grey = onnx_patch.tone(onnx_patch.cut(image, crop, size, FACE_SHARE), size, student.settings.gtx.normalise)
    cascade = _Cascade(image.graph, student, onnx_patch.planes(grey, size))
    stretch = (crop.sides / crop.side).reshape(2, 1)
    runs = [cascade.run(stretch * (start.reshape(2, -1) - np.float32(0.5)) + 0.5) for start in student.starts]
    shapes, log_odds = zip(*runs, strict=True)
    hidden = image.graph.tensor(np.zeros(len(student.scheme), bool))
    return _consensus(list(shapes)) - 0.5, concat(log_odds).reduce("Mean"), hidden
