"""Recovering a mean 3D face from a workspace's labels."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from curator_app.workflows.models.snapshots import as_faces, freeze, snapshot_rule
from db.faces import FaceFilter, FaceRow, read_faces
from db.snapshots import PEOPLE_ONLY
from db.workspace import Workspace
from labeling.formats.multipie import CAMERA_YAW
from landmarks.errors import CuratorError
from landmarks.mean_face import structure_from_motion, write_mean_face
from landmarks.multi_view import mean_of_views
from landmarks.pose import default_camera
from landmarks.schemes import IBUG
from landmarks.vocabulary import Source


class MeanFaceResult(TypedDict, total=False):
    file: str
    faces: int  # by structure from motion
    shots: int  # by triangulation
    cameras: list[str]


def _shot(row: FaceRow) -> tuple[str, str, str]:
    return row.fields["subject"], row.fields["session"], row.fields["recording"]


def recover_mean_face(workspace: Workspace, out: Path, datasets: list[str] | None, triangulate: bool) -> MeanFaceResult:
    """From single views by structure from motion, or from Multi-PIE's synchronised views by triangulation."""
    if not triangulate:
        frozen = freeze(workspace, snapshot_rule(workspace, datasets, IBUG.name, PEOPLE_ONLY))
        write_mean_face(structure_from_motion(frozen.faces.points), out)
        return {"file": str(out), "faces": len(frozen.rows)}
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(datasets or [], sources=[Source.IMPORTED]))
    rows = [row for row in rows if row.fields.get("camera") in CAMERA_YAW and row.scheme in ("300w", "multipie66")]
    shots = sorted({_shot(row) for row in rows})
    cameras = sorted({row.fields["camera"] for row in rows})
    if len(cameras) < 2:
        raise CuratorError("triangulation needs Multi-PIE faces with 68 or 66 points from at least two cameras")
    views = np.full((len(shots), len(cameras), len(IBUG), 2), np.nan)
    for row, points in zip(rows, as_faces(workspace, rows, IBUG).points, strict=True):
        views[shots.index(_shot(row)), cameras.index(row.fields["camera"])] = points
    write_mean_face(mean_of_views(views, default_camera(*rows[0].size)), out)
    return {"file": str(out), "shots": len(shots), "cameras": cameras}
