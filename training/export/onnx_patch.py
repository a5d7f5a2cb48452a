"""`cascade.patch` in ONNX operators: the cut, its tone and its planes.

A cascade turns a difference of one grey level into another path, so every rounding is the kernels' own. Whole numbers
are held in float32, which is exact for them. There is no float64, which WebGPU builds lack, so positions are counted
from a pixel near the face and levels from one near their mean.
"""

from dataclasses import dataclass

import numpy as np
from onnx import GraphProto

from training.cascade.patch import COARSE_STEP
from training.export.onnx_graph import END, Graph, Tensor, concat, floats, integers

_SIXTEENTHS = 16
_LUMA = np.array([[77, 150, 29]], np.float32) / 256


def _in_sixteenths(positions: Tensor) -> Tensor:
    return (positions * _SIXTEENTHS).op("Floor") / _SIXTEENTHS


def _taps(start: Tensor, along: Tensor, across: Tensor | None, step: Tensor, limit: Tensor) -> tuple[Tensor, Tensor]:
    """One picture axis: the two taps (2, ...) at each position, and their weights, which are 0 outside the picture."""
    graph = along.graph
    is_fine = graph.tensor(step) < COARSE_STEP
    half = 0.5 / _SIXTEENTHS
    spaced = graph.tensor(step) * [-0.25, 0.25] + 0.5
    positions = _in_sixteenths(along + is_fine.where(graph.tensor([half, 1 + half]), spaced).reshape(2, 1, 1))
    positions = positions + start
    if across:
        positions = positions + _in_sixteenths(across + half)
    taps = positions.op("Floor")
    inside = taps.op("Clip", 0, limit.reshape() - 1)
    slope = is_fine.where(graph.tensor([-1, 1]), 0).reshape(2, 1, 1)
    base = is_fine.where(graph.tensor([1, 0]), 0.5).reshape(2, 1, 1)
    weights = (positions - taps) * slope + base
    return inside.cast(np.int32), weights * inside.equals(taps).cast(np.float32)


def _grey(colours: Tensor) -> Tensor:
    """uint8 red, green and blue, each in a block of its own -> flat grey levels."""
    return (colours.graph.tensor(_LUMA) @ colours.cast(np.float32).reshape(3, -1) + 0.5).op("Floor")


def _sum_of_two(taps: Tensor, axis: int) -> Tensor:
    first, second = taps.split(2, axis)
    return first + second


@dataclass(frozen=True)
class Crop:
    """A rolled box."""

    corner: Tensor  # (2,) a whole pixel near it
    centre: Tensor  # (2,) from that pixel
    sides: Tensor  # (2,)
    side: Tensor  # (1,) of the square of the same area
    cosine: Tensor  # (1,) of the roll
    sine: Tensor

    @classmethod
    def of(cls, box: Tensor, degrees: Tensor) -> "Crop":
        """The crop of a box (x0, y0, x1, y1) in pixels, rolled by `degrees`."""
        low, high = box.split(2)
        corner = low.op("Floor")
        sides = high - low
        angle = degrees * (np.pi / 180)
        centre = low - corner + sides / 2
        return cls(corner, centre, sides, sides.reduce("Prod").op("Sqrt"), angle.op("Cos"), angle.op("Sin"))


class _Cutter:
    """Writes one way of cutting into a graph of its own."""

    def __init__(self, name: str, image: Tensor, crop: Crop, size: int, face_share: float) -> None:
        self.graph = Graph(name, image.graph)
        self.size = size
        self.image = self.graph.tensor(image)
        self.step = self.graph.tensor(crop.side) / (face_share * size)  # picture pixels to a patch pixel
        self.cosine, self.sine = map(self.graph.tensor, (crop.cosine, crop.sine))
        self.left, self.top = self.graph.tensor(crop.corner).split(2)
        self.x, self.y = self.graph.tensor(crop.centre).split(2)
        self.offsets = self.step * floats(np.arange(size) - (size - 1) / 2)
        self.height, self.width = self.image.shape(0, 2).cast(np.float32).split(2)
        self.channels = self.image.shape(2, 3).cast(np.int32)
        # A grey picture's one channel is read three times.
        self.colour_offsets = (self.channels - 1).op("Min", np.arange(3, dtype=np.int32)).reshape(3, 1)

    def _finished(self, levels: Tensor) -> GraphProto:
        self.graph.output(f"{self.graph.name}_levels", levels.reshape(self.size, self.size) * 256, [self.size] * 2)
        return self.graph.proto()

    def rolled(self) -> GraphProto:
        size = self.size
        of_column, of_row = self.offsets.reshape(1, size), self.offsets.reshape(size, 1)
        columns, column_weights = _taps(
            self.left, self.x + self.cosine * of_column, self.sine * of_row, self.step, self.width
        )
        rows, row_weights = _taps(
            self.top, self.y + self.cosine * of_row, self.sine * of_column * -1, self.step, self.height
        )
        row_starts = rows * (self.width.cast(np.int32) * self.channels)
        starts = row_starts.reshape(2, 1, -1) + (columns * self.channels).reshape(1, 2, -1)
        colours = self.image.reshape(-1).op("GatherElements", (starts.reshape(1, -1) + self.colour_offsets).reshape(-1))
        lines = _sum_of_two(_grey(colours).reshape(2, 2, size, size) * column_weights, 1)
        return self._finished(_sum_of_two(lines.reshape(2, size, size) * row_weights, 0))

    def upright(self) -> GraphProto:
        """The same with no roll, several times as fast: whole rows are copied, and then whole columns."""
        size = self.size
        columns, column_weights = _taps(self.left, self.x + self.offsets, None, self.step, self.width)
        rows, row_weights = _taps(self.top, self.y + self.offsets, None, self.step, self.height)
        top, bottom = rows.reduce("Min").reshape(1), rows.reduce("Max").reshape(1) + 1
        starts = columns * self.channels
        left, right = starts.reduce("Min").reshape(1), starts.reduce("Max").reshape(1) + self.channels
        region = self.image.op("Flatten").op("Slice", concat([top, left]), concat([bottom, right]))
        by_column = region.take((rows - top).reshape(-1)).transposed()
        colours = by_column.take((starts - left).reshape(1, -1) + self.colour_offsets)
        lines = _sum_of_two(_grey(colours).reshape(2, size, -1) * column_weights.reshape(2, size, 1), 0)
        return self._finished(_sum_of_two(lines * row_weights.reshape(-1), 2).reshape(size, size).transposed())


def cut(image: Tensor, crop: Crop, size: int, face_share: float) -> Tensor:
    """(S, S) grey levels, times 256. The box takes `face_share` of the side."""
    return crop.sine.equals(0).op(
        "If",
        dtype=np.float32,
        then_branch=_Cutter("upright", image, crop, size, face_share).upright(),
        else_branch=_Cutter("rolled", image, crop, size, face_share).rolled(),
    )


def tone(levels: Tensor, size: int, normalise: bool) -> Tensor:
    """A patch (size, size) of 256ths of a grey level as whole levels, normalised by its middle if asked."""
    if not normalise:
        return ((levels + 128) / 256).op("Floor")
    margin = size * 9 // 32
    middle = levels.slice(margin, size - margin).slice(margin, size - margin, axis=1)
    rough = middle.reduce("Mean").op("Round")
    rest = middle - rough
    shift = rest.reduce("Mean")
    deviation = ((rest * rest).reduce("Mean") - shift * shift).op("Max", 0).op("Sqrt")
    knee = deviation * 2.5 + 128
    centred = levels - (rough + shift)
    return (centred * 127 / (centred.op("Abs") + knee) + 128).op("Floor")


def _smooth(planes: Tensor, reach: int) -> Tensor:
    """[1 2 1] along flat (N, 1, S * S) planes, whose ends stay as they are."""
    kernel = np.array([[[0.25, 0.5, 0.25]]], np.float32)
    middle = planes.op("Conv", kernel, [0.5], dilations=[reach]).op("Floor")
    return concat([planes.slice(0, reach, axis=2), middle, planes.slice(-reach, END, axis=2)], axis=2)


def _blur(planes: Tensor, size: int, *reaches: int) -> Tensor:
    for reach in reaches:
        planes = _smooth(_smooth(planes, reach), reach * size)
    return planes


def _edges(plane: Tensor, reach: int) -> Tensor:
    differences = (plane.slice(2 * reach, END, axis=2) - plane.slice(0, -2 * reach, axis=2)).op("Abs")
    return (differences.op("Clip", 0, 63) * 4).op("Pad", integers(0, 0, reach, 0, 0, reach))


def planes(grey: Tensor, size: int) -> Tensor:
    """(4, S * S): sharp, soft, vertical edges, horizontal edges."""
    sharp = _blur(grey.reshape(1, 1, -1), size, 1)
    edges = _blur(concat([_edges(sharp, 1), _edges(sharp, size)]), size, 1, 2)
    return concat([sharp, _blur(sharp, size, 2, 3), edges]).reshape(4, -1)
