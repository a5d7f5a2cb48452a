"""dlib's `shape_predictor` file."""

from pathlib import Path

import numpy as np

from landmarks.arrays import Array
from training.cascade.library import DLIB_BITS
from training.cascade.model import CascadeStudent


def _integers(values: Array | list[int]) -> bytes:
    """Each as a control byte (its length, and 0x80 if negative), then its magnitude, lowest byte first."""
    numbers = np.ravel(values).astype(np.int64)
    size = np.abs(numbers)
    lengths = 1 + (size > 0xFF).astype(np.uint8) + (size > 0xFFFF) + (size > 0xFFFFFF)
    cells = np.column_stack(
        [(lengths | (numbers < 0) << 7).astype(np.uint8), size.astype("<u4").view(np.uint8).reshape(-1, 4)]
    )
    return cells[np.arange(5) <= lengths[:, None]].tobytes()


def _floats(values: Array, exponents: Array | None = None) -> Array:
    """(..., n) -> (..., 2n) integers: a mantissa, then an exponent."""
    exponents = np.frexp(values)[1] - 24 if exponents is None else exponents
    return np.stack([np.ldexp(values, -exponents).astype(np.int64), exponents], -1).reshape(*values.shape[:-1], -1)


def _led_by(rows: Array, *header: int) -> Array:
    return np.concatenate([np.broadcast_to(header, (*rows.shape[:-1], len(header))), rows], -1)


def write(student: CascadeStudent, path: Path) -> list[Path]:
    """Write the student as a dlib shape predictor, and return the one path."""
    length, stages = 2 * len(student.scheme), student.settings.stages
    anchors, offsets = [_integers([stages])], [_integers([stages])]
    with path.open("wb") as file:
        file.write(_integers([1, -length, -1]) + _integers(_floats(student.library.mean.ravel())) + _integers([stages]))
        for stage in student.library.stages:
            trees, nodes = stage.first.shape
            used, pixels = np.unique([stage.second, stage.first], return_inverse=True)
            # dlib goes left where we go right, so the pixels change places and the threshold its sign.
            splits = np.dstack([*pixels.reshape(2, trees, nodes), _floats(-stage.threshold[..., None] - 0.5)])
            leaves = _led_by(_floats(stage.steps, np.full(stage.steps.shape, -DLIB_BITS)), -length, -1)
            rows = [_led_by(splits.reshape(trees, -1), nodes), _led_by(leaves.reshape(trees, -1), nodes + 1)]
            file.write(_integers([trees]) + _integers(np.hstack(rows)))
            anchors.append(_integers([len(used), *stage.anchors[used]]))
            offsets.append(_integers([len(used)]) + _integers(_floats(stage.offsets[used])))
        file.write(b"".join(anchors + offsets))
    return [path]
