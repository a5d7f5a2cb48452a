"""Make this release's sample of the stored formats: `python -m tests.released.make`. Its faces are made up."""

import json
import tempfile
from pathlib import Path

import numpy as np

from curator_app.workflows import overview
from curator_app.workflows.admin import backups
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from curator_app.workflows.labels import face_views, reviewing
from curator_app.workflows.models import registry
from curator_app.workflows.training import rules, students
from db.faces import FaceFilter
from db.workspace import FORMAT, Workspace
from landmarks.files import write_whole
from landmarks.images import encode_image
from landmarks.vocabulary import Split
from tests import made_up
from tests.datasets.people import bring
from tests.helpers import rows_of
from training.model_file import FORMAT_VERSION
from training.progress import silent


def as_stored(workspace):
    """What has to read the same in every later release."""
    rows = rows_of(workspace)
    predicted = registry.resolve(workspace, "champion").load().predict(rows[0].image.pixels(), rows[0].box)
    return {
        "counts": [overview.status(workspace)["datasets"]["drawn"][what] for what in ("images", "faces", "labelled")],
        "faces": [[row.name, row.split, row.source, row.verdict, round(float(row.points.sum()))] for row in rows],
        "history": [event["what"] for event in face_views.history(workspace, 1)],
        "snapshot": [row.id for row in rows_of(workspace, snapshot=1)],
        "sessions": [session["open"] for session in reviewing.sessions(workspace)],
        "rules": [rule["when"] for rule in rules.list_rules(workspace)],
        "predicted": np.rint(predicted.mean(0)).tolist(),
    }


def main():
    archive = Path(__file__).parent / f"workspace-{FORMAT}-model-{FORMAT_VERSION}.zip"
    archive.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "drawn"
        for index in range(12):
            made = made_up.face(index, side=96)
            write_whole(source / f"{index}.jpg", encode_image(made.image, quality=70))
            made_up.write_pts(source / f"{index}.pts", made.points)
        workspace = Workspace(Path(scratch) / "workspace")
        bring(workspace, source, "drawn", terms="made up")
        split_photos(workspace, SplitRequest("drawn", to=Split.TEST, images=["11.jpg"]))
        reviewer, face = reviewing.Reviewer(workspace, "script"), rows_of(workspace, ids=[1])[0]
        reviewer.edit(1, face.annotation_id, (face.points + 1).tolist(), face.box)
        reviewer.judge({1: None, 2: None}, "rejected", "an example")
        reviewing.start_session(workspace, "example", FaceFilter(), "as imported")
        rules.add_rule(workspace, "changes", 5, {"method": "ert", "preset": "fast"})
        students.train(
            workspace, students.StudentRequest("ert", "example", "fast", changes={"stages": 2, "trees": 8, "depth": 3})
        )
        backups.backup(workspace, silent, archive)
        archive.chmod(0o644)
        archive.with_suffix(".json").write_text(json.dumps(as_stored(workspace)) + "\n")


if __name__ == "__main__":
    main()
