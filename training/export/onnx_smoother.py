"""One step of steadying a tracked face, as an ONNX graph. Python and JavaScript both run it.

A model's noise can be as large as a lid's movement, so points cannot tell a blink from jitter, but pixels can. The
pixels around the points (the probes) carry them along with the head, without lag. A feature whose pixels have then
changed is taken as measured, at once; one whose pixels have not is averaged. A shape here is (2, L).
"""

from dataclasses import dataclass

import numpy as np

from landmarks.schemes import Scheme
from training.export.onnx_graph import Graph, Tensor, concat, floats, integers
from training.tracking import feature_numbers, head_points

# Distances are shares of the face's size.
CALM_GAIN = 0.08  # the share of a new measurement that is taken while a feature's pixels stay the same
BOX_GAIN = 0.3  # the same for the box and the roll
SETTLING = 0.9  # a feature's gain falls no faster than this, so that a blink is followed to its end
PROBE_SPACING = 0.02  # of the 3x3 pixels that are watched around each point
CHANGE_OF_NOISE = 2.8  # times the typical squared change of those pixels, which stands for the camera's noise
LEAST_NOISE = 0.3  # of rounding to whole grey levels
NOISE_RISE = 1.05  # the most by which that noise is taken to grow in a frame
CHANGE_OF_CONTRAST = 0.015  # the share of its contrast by which a feature's pixels change when it is a little misplaced
OUTLYING = 0.1  # pixels that have changed by this share of the face's contrast count half in lining up the head
FAINTEST = 14  # with no more contrast than this many times the noise, a blink may go unseen, so nothing is smoothed
LEAP = 0.05  # points that the model puts further off are followed, whatever the pixels say

_PROBES = PROBE_SPACING * np.mgrid[-1:2, -1:2][::-1].reshape(2, 9, 1)
_PROBE_MEAN = np.full((1, 9), 1 / 9)
_DIFFERENCES = np.asarray(np.gradient(np.eye(3), axis=1)) / PROBE_SPACING
_PROBE_SLOPES = np.vstack([np.kron(np.eye(3), _DIFFERENCES).T, np.kron(_DIFFERENCES, np.eye(3)).T])
_LESS_MIDDLE = np.eye(9) - np.eye(9)[4]
_ZOOM_AND_ROLL = np.array([[1, 0, 0, 1], [0, -1, 1, 0]])  # their effects on a position, as flat 2x2 matrices
_UNKNOWN_NOISE = 1e6


@dataclass(frozen=True)
class _State:
    """What is carried from frame to frame, as one flat vector. It is all zeros before the first."""

    points: Tensor
    probes: Tensor  # where each point is watched
    pixels: Tensor  # what was there when its feature last changed
    gains: Tensor
    box: Tensor
    roll: Tensor
    velocity: Tensor
    noise: Tensor
    started: Tensor

    @classmethod
    def input(cls, graph: Graph, points: int, features: int) -> tuple["_State", int]:
        """The state's parts, and its whole length."""
        shapes = [(2, points), (2, 9 * points), (9, points), (1, features), (4,), (1,), (2, 1), (1,), (1,)]
        lengths = [int(np.prod(shape)) for shape in shapes]
        flat = graph.input("state", np.float32, [sum(lengths)])
        parts = graph.node("Split", [flat, integers(*lengths)], [np.float32] * len(lengths))
        shaped = [part.reshape(*shape) if shape[1:] else part for part, shape in zip(parts, shapes, strict=True)]
        return cls(*shaped), sum(lengths)

    def flat(self) -> Tensor:
        points, probes, pixels, gains, velocity, noise = (
            part.reshape(-1) for part in (self.points, self.probes, self.pixels, self.gains, self.velocity, self.noise)
        )
        return concat([points, probes, pixels, gains, self.box, self.roll, velocity, noise, self.started])


class _Picture:
    """The green of an (H, W, C) picture, or its grey."""

    def __init__(self, image: Tensor) -> None:
        shape = image.shape(0, 3).cast(np.int32)
        channels = shape.slice(2, 3)
        self.bytes = image.reshape(-1)
        self.last = (shape.take(np.array([[1], [0]])).cast(np.float32) - 1.001).op("Max", 0)
        self.strides = concat([channels, channels * shape.slice(1, 2)]).reshape(2, 1)
        corners = image.graph.tensor(np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.int32))
        self.corners = corners @ self.strides + (channels - 1).op("Min", 1)
        self.end = shape.reduce("Prod") - 1

    def levels(self, places: Tensor) -> Tensor:
        """(2, N) positions -> (1, N) bilinear samples."""
        inside = places.op("Relu").op("Min", self.last)
        whole = inside.op("Floor")
        across, down = (inside - whole).split(2)
        column, row = (whole.cast(np.int32) * self.strides).split(2)
        indices = (column + row + self.corners).op("Min", self.end).reshape(-1)
        left, right = self.bytes.op("GatherElements", indices).cast(np.float32).reshape(4, -1).split(2)
        upper, lower = (left + across * (right - left)).split(2)
        return upper + down * (lower - upper)


def _squared(values: Tensor) -> Tensor:
    return values * values


class _Step:
    def __init__(self, graph: Graph, scheme: Scheme) -> None:
        self.graph = graph
        self.count = len(scheme)
        self.head = np.array(head_points(scheme))
        self.features = np.array(feature_numbers(scheme))
        members = self.features[:, None] == np.arange(self.features.max() + 1)
        self.feature_mean = floats(members / members.sum(0))
        self.probe_mean = graph.tensor(floats(_PROBE_MEAN))

        self.picture = _Picture(graph.input("image", np.uint8, ["height", "width", "channels"]))
        self.measured = graph.input("points", np.float32, [self.count, 2]).transposed()
        self.box = graph.input("box", np.float32, [4])
        self.roll = graph.input("roll", np.float32, [1])
        self.strength = graph.input("strength", np.float32, [1])
        self.last, self.state_length = _State.input(graph, self.count, members.shape[1])
        self.size = self.box @ floats([[-1], [0], [1], [0]])
        self.leap = _squared(self.size * LEAP)
        self.contrast = self.probe_mean @ _squared(graph.tensor(floats(_LESS_MIDDLE)) @ self.last.pixels) + LEAST_NOISE
        self.mean_contrast = self.contrast.reduce("Mean")

    def _follow_head(self) -> tuple[Tensor, Tensor, Tensor]:
        """From where the head was heading, or has leapt to, one Lucas-Kanade step on the probes' pixels.

        Returns the moved points, the moved probes and the head's velocity.
        """
        last = self.last
        head_mean = floats(np.isin(np.arange(self.count), self.head)[:, None] / len(self.head))
        centre = last.points @ head_mean
        shift = self.measured @ head_mean - centre
        velocity = ((shift - last.velocity).reduce("SumSquare") > self.leap).where(shift, last.velocity)

        own_probes = (self.head + self.count * np.arange(9)[:, None]).reshape(1, -1)
        places = last.probes.op("GatherElements", own_probes.repeat(2, 0), axis=1) + velocity
        pixels = last.pixels.reshape(1, -1).op("GatherElements", own_probes, axis=1).reshape(9, -1)
        misses = pixels - self.picture.levels(places).reshape(9, -1)
        slopes = self.graph.tensor(floats(_PROBE_SLOPES)) @ pixels / self.size
        along_x, along_y = slopes.split(2)
        arm_x, arm_y = (last.points - centre).take(self.head, axis=1).split(2)
        effects = concat([slopes, along_x * arm_x + along_y * arm_y, along_y * arm_x - along_x * arm_y])
        weighted = effects / (self.mean_contrast * OUTLYING + self.probe_mean @ _squared(misses))
        pulls = weighted.reshape(4, -1) @ misses.reshape(-1, 1)
        stiffness = (weighted * effects).reshape(4, -1).reduce("Sum", 1)
        nudge, zoom_and_roll = (pulls / (stiffness + 1e-9)).split(2)

        velocity = velocity + nudge
        change = zoom_and_roll.op("Gemm", floats(_ZOOM_AND_ROLL), transA=1).reshape(2, 2)
        linear = change + floats(np.eye(2))
        offset = velocity - change @ centre
        return linear @ last.points + offset, linear @ last.probes + offset, velocity

    def _feature_gains(self, points: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(1, F): 0 for a change that noise explains, and 1 for twice as much. Also the noise."""
        change = _squared(pixels - self.last.pixels)
        # The median of a third of the probes: as good an estimate, and selecting is the dearest step here.
        sample = change.slice(3, 6).reshape(-1)
        rank = integers(3 * self.count // 2 + 1)
        lower_half = self.graph.node("TopK", [sample, rank], [np.float32, np.int64], largest=0, sorted=0)[0]
        noise = (lower_half.reduce("Max") + LEAST_NOISE).op("Min", self.last.noise * NOISE_RISE)
        explained = noise * CHANGE_OF_NOISE + self.contrast * CHANGE_OF_CONTRAST
        distances = (self.measured - points).reduce("SumSquare", 0)
        means = concat([self.probe_mean @ change, explained, distances]) @ self.feature_mean
        changed, explained, moved = means.split(3)
        by_faintness = noise * (2 * FAINTEST) / self.mean_contrast
        ratio = (changed / explained).op("Max", moved / self.leap, by_faintness)
        return (ratio / self.strength - 1).op("Clip", 0, 1), noise

    def next_state(self) -> _State:
        last = self.last
        started = last.started > 0
        points, probes, velocity = self._follow_head()
        new_probes = (self.measured.reshape(2, 1, -1) + self.size * floats(_PROBES)).reshape(2, -1)
        pixels, new_pixels = self.picture.levels(concat([probes, new_probes], axis=1)).reshape(18, -1).split(2)
        gains, noise = self._feature_gains(points, pixels)

        # In the first frame all is taken as measured.
        first = self.graph.tensor(1) - last.started
        settling = gains.op("Max", last.gains * SETTLING)
        calm = (self.strength * ((1 - CALM_GAIN) / CALM_GAIN) + 1).op("Reciprocal")
        taken = settling.op("Max", calm, first).take(self.features, axis=1)
        renewed = (gains + first).take(self.features, axis=1).op("Min", 1).op("Round")
        velocity = velocity * last.started
        kept = (self.graph.tensor(1) - gains.reduce("Min", keepdims=False).op("Max", BOX_GAIN)) * last.started
        carried = last.box + concat([velocity, velocity]).reshape(4)
        turn = last.roll - self.roll
        return _State(
            points=_blend(points, self.measured, taken),
            probes=_blend(probes.reshape(18, -1), new_probes.reshape(18, -1), renewed),
            pixels=_blend(last.pixels, new_pixels, renewed),
            gains=settling * last.started,
            box=_blend(self.box, carried, kept),
            roll=self.roll + kept * (turn - (turn / 360).op("Round") * 360),
            velocity=velocity,
            noise=started.where(noise, _UNKNOWN_NOISE),
            started=self.graph.tensor([1]),
        )


def _blend(old: Tensor, new: Tensor, share: Tensor) -> Tensor:
    return old + (new - old) * share


def smoother_graph(scheme: Scheme) -> bytes:
    """Serialised ONNX that steadies one frame's points (L, 2), box (4,) and roll, and carries a state."""
    graph = Graph("smoother")
    step = _Step(graph, scheme)
    state = step.next_state()
    graph.output("steady_points", state.points.transposed(), [len(scheme), 2])
    graph.output("steady_box", state.box, [4])
    graph.output("steady_roll", state.roll, [1])
    graph.output("next_state", state.flat(), [step.state_length])
    return graph.serialised(
        "A video's frame, a face's measured points, box and roll, the smoothing's strength, and the state from the "
        "frame before (zeros at first) -> the steadied points, box and roll, and the next state."
    )
