"""Faces as a table and as arrays, for a user's own code."""

from dataclasses import replace

import pandas as pd

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import schemes_of, working_scheme
from curator_app.workflows.models.snapshots import as_faces
from db.faces import FaceFilter, read_faces
from db.tally import dataset_names
from db.workspace import Workspace
from landmarks.errors import CuratorError
from training.faces import Faces

_AS_STORED = (
    *("split", "leaks", "domain", "subset"),
    *("source", "made_by", "verdict", "confidence", "scheme", "yaw", "pitch"),
)


def face_table(workspace: Workspace, where: FaceFilter) -> pd.DataFrame:
    """One row for each matching face."""
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, where)
        datasets = dataset_names(session)
    columns = {
        "dataset": [datasets[row.dataset_id] for row in rows],
        "image": [row.name for row in rows],
        **{name: [getattr(row, name) for row in rows] for name in _AS_STORED},
        "box": [row.box for row in rows],
        "points": [row.points for row in rows],
        "fields": [row.fields for row in rows],
    }
    return pd.DataFrame(columns, index=pd.Index([row.id for row in rows], name="face"))


def face_arrays(workspace: Workspace, where: FaceFilter, scheme: str | None) -> Faces:
    """With no scheme named: the faces' own if they have but one, else the workspace's."""
    if where.splits and not where.leaks:  # whoever asks for a split will train or tune on it, as with an export
        find_duplicates(workspace)
        where = replace(where, no_leaks=True)
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, replace(where, labelled=True))
    if not rows:
        raise CuratorError("no labelled face matches that filter")
    used = {row.scheme for row in rows}
    name = scheme or (used.pop() if len(used) == 1 else None)
    return as_faces(workspace, rows, schemes_of(workspace)[name] if name else working_scheme(workspace))
