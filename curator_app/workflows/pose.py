"""The 3D face: its mean shape, the `pose3d` model, and the poses that a dataset has."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
from sqlalchemy import func, select

from curator_app.workflows import models
from curator_app.workflows.evaluation import TestFaces
from curator_app.workflows.schemes import schemes_of
from curator_app.workflows.scoring import Scored
from curator_app.workflows.snapshots import as_faces, freeze, snapshot_rule, validation_rows
from db.faces import FaceFilter, read_faces
from db.tables import IMPORTED, Face
from db.workspace import Workspace
from labeling.formats.multipie import CAMERA_YAW
from landmarks.errors import CuratorError
from landmarks.mean_face import structure_from_motion, write_mean_face
from landmarks.multi_view import mean_of_views
from landmarks.pose import default_camera, estimate_pose
from landmarks.schemes import IBUG
from training.progress import Progress


def recover_mean_face(workspace: Workspace, out: Path, datasets: list[str] | None, triangulate: bool) -> dict[str, Any]:
    """From single views by structure from motion, or from Multi-PIE's synchronised views by triangulation."""
    if not triangulate:
        frozen = freeze(workspace, snapshot_rule(workspace, datasets, IBUG.name, 1))
        write_mean_face(structure_from_motion(frozen.faces.points), out)
        return {"file": str(out), "faces": len(frozen.rows)}
    with workspace.read() as session:
        rows = read_faces(session, workspace.root, FaceFilter(datasets or [], sources=[IMPORTED]))
    rows = [row for row in rows if row.fields.get("camera") in CAMERA_YAW and row.scheme in ("300w", "multipie66")]
    shots = sorted({(row.fields["subject"], row.fields["session"], row.fields["recording"]) for row in rows})
    cameras = sorted({row.fields["camera"] for row in rows})
    if len(cameras) < 2:
        raise CuratorError("triangulation needs Multi-PIE faces with 68 or 66 points from at least two cameras")
    views = np.full((len(shots), len(cameras), len(IBUG), 2), np.nan)
    for row, points in zip(rows, as_faces(workspace, rows, IBUG).points, strict=True):
        views[
            shots.index((row.fields["subject"], row.fields["session"], row.fields["recording"])),
            cameras.index(row.fields["camera"]),
        ] = points
    write_mean_face(mean_of_views(views, default_camera(*rows[0].size)), out)
    return {"file": str(out), "shots": len(shots), "cameras": cameras}


def train_pose3d(
    workspace: Workspace,
    progress: Progress,
    name: str,
    datasets: list[str] | None = None,
    changes: dict[str, Any] | None = None,
) -> dict[str, Any]:
    from training.pose3d import trainer

    began, settings, rule = (
        time.monotonic(),
        trainer.Pose3dSettings(**changes or {}),
        snapshot_rule(workspace, datasets),
    )
    frozen, stored = freeze(workspace, rule), json.loads(json.dumps(asdict(settings)))
    if not (model := models.already_trained(workspace, name, frozen.snapshot.id, stored)):
        fitted = trainer.train_pose3d(
            frozen.faces, as_faces(workspace, validation_rows(workspace, rule), frozen.faces.scheme), settings, progress
        )
        report = {"penalty": fitted.info["penalty"], "displacement_by_penalty": fitted.info["validation"]}
        details = {"snapshot_id": frozen.snapshot.id, "settings": stored, "cause": "by request", "report": report}
        model = models.register(workspace, name, "pose3d", fitted.save, seconds=time.monotonic() - began, **details)
    return {"model": name, "snapshot": model.snapshot_id, "faces": len(frozen.rows), **model.report}


def table_one(workspace: Workspace, tests: TestFaces, progress: Progress) -> list[dict[str, Any]]:
    """The share of faces, in %, with a mean displacement of at most a tenth of the facial mid-line."""
    own = models.list_models(workspace, "pose3d")
    fitter, student = (
        cast(Any, models.load_model(workspace, own[0].name if own else "pose3d")),
        models.load_model(workspace, "student"),
    )
    found = []
    for done, row in enumerate(tests.rows):
        progress(done / len(tests.rows), "Fitting")
        image = row.image.pixels()
        points = student.predict(image, row.box)
        from_box = fitter.predict(image, row.box)
        from_student = fitter.predict(
            image, row.box, estimate_pose(points, student.scheme, default_camera(*row.size)), from_box=False
        )
        both = max(from_box, from_student, key=lambda fit: fit.score)
        baselines = [
            fitter.independent(image, row.box),
            fitter.from_box_alone(image, row.box),
            student.scheme.convert(points, fitter.scheme),
        ]
        found.append([np.asarray(one) for one in (*baselines, from_box, from_student, both)])
    names = (
        "independent classifiers",
        "the box alone",
        "student",
        "joint fit from the box",
        "joint fit from the student",
        "joint fit from both",
    )
    table = []
    for name, predicted in zip(names, np.swapaxes(found, 0, 1), strict=True):
        scored = Scored.of(predicted, fitter.scheme, tests.rows, schemes_of(workspace), "midline")
        groups = scored.groups(tests.sets).items()
        sets = [
            {
                "name": key[0],
                "measure": f"% within 0.1 ({key[1]})",
                "mean": float(100 * (scored.errors[own] <= 10).mean()),
            }
            for key, own in groups
        ]
        table.append({"variant": name, "sets": sets})
    return table


def pose_map(workspace: Workspace, where: FaceFilter) -> list[dict[str, int]]:
    """How many faces lie in each cell of yaw against pitch, named by its lower corner."""
    cells = (Face.yaw_cell, Face.pitch_cell)
    with workspace.read() as session:
        query = select(*cells, func.count()).where(
            Face.yaw_cell.is_not(None), *where.conditions(session, in_order=True)
        )
        counted: Any = session.execute(query.group_by(*cells))
        return [{"yaw": yaw, "pitch": pitch, "faces": faces} for yaw, pitch, faces in counted]
