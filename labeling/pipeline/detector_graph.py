"""A detector as one ONNX graph, from a picture's bytes to boxes. Ours and YuNet get the same inputs and outputs."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
from onnx import ModelProto

from landmarks.detector_boxes import LARGEST, LOG_OFFSET, MAPPINGS, PLAIN_SIDE, SMALLEST, STRIDE, TYPICAL
from training.export.onnx_graph import Graph, Tensor, concat, degrees_of, floats, integers

_MIN_SCORE = 0.12  # low, since a landmark model verifies each detection
_NMS_IOU = 0.4
_MAX_DETECTIONS = 300
_MAX_ENLARGEMENT = 2
_COLUMNS = 7  # of a detection: x0, y0, x1, y1, the cosine and sine of its roll, and its score
_LUMA = (0.299, 0.587, 0.114)
_BGR = ((0, 0, 1), (0, 1, 0), (1, 0, 0))
_YUNET_STRIDES = (8, 16, 32)
_YUNET_MIN_SCORE = 0.5
_X_THEN_Y = integers(1, 0)


def _resized(planes: Tensor, sides: Tensor) -> Tensor:
    sizes = concat([planes.shape(0, 2), sides.op("Round").op("Max", 1).cast(np.int64)])
    return planes.op("Resize", None, None, sizes, mode="linear", antialias=1)


def _scaled(image: Tensor, scale: Tensor, mixes: tuple[tuple[float, ...], ...]) -> Tensor:
    """(1, len(mixes), h, w): each plane is a mix of red, green and blue.

    Of a large picture only two or three pixels a side of each new pixel are read. Whole rows are gathered, twice,
    which is several times as fast as a slice with steps.
    """
    sides = image.shape(0, 2).cast(np.float32)
    step = (scale.op("Reciprocal") / 2).op("Floor").op("Min", sides.reduce("Min")).op("Max", 1).cast(np.int64).reshape()
    rows, columns = ((step / 2).op("Range", image.shape(axis, axis + 1).reshape(), step) for axis in (0, 1))
    channels = image.shape(2, 3)
    colours = columns * channels + (channels - 1).op("Min", integers(0, 1, 2)).reshape(3, 1)  # grey is read thrice
    thinned = image.op("Flatten").take(rows).transposed().take(colours)
    planes = image.graph.tensor(floats(mixes)) @ thinned.cast(np.float32).reshape(3, -1)
    shape = concat([image.graph.tensor(integers(1, len(mixes))), thinned.shape(1, 3)])
    return _resized(planes.op("Reshape", shape), (sides * scale).take(_X_THEN_Y)).op("Transpose", perm=[0, 1, 3, 2])


def _in_picture(centre: Tensor, sides: Tensor, level: Tensor, picture_sides: Tensor) -> Tensor:
    """(N, 2) centres and sides in a level's pixels -> (N, 4) boxes in the picture's."""
    scale = (level.graph.tensor(picture_sides) / level.shape(2, 4).cast(np.float32)).take(_X_THEN_Y)
    centre = (centre + 0.5) * scale - 0.5
    half = sides * scale / 2
    return concat([centre - half, centre + half], axis=1)


def _peaks(network: ModelProto, level: Tensor, picture_sides: Tensor) -> Tensor:
    """One level's (N, 7) local maxima."""
    maps = level.graph.embed(network, (level + LOG_OFFSET).op("Log"))["maps"]
    scores = maps.slice(0, 1, axis=1).op("Sigmoid")
    is_peak = scores.equals(scores.op("MaxPool", kernel_shape=[3, 3], pads=[1] * 4)) & (scores > _MIN_SCORE)
    cells = is_peak.op("Squeeze", integers(0, 1)).op("NonZero", dtype=np.int64).transposed()
    peaks = maps.op("Squeeze", integers(0)).op("Transpose", perm=[1, 2, 0]).op("GatherND", cells)

    centre = (cells.take(_X_THEN_Y, axis=1).cast(np.float32) + peaks.slice(1, 3, axis=1)) * STRIDE
    boxes = _in_picture(centre, peaks.slice(3, 4, axis=1).op("Exp") * TYPICAL, level, picture_sides)
    direction = peaks.slice(4, 6, axis=1) * [1, -1]  # the network's angle is clockwise
    return concat([boxes, direction, peaks.slice(0, 1, axis=1).op("Sigmoid")], axis=1)


def _pyramid(network: ModelProto, image: Tensor, scale: Tensor) -> Tensor:
    """The detections of all levels, each half the one before, until a face that overflows the picture would fit."""
    picture_sides = image.shape(0, 2).cast(np.float32)
    body = Graph("level", image.graph)
    body.input("level_number", np.int64, [])
    body.input("going", bool, [])
    level = body.input("level", np.float32, [1, 1, "level_height", "level_width"])
    so_far = body.input("so_far", np.float32, ["earlier", _COLUMNS])
    sides = level.shape(2, 4).cast(np.float32)
    body.output("goes_on", sides.reduce("Min", keepdims=False) > 0.8 * LARGEST, [])
    body.output("next_level", _resized(level, sides / 2), [1, 1, "next_height", "next_width"])
    body.output("with_these", concat([so_far, _peaks(network, level, picture_sides)]), ["later", _COLUMNS])
    start = [None, np.array(True), _scaled(image, scale, (_LUMA,)), np.zeros((0, _COLUMNS), np.float32)]
    return image.graph.node("Loop", start, [np.float32] * 2, body=body.proto())[1]


def _yunet(network: ModelProto, image: Tensor, scale: Tensor) -> Tensor:
    """YuNet's (N, 7) detections, with its boxes mapped to ours."""
    graph = image.graph
    level = _scaled(image, scale, _BGR)
    sides = level.shape(2, 4)
    padded_sides = (sides + (_YUNET_STRIDES[-1] - 1)) / _YUNET_STRIDES[-1] * _YUNET_STRIDES[-1]
    outputs = graph.embed(network, level.op("Pad", concat([graph.tensor(integers(*[0] * 6)), padded_sides - sides])))
    shift, stretch = MAPPINGS["YuNet"]
    found = []
    for stride in _YUNET_STRIDES:
        scores = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).op("Sqrt").reshape(-1)
        chosen = (scores > _YUNET_MIN_SCORE).op("NonZero", dtype=np.int64).take(np.array(0))
        columns = padded_sides.slice(1, 2) / stride
        cells = concat([part.op("Unsqueeze", integers(1)) for part in (chosen.op("Mod", columns), chosen / columns)], 1)
        offsets, log_sides = outputs[f"bbox_{stride}"].reshape(-1, 4).take(chosen).split(2, axis=1)
        box_sides = log_sides.op("Exp") * stride
        centre = (cells.cast(np.float32) + offsets) * stride + box_sides * shift
        boxes = _in_picture(centre, box_sides * stretch, level, image.shape(0, 2).cast(np.float32))
        points = outputs[f"kps_{stride}"].reshape(-1, 10).take(chosen)
        between_eyes = (points.slice(2, 4, axis=1) - points.slice(0, 2, axis=1)) * [1, -1]
        found.append(concat([boxes, between_eyes, scores.take(chosen).op("Unsqueeze", integers(1))], axis=1))
    return concat(found)


def _whole(search: Callable[[Tensor, Tensor], Tensor]) -> bytes:
    """`search` takes the picture and its scale to (N, 7) detections."""
    graph = Graph("detector")
    image = graph.input("image", np.uint8, ["height", "width", "channels"])
    min_face = graph.input("min_face", np.float32, [1])
    found = search(image, (graph.tensor(SMALLEST + 2) / min_face).op("Min", _MAX_ENLARGEMENT))

    boxes = found.slice(0, 4, axis=1).op("Unsqueeze", integers(0))
    scores = found.slice(6, 7, axis=1).transposed().op("Unsqueeze", integers(0))
    chosen = boxes.op("NonMaxSuppression", scores, integers(_MAX_DETECTIONS), [_NMS_IOU], dtype=np.int64)
    found = found.take(chosen.take(np.array(2), axis=1))
    cosine, sine, score = (found.take(np.array(column), axis=1) for column in (4, 5, 6))
    graph.output("boxes", found.slice(0, 4, axis=1), ["faces", 4])
    graph.output("rolls", degrees_of(cosine, sine), ["faces"])
    graph.output("scores", score, ["faces"])
    return graph.serialised(
        "uint8 grey, RGB or RGBA and the smallest face wanted, in pixels -> each detection's box (x0 y0 x1 y1), "
        "roll (degrees, counter-clockwise) and score, the best first."
    )


def detector_graph(network: bytes) -> bytes:
    """Around our network's graph: the pyramid, the decoding and non-maximum suppression."""
    return _whole(partial(_pyramid, onnx.load_from_string(network)))


def yunet_graph(network: bytes) -> bytes:
    """The same around YuNet's own file."""
    return _whole(partial(_yunet, onnx.load_from_string(network)))


def plain_detector_graph(network: bytes) -> bytes:
    """Our network alone, at one size, for runtimes and accelerators that take no loops or varying shapes."""
    graph = Graph("detector network")
    log_grey = graph.input("log_grey", np.float32, [1, 1, PLAIN_SIDE, PLAIN_SIDE])
    cells = PLAIN_SIDE // STRIDE
    graph.output("maps", graph.embed(onnx.load_from_string(network), log_grey)["maps"], [1, 6, cells, cells])
    return graph.serialised(f"ln(grey + {LOG_OFFSET}) -> a heatmap of faces, with their places, sizes and rolls.")
