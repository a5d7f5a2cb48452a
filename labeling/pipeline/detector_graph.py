"""The detector as one ONNX graph, from a picture's bytes to boxes: pyramid, contrast, network, decoding and NMS."""

from pathlib import Path

import numpy as np

from landmarks.arrays import Array
from landmarks.detector_boxes import LARGEST, SMALLEST, STRIDE, TYPICAL
from training.export.onnx_graph import END, Graph, Tensor, concat, degrees_of, integers
from training.model_file import read_model

_MIN_SCORE = 0.12
_NMS_IOU = 0.4
_MAX_CANDIDATES = 300
_MAX_ENLARGEMENT = 2
_LUMA = (0.299, 0.587, 0.114)
_BATCH_NORM_EPSILON = 1e-5
_COLUMNS = 7  # of a candidate: x0, y0, x1, y1, the cosine and sine of its roll, and its score


def _conv(x: Tensor, arrays: dict[str, Array], conv: str, norm: str, stride: int = 1, dilation: int = 1) -> Tensor:
    """A convolution with its batch normalisation folded in."""
    scale = arrays[f"{norm}.weight"] / np.sqrt(arrays[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
    weight = (arrays[f"{conv}.weight"] * scale[:, None, None, None]).astype(np.float32)
    bias = (arrays[f"{norm}.bias"] - arrays[f"{norm}.running_mean"] * scale).astype(np.float32)
    pad = dilation * (weight.shape[-1] // 2)
    return x.op("Conv", weight, bias, strides=[stride] * 2, dilations=[dilation] * 2, pads=[pad] * 4)


def _network(x: Tensor, arrays: dict[str, Array]) -> Tensor:
    """`networks.finder.Finder`, from its stored arrays."""
    x = _conv(x, arrays, "resnet.conv1", "resnet.bn1", stride=2).op("Relu")
    x = x.op("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in ("resnet.layer1.0", "resnet.layer1.1", "resnet.layer2.0", "resnet.layer2.1"):
        stride = 2 if f"{block}.downsample.0.weight" in arrays else 1
        shortcut = _conv(x, arrays, f"{block}.downsample.0", f"{block}.downsample.1", stride) if stride > 1 else x
        x = _conv(x, arrays, f"{block}.conv1", f"{block}.bn1", stride).op("Relu")
        x = (_conv(x, arrays, f"{block}.conv2", f"{block}.bn2") + shortcut).op("Relu")
    x = _conv(x, arrays, "head.0.0", "head.0.1", dilation=2).op("Relu")
    x = _conv(x, arrays, "head.1.0", "head.1.1").op("Relu")
    return x.op("Conv", arrays["head.2.weight"].astype(np.float32), arrays["head.2.bias"].astype(np.float32))


def _blurred(x: Tensor) -> Tensor:
    """Two 9x9 box filters, as one triangle along each axis. Its weights are rescaled where it overhangs the edge."""
    triangle = np.convolve(np.ones(9), np.ones(9)).astype(np.float32)
    for axis, shape, pads in ((2, (1, 1, -1, 1), [8, 0, 8, 0]), (3, (1, 1, 1, -1), [0, 8, 0, 8])):
        ones = x.graph.tensor(1).op("Expand", x.shape(axis, axis + 1)).reshape(*shape)
        kernel = triangle.reshape(shape)
        x = x.op("Conv", kernel, pads=pads) / ones.op("Conv", kernel, pads=pads)
    return x


def _local_contrast(grey: Tensor) -> Tensor:
    """`networks.finder.local_contrast`."""
    levels = (grey + 6).op("Log")
    levels = levels - _blurred(levels)
    return levels / (_blurred(levels.op("Abs")) * 1.3 + 0.02)


def _resized(grey: Tensor, sides: Tensor) -> Tensor:
    sizes = concat([grey.graph.tensor(integers(1, 1)), sides.op("Round").op("Max", 1).cast(np.int64)])
    return grey.op("Resize", None, None, sizes, mode="linear", antialias=1)


def _grey(pixels: Tensor) -> Tensor:
    """uint8 (H, W, 1, 3 or 4) -> float32 (H, W, 1)."""
    channels = pixels.shape(2, 3)
    by_channels = np.array([[1, 0, 0, 0]] * 3 + [[*_LUMA, 0]] * 2, np.float32)
    weights = pixels.graph.tensor(by_channels).take(channels).op("Slice", integers(0), channels, integers(1))
    return pixels.cast(np.float32) @ weights.reshape(-1, 1)


def _first_level(image: Tensor, scale: Tensor) -> Tensor:
    """(1, 1, h, w) grey. Of a large picture only two or three pixels a side of each new pixel are read."""
    sides = image.shape(0, 2).cast(np.float32)
    step = (scale.op("Reciprocal") / 2).op("Floor").op("Min", sides.reduce("Min")).op("Max", 1)
    steps = step.op("Expand", integers(2)).cast(np.int64)
    thinned = image.op("Slice", steps / 2, integers(END, END), integers(0, 1), steps)
    grey = _grey(thinned).op("Squeeze", integers(2)).op("Unsqueeze", integers(0, 1))
    return _resized(grey, sides * scale)


def _candidates(level: Tensor, picture_sides: Tensor, arrays: dict[str, Array]) -> Tensor:
    """One level's (N, 7) local maxima, in the picture's pixels."""
    maps = _network(_local_contrast(level), arrays)
    scores = maps.slice(0, 1, axis=1).op("Sigmoid")
    is_peak = scores.equals(scores.op("MaxPool", kernel_shape=[3, 3], pads=[1] * 4)) & (scores > _MIN_SCORE)
    cells = is_peak.op("Squeeze", integers(0, 1)).op("NonZero", dtype=np.int64).transposed()
    peaks = maps.op("Squeeze", integers(0)).op("Transpose", perm=[1, 2, 0]).op("GatherND", cells)

    x_then_y = integers(1, 0)
    scale = (level.graph.tensor(picture_sides) / level.shape(2, 4).cast(np.float32)).take(x_then_y)
    in_level = (cells.take(x_then_y, axis=1).cast(np.float32) + peaks.slice(1, 3, axis=1)) * STRIDE
    centre = (in_level + 0.5) * scale - 0.5
    half = peaks.slice(3, 4, axis=1).op("Exp") * scale * (TYPICAL / 2)
    direction = peaks.slice(4, 6, axis=1) * [1, -1]  # the network's angle is clockwise
    return concat([centre - half, centre + half, direction, peaks.slice(0, 1, axis=1).op("Sigmoid")], axis=1)


def _pyramid(first: Tensor, picture_sides: Tensor, arrays: dict[str, Array]) -> Tensor:
    """The candidates of all levels, each half the one before, until a face that overflows the picture would fit."""
    body = Graph("level", first.graph)
    body.input("level_number", np.int64, [])
    body.input("going", bool, [])
    level = body.input("level", np.float32, [1, 1, "level_height", "level_width"])
    so_far = body.input("so_far", np.float32, ["earlier", _COLUMNS])
    sides = level.shape(2, 4).cast(np.float32)
    body.output("goes_on", sides.reduce("Min", keepdims=False) > 0.8 * LARGEST, [])
    body.output("next_level", _resized(level, sides / 2), [1, 1, "next_height", "next_width"])
    body.output("with_these", concat([so_far, _candidates(level, picture_sides, arrays)]), ["later", _COLUMNS])
    start = [None, np.array(True), first, np.zeros((0, _COLUMNS), np.float32)]
    return first.graph.node("Loop", start, [np.float32] * 2, body=body.proto())[1]


def detector_graph(path: Path) -> bytes:
    arrays = read_model(path, "detector").arrays
    graph = Graph("detector")
    image = graph.input("image", np.uint8, ["height", "width", "channels"])
    min_face = graph.input("min_face", np.float32, [1])
    scale = (graph.tensor(SMALLEST + 2) / min_face).op("Min", _MAX_ENLARGEMENT)
    found = _pyramid(_first_level(image, scale), image.shape(0, 2).cast(np.float32), arrays)

    boxes = found.slice(0, 4, axis=1).op("Unsqueeze", integers(0))
    scores = found.slice(6, 7, axis=1).transposed().op("Unsqueeze", integers(0))
    chosen = boxes.op("NonMaxSuppression", scores, integers(_MAX_CANDIDATES), [_NMS_IOU], dtype=np.int64)
    found = found.take(chosen.take(np.array(2), axis=1))
    cosine, sine, score = (found.take(np.array(column), axis=1) for column in (4, 5, 6))
    graph.output("boxes", found.slice(0, 4, axis=1), ["faces", 4])
    graph.output("rolls", degrees_of(cosine, sine), ["faces"])
    graph.output("scores", score, ["faces"])
    return graph.serialised(
        "uint8 grey, RGB or RGBA and the smallest face wanted, in pixels -> each candidate's box (x0 y0 x1 y1), "
        "roll (degrees, counter-clockwise) and score, the best first."
    )
