"""A native student as one ONNX graph, from a picture's bytes, a box and a roll to points: `Student.fit`, unrolled.

A shape here is (2, L). Each stage's branches are stored as so many more trees, so a route is only a choice of roots.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from landmarks.arrays import Array
from landmarks.geometry import box_centre, box_sides
from training.cascade.model import CascadeStudent
from training.cascade.patch import FACE_SHARE, PLANES
from training.cascade.routes import branch_of
from training.export import onnx_patch
from training.export.onnx_graph import Graph, Tensor, concat, degrees_of
from training.export.onnx_signals import signals_of
from training.export.onnx_smoother import smoother_graph
from training.student import SMALLEST_BOX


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
    to_similarity: Tensor  # (2L, 4): see `_similarity_weights`
    scale: Tensor  # (2, 1, 1), from a shape's units to the patch's pixels
    origin: Tensor  # (2, 1, 1)


def _similarity_weights(centred: Array) -> Array:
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
        path = self._path(constant(0, np.int32), constant(_similarity_weights(self.student.centred)), constant(0, bool))
        for stage in self.trunk:
            shape, _ = self._step(shape, stage, path)
        route = self._route(shape, path)
        mirrored = constant(routes.mirrored).take(route)
        branch = constant(branch_of(np.arange(len(routes.weights), dtype=np.int32))).take(route)
        path = self._path(branch, constant(_similarity_weights(routes.centred)).take(route), mirrored)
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


def _rotation(cosine: Tensor, sine: Tensor) -> Tensor:
    """Counter-clockwise, in a picture whose y runs down."""
    return concat([cosine, sine, sine * -1, cosine]).reshape(2, 2)


def _box_and_roll(student: CascadeStudent, shape: Tensor) -> tuple[Tensor, Tensor]:
    """`Student.box_and_roll`, of a (2, L) shape in pixels."""
    centred = (shape - shape.reduce("Mean", 1)).reshape(1, -1)
    direction = (centred @ _similarity_weights(student.centred)[:, :2]).reshape(2) + 1e-9
    cosine, sine = (direction / direction.reduce("L2")).split(2)
    rotation = _rotation(cosine, sine)
    upright = rotation.transposed() @ shape
    low, high = upright.reduce("Min", 1), upright.reduce("Max", 1)
    usual = student.outline
    side = ((high - low).reduce("L2") / max(float(np.hypot(*box_sides(usual))), 1e-9)).op("Max", SMALLEST_BOX)
    centre = rotation @ ((low + high) / 2 + side * (0.5 - box_centre(usual))[:, None].astype(np.float32))
    return concat([centre - side / 2, centre + side / 2]).reshape(4), degrees_of(cosine, sine)


def student_graph(student: CascadeStudent) -> bytes:
    graph = Graph("student")
    size = student.settings.patch
    image = graph.input("image", np.uint8, ["height", "width", "channels"])
    low, high = graph.input("box", np.float32, [4]).cast(np.float64).split(2)
    angle = graph.input("roll", np.float32, [1]).cast(np.float64) * (np.pi / 180)
    cosine, sine = (angle + np.pi / 2).op("Sin"), angle.op("Sin")  # older runtimes have no Cos for float64
    centre = (low + high) / 2
    width, height = (high - low).split(2)
    side = (width * height).op("Sqrt")

    levels = onnx_patch.cut(image, onnx_patch.Place(centre, side / (FACE_SHARE * size), cosine, sine), size)
    planes = onnx_patch.planes(onnx_patch.tone(levels, size, student.settings.gtx.normalise), size)
    cascade = _Cascade(graph, student, planes)
    stretch = ((high - low) / side).cast(np.float32).reshape(2, 1)
    runs = [cascade.run(stretch * (start.reshape(2, -1) - np.float32(0.5)) + 0.5) for start in student.starts]
    shapes, log_odds = zip(*runs, strict=True)

    to_pixels = (_rotation(cosine, sine) * side).cast(np.float32)
    shape = to_pixels @ (_consensus(list(shapes)) - 0.5) + centre.cast(np.float32).reshape(2, 1)
    next_box, next_roll = _box_and_roll(student, shape)
    graph.output("points", shape.transposed(), [len(student.scheme), 2])
    graph.output("confidence", concat(log_odds).reduce("Mean").op("Sigmoid"), [1])
    graph.output("next_box", next_box, [4])
    graph.output("next_roll", next_roll, [1])
    graph.output("hidden", graph.tensor(np.zeros(len(student.scheme), bool)), [len(student.scheme)])
    return graph.serialised(
        "uint8 grey, RGB or RGBA, a box (x0 y0 x1 y1) and a roll (degrees, counter-clockwise) -> the points, the "
        "chance that they are on a face, and the box and roll to start from in the next frame."
    )


def write(student: CascadeStudent, folder: Path) -> list[Path]:
    """The graph, and what its points are called, how they are joined and which of them move together."""
    scheme = student.scheme
    layout = {"names": scheme.points, "lines": scheme.lines}
    folder.mkdir(parents=True, exist_ok=True)
    (graph := folder / "student.onnx").write_bytes(student_graph(student))
    (points := folder / "points.json").write_text(json.dumps(layout), "utf-8")
    (smoother := folder / "smoother.onnx").write_bytes(smoother_graph(scheme))
    (signals := folder / "signals.onnx").write_bytes(signals_of(student))
    return [graph, smoother, signals, points]
