"""A face's signals as one ONNX graph, from its points. Python and JavaScript both run it."""

import numpy as np

from landmarks.arrays import Array
from landmarks.pose import FACE_TO_CAMERA
from landmarks.schemes import Scheme
from landmarks.signals import (
    HIDDEN_LID_SHARE,
    MOST_OPEN,
    SHARPNESS,
    OpennessTable,
    PoseTable,
    openness_table,
    pose_table,
)
from training.export.onnx_graph import Graph, Tensor, concat, degrees_of, floats, integers
from training.student import Student

# (a @ _CROSS).reshape(3, 3) takes a row b to the cross product of a and b.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)
_TINY = 1e-12


def _aim_at(rays: Tensor) -> Tensor:
    """(3, 3): the axes, as rows, of a camera that is aimed at the middle of (K, 3) rays."""
    halfway = rays.reduce("Sum", 0).op("LpNormalization") + floats([0, 0, 1])
    column = (halfway / halfway.take(integers(2), axis=1) * [-1, -1, 1]).reshape(3, 1)
    return column * halfway + floats(np.diag([1, 1, -1]))


def _axes(projection: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A scaled (2, 3) projection -> the (1, 3) directions right, down and away, and the scale."""
    right, down = projection.op("LpNormalization").split(2)
    away = down @ (right @ floats(_CROSS)).reshape(3, 3)
    return right, down, away, projection.reduce("L2") * 0.5**0.5


def _best_view(seen: Tensor, table: PoseTable) -> Tensor:
    """The scaled (2, 3) projection that takes the mean face nearest to (K, 2) points, with no perspective."""
    views = seen.graph.tensor(floats(table.views.reshape(-1, 6).T))
    centred = seen - seen.reduce("Mean", 0)
    matches = (centred.op("Gemm", floats(table.face), transA=1).reshape(1, 6) @ views).reshape(2, -1)
    upright, rolled = (matches * matches).split(2)
    weights = ((upright + rolled) / (centred.reduce("SumSquare") / SHARPNESS + _TINY)).op("Softmax")
    return (matches * weights).reshape(1, -1).op("Gemm", views, transB=1).reshape(2, 3)


def _angles(rotation: Tensor) -> Tensor:
    """`landmarks.pose.angles_of`, for a rotation into the camera's frame."""
    entries = (rotation * floats(np.diag(FACE_TO_CAMERA)[:, None])).reshape(9)
    sines = entries.take(integers(6, 7, 3)) * [1, -1, 1]
    cosines = concat([entries.take(integers(7, 8)).reduce("L2"), entries.take(integers(8, 0))])
    return degrees_of(cosines, sines)


def _pose(points: Tensor, camera: Tensor, table: PoseTable) -> tuple[Tensor, Tensor, Tensor]:
    """The angles, the position, and the points that this pose hides."""
    offsets = (points.take(table.indices) - camera.slice(1, 3)) / camera.slice(0, 1)
    rays = offsets.op("Pad", integers(0, 0, 0, 1), 1)
    aim = _aim_at(rays)
    aimed = rays.op("Gemm", aim, transB=1)
    seen = aimed.slice(0, 2, axis=1) / aimed.slice(2, 3, axis=1)

    # An affine fit tells each point's depth, which undoes the perspective (as in POSIT).
    _, _, away, scale = _axes(seen.op("Gemm", floats(table.inverse), transA=1))
    depths = points.graph.tensor(floats(table.face)).op("Gemm", away * scale, [1], transB=1)
    right, down, away, scale = _axes(_best_view(seen * depths, table))

    rotation = aim.op("Gemm", concat([right, down, away]), transA=1)
    position = (aim.slice(2, 3) / (scale + _TINY)).reshape(3) - rotation @ floats(table.centre)
    yaw_sine = away.take(np.array(0), axis=1)
    hidden = yaw_sine * floats(table.sides) > floats(table.limits)
    return _angles(rotation), position, hidden


def _openness(points: Tensor, table: OpennessTable) -> Tensor:
    """(3,): of the left eye, the right eye and the mouth."""

    def applied(weights: Array) -> Tensor:
        """Complex (3, L) weights on the points -> (3, 2)."""
        on_x_and_y = np.stack([weights, 1j * weights], -1).reshape(3, -1)
        matrix = np.stack([on_x_and_y.real, on_x_and_y.imag], 1).reshape(6, -1)
        return (points.reshape(1, -1) @ floats(matrix.T)).reshape(3, 2)

    units = applied(table.units)
    along = (applied(table.gaps) * units).reduce("Sum", 1, keepdims=False)
    ratios = along / (units.reduce("SumSquare", 1, keepdims=False) + _TINY)
    return (ratios - floats(table.shut)).op("Clip", 0, MOST_OPEN)


def signals_graph(scheme: Scheme, mean_face: bool, hidden_points: bool) -> bytes:
    """`mean_face` allows the research-only mean face. With `hidden_points`, the model says which points are hidden.

    The output of a signal that cannot be told is empty.
    """
    graph = Graph("signals")
    points = graph.input("points", np.float32, [len(scheme), 2])
    camera = graph.input("camera", np.float32, [3])
    hidden_by_model = graph.input("hidden_by_model", bool, [len(scheme)])
    nothing = graph.tensor(np.zeros(0, np.float32))

    of_pose = pose_table(scheme) if mean_face else None
    angles, position, hidden = _pose(points, camera, of_pose) if of_pose else (nothing, nothing, nothing)
    if hidden_points:
        hidden = hidden_by_model

    table = openness_table(scheme)
    openness = _openness(points, table)
    unseen = graph.tensor(floats(~table.known[:2]))
    if hidden is not nothing:
        unseen = unseen + hidden.cast(np.float32) @ floats(table.lids.T)
    eyes = (unseen < HIDDEN_LID_SHARE).where(openness.slice(0, 2), np.nan)

    outputs = {
        "pose": (angles, 3),
        "position": (position, 3),
        "eye_openness": (eyes if table.known[:2].any() else nothing, 2),
        "mouth_openness": (openness.slice(2, 3) if table.known[2] else nothing, 1),
        "hidden": (hidden, len(scheme)),
    }
    for name, (value, length) in outputs.items():
        graph.output(name, value, [0 if value is nothing else length])
    return graph.serialised(
        "A face's points, the camera (focal length, centre x, centre y; in pixels) and the points that the model calls "
        "hidden -> its pose (yaw, pitch, roll; in degrees), its position, its hidden points, and how open "
        "its eyes and mouth are."
    )


def may_use_mean_face(student: Student) -> bool:
    """A student that was trained without the research-only mean face ships without it, and so with no pose."""
    return bool(student.info.get("mean_face", True))


def signals_of(student: Student) -> bytes:
    """The serialised `signals_graph` for a student's scheme and tags."""
    return signals_graph(student.scheme, may_use_mean_face(student), student.tags.hidden_points)
