"""One C99 file, its header, and the weights that it loads (Álvarez Casado and Bordallo López 2021, section 6.5)."""

import re
import struct
import zlib
from pathlib import Path

import numpy as np

from landmarks import signals
from landmarks.arrays import Array
from training.cascade.model import CascadeStudent
from training.cascade.patch import COARSE_STEP, FACE_SHARE
from training.export.onnx_signals import may_use_mean_face
from training.export.templates import render
from training.student import SMALLEST_BOX

_C_TYPES = {"float32": "float", "uint32": "uint32_t", "int32": "int32_t", "int16": "int16_t", "int8": "int8_t"}
_WORD = 4  # bytes; the weights' alignment


def c_name(path: Path) -> str:
    """A file's stem as a C identifier."""
    return re.sub(r"^(?=[\d_])", "model_", re.sub(r"[^A-Za-z0-9]+", "_", path.stem))


def _signal_arrays(student: CascadeStudent) -> dict[str, Array]:
    openness = signals.openness_table(student.scheme)
    arrays = {
        "gaps": openness.gaps,
        "units": np.stack([openness.units.real, openness.units.imag], -1),
        "shut": np.where(openness.known, openness.shut, np.nan),
        "lids": openness.lids,
    }
    if may_use_mean_face(student) and (pose := signals.pose_table(student.scheme)):
        arrays |= {"rigid": pose.indices, "face": pose.face, "views": pose.views}
        arrays |= {"inverse": pose.inverse, "sides": pose.sides, "limits": pose.limits}
    return arrays


def _arrays(student: CascadeStudent) -> dict[str, Array]:
    """The members of the C struct, in order. Only the last may have elements of under four bytes."""
    arrays = {
        "centred": student.centred,
        "branch_centred": student.routes.centred[::2],  # a branch's two routes share theirs
        "routes": student.routes.weights,
        "mirror": student.routes.mirror,
        "outline": student.outline,
        "starts": student.starts,
        "offsets": student.arrays["offsets"],
        "tests": student.arrays["tests"],
        "basis": student.arrays["basis"][..., : 2 * len(student.scheme)],
        **({"confidence": student.arrays["confidence"]} if student.tags.confidence else {}),
        **_signal_arrays(student),
    }
    words = {name: array.astype(f"<{array.dtype.kind}{_WORD}") for name, array in arrays.items()}
    return words | {"leaves": student.arrays["leaves"]}


def write(student: CascadeStudent, path: Path) -> list[Path]:
    """Write the student as C, and return the paths of the source, the header and the weights."""
    source, header, weights = (path.with_suffix(suffix) for suffix in (".c", ".h", ".bin"))
    points = len(student.scheme)
    arrays = _arrays(student)
    members = [(_C_TYPES[array.dtype.name], name, array.size) for name, array in arrays.items()]
    body = b"".join(array.tobytes() for array in arrays.values())
    settings = student.settings
    shape = (members, settings.stages, settings.depth, settings.patch, settings.gtx.normalise, student.trunk)
    layout = zlib.crc32(repr(shape).encode())
    weights.write_bytes(struct.pack("<II", layout, zlib.adler32(body)) + body)
    values = {
        "name": c_name(path),
        "header": header.name,
        "weights": weights.name,
        "bytes": weights.stat().st_size,
        "layout": layout,
        "members": members,
        "settings": settings,
        "points": points,
        "each": arrays["offsets"].shape[-1],
        "trees": settings.tree_count(points),
        "components": arrays["leaves"].shape[-1],
        "trunk": student.trunk,
        "branches": student.branches,
        "has_confidence": student.tags.confidence,
        "has_pose": "views" in arrays,
        "face_share": FACE_SHARE,
        "coarse_step": COARSE_STEP,
        "smallest_box": SMALLEST_BOX,
        "signals": signals,
    }
    header.write_text(render("student.h.jinja", **values))
    source.write_text(render("student.c.jinja", **values))
    return [source, header, weights]
