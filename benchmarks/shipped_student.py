"""Train the shipped `student`: `python -m benchmarks.shipped_student FILE`.

It has the default LBF's size and speed, and trains for longer, on 300-W's training faces and on `aflw/train`.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import base_workspace
from benchmarks.labelled_sets import aflw_crops
from curator_app.workflows.models.snapshots import freeze, snapshot_rule
from training.cascade.settings import preset
from training.cascade.trainer import train_student
from training.faces import Faces
from training.lineage import SHIPPED, to_json

SETTINGS = preset("lbf", features=256, views=80_000, samples=400_000)


def joined(first: Faces, second: Faces) -> Faces:
    """Two datasets. Students follow the first one's way of labelling."""
    return Faces(
        lambda index: first.image(index) if index < len(first) else second.image(index - len(first)),
        np.concatenate([first.points, second.points]),
        np.concatenate([first.boxes, second.boxes]),
        datasets=np.repeat([0, 1], [len(first), len(second)]),
    )


def main(file: Path) -> None:
    workspace = base_workspace()
    faces = joined(freeze(workspace, snapshot_rule(workspace, ["300w"])).faces, aflw_crops("train"))
    student = train_student(faces, SETTINGS)
    student.info = student.info | {"outliers": len(student.info["outliers"]), "lineage": to_json(SHIPPED["student"])}
    student.save(file)
    print(f"{len(faces)} faces, of which {student.info['outliers']} were outliers")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
