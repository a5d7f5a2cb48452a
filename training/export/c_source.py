"""One C99 file and its header, with the model compiled in (Álvarez Casado and Bordallo López 2021, section 6.5)."""

import re
from pathlib import Path

from landmarks.arrays import Array
from training.cascade.model import CascadeStudent
from training.cascade.patch import COARSE_STEP, FACE_SHARE
from training.export.templates import render
from training.student import SMALLEST_BOX


def c_name(path: Path) -> str:
    return re.sub(r"^(?=[\d_])", "model_", re.sub(r"[^A-Za-z0-9]+", "_", path.stem))


def _literals(values: Array) -> str:
    form = "%.9ef" if values.dtype.kind == "f" else "%du" if values.dtype.kind == "u" else "%d"
    numbers = values.ravel().tolist()
    lines = (numbers[start : start + 32] for start in range(0, len(numbers), 32))
    return ",\n".join(",".join([form] * len(line)) % tuple(line) for line in lines)


def write(student: CascadeStudent, path: Path) -> list[Path]:
    source, header = path.with_suffix(".c"), path.with_suffix(".h")
    points = len(student.scheme)
    arrays = student.arrays | {
        "basis": student.arrays["basis"][..., : 2 * points],
        "centred": student.centred,
        "starts": student.starts,
        "outline": student.outline,
        "routes": student.routes.weights,
        "mirror": student.routes.mirror,
        "branch_centred": student.routes.centred[::2],  # a branch's two routes share theirs
    }
    values = {
        "name": c_name(path),
        "header": header.name,
        "settings": student.settings,
        "points": points,
        "each": arrays["offsets"].shape[-1],
        "trees": student.settings.tree_count(points),
        "components": arrays["leaves"].shape[-1],
        "leaf_type": {"int8": "int8_t", "int16": "int16_t", "float32": "float"}[student.settings.weights],
        "trunk": student.trunk,
        "branches": student.branches,
        "has_confidence": "confidence" in arrays,
        "face_share": FACE_SHARE,
        "coarse_step": COARSE_STEP,
        "smallest_box": SMALLEST_BOX,
    }
    header.write_text(render("student.h.jinja", **values))
    source.write_text(
        render("student.c.jinja", **values, arrays={name: _literals(array) for name, array in arrays.items()})
    )
    return [source, header]
