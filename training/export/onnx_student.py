"""A landmark model as one ONNX graph, from a picture's bytes, a box and a roll to points: `Student.fit`, unrolled.

Every kind gets the same inputs and outputs, and computes in float32 alone. A shape here is (2, L).
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from landmarks.arrays import Array
from landmarks.geometry import box_centre, box_sides
from landmarks.schemes import Scheme
from training.cascade.model import CascadeStudent
from training.cascade.routes import flat
from training.cnn.model import CnnStudent
from training.cnn.settings import FACE_SHARE, PATCH
from training.export.onnx_cascade import run_cascade, similarity_weights
from training.export.onnx_graph import Graph, Tensor, concat, degrees_of, floats
from training.export.onnx_patch import Crop, cut, tone
from training.export.onnx_signals import signals_of
from training.export.onnx_smoother import smoother_graph
from training.student import SMALLEST_BOX

# The picture and a box in it -> the shape, upright and in units of the box's side from its centre; the log odds of
# a face; and the (L,) hidden points.
Locate = Callable[[Tensor, Crop], tuple[Tensor, Tensor, Tensor]]


def _rotation(cosine: Tensor, sine: Tensor) -> Tensor:
    """Counter-clockwise, in a picture whose y runs down."""
    return concat([cosine, sine, sine * -1, cosine]).reshape(2, 2)


def _box_and_roll(shape: Tensor, mean: Array, outline: Array) -> tuple[Tensor, Tensor]:
    """`Student.box_and_roll`, of a shape in pixels."""
    centred = (shape - shape.reduce("Mean", 1)).reshape(1, -1)
    direction = (centred @ similarity_weights(flat(mean - mean.mean(0)))[:, :2]).reshape(2) + 1e-9
    cosine, sine = direction.op("LpNormalization").split(2)
    rotation = _rotation(cosine, sine)
    upright = rotation.op("Gemm", shape, transA=1)
    low, high = upright.reduce("Min", 1), upright.reduce("Max", 1)
    side = ((high - low).reduce("L2") / max(float(np.hypot(*box_sides(outline))), 1e-9)).op("Max", SMALLEST_BOX)
    centre = rotation @ ((low + high) / 2 + side * floats(0.5 - box_centre(outline))[:, None])
    return concat([centre - side / 2, centre + side / 2]).reshape(4), degrees_of(cosine, sine)


def run_network(
    network: bytes, size: int, face_share: float, normalise: bool, image: Tensor, crop: Crop
) -> tuple[Tensor, Tensor, Tensor]:
    """`Locate`, by a graph from a `patch` of that size to its `points` and the log odds `hidden` and `held`."""
    patch = tone(cut(image, crop, size, face_share), size, normalise).reshape(1, 1, size, size)
    outputs = image.graph.embed(onnx.load_from_string(network), patch)
    shape = (outputs["points"].reshape(-1, 2).transposed() - (size - 1) / 2) / (face_share * size)
    return shape, outputs["held"].reshape(1), outputs["hidden"].reshape(-1) > 0


def landmark_graph(locate: Locate, mean: Array, outline: Array) -> bytes:
    """`mean` is the (L, 2) mean shape and `outline` a usual face's `x0 y0 x1 y1`, in the units of a square box."""
    graph = Graph("landmarks")
    image = graph.input("image", np.uint8, ["height", "width", "channels"])
    crop = Crop.of(graph.input("box", np.float32, [4]), graph.input("roll", np.float32, [1]))
    upright, log_odds, hidden = locate(image, crop)
    shape = (_rotation(crop.cosine, crop.sine) * crop.side) @ upright + (crop.corner + crop.centre).reshape(2, 1)
    next_box, next_roll = _box_and_roll(shape, mean, outline)
    graph.output("points", shape.transposed(), [len(mean), 2])
    graph.output("confidence", log_odds.op("Sigmoid"), [1])
    graph.output("next_box", next_box, [4])
    graph.output("next_roll", next_roll, [1])
    graph.output("hidden", hidden, [len(mean)])
    return graph.serialised(
        "uint8 grey, RGB or RGBA, a box (x0 y0 x1 y1) and a roll (degrees, counter-clockwise) -> the points, the "
        "chance that they are on a face, the box and roll to start from in the next frame, and the hidden points."
    )


def _with_every_input(network: bytes) -> bytes:
    """ONNX Runtime's mobile checker takes a Resize's omitted region for an input of unknown shape."""
    model = onnx.load_from_string(network)
    for node in model.graph.node:
        if node.op_type == "Resize" and not node.input[1]:
            node.input[1] = f"{node.output[0]}_region"
            model.graph.initializer.append(onnx.numpy_helper.from_array(floats([]), node.input[1]))
    return bytes(model.SerializeToString())


def write_files(folder: Path, files: dict[str, bytes]) -> list[Path]:
    """Write each file's bytes into a folder, which is made if need be, and return the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def write_graphs(folder: Path, scheme: Scheme, graphs: dict[str, bytes]) -> list[Path]:
    """These graphs by their file names, the smoother, and what the points are called and how they are joined."""
    layout = json.dumps({"names": scheme.points, "lines": scheme.lines}).encode()
    return write_files(folder, graphs | {"smoother.onnx": smoother_graph(scheme), "points.json": layout})


def write(student: CascadeStudent | CnnStudent, folder: Path) -> list[Path]:
    """Write the student's ONNX graphs into a folder, and return the paths."""
    locate: Locate
    if isinstance(student, CnnStudent):
        locate = partial(run_network, student.graph, PATCH, FACE_SHARE, True)
        plain = {"student_plain.onnx": _with_every_input(student.graph)}
    else:
        locate = partial(run_cascade, student)
        plain = {}
    graphs = {
        "student.onnx": landmark_graph(locate, student.mean, student.outline),
        "signals.onnx": signals_of(student),
    }
    return write_graphs(folder, student.scheme, graphs | plain)
