"""The jobs that `test_faults.py` kills. Each takes a workspace, a folder, and a function to tell what it has saved."""

import db.migrate
import db.workspace
from curator_app.workflows.datasets import import_opening, importing
from curator_app.workflows.labels import labelling
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.training import students

FACES = 30
SMALL = {"stages": 3, "trees": 20, "views": 200, "samples": 600}


def review(workspace, source, saved):
    for face in range(1, FACES + 1):
        Reviewer(workspace, "tester").judge({face: None}, "rejected", token=str(face))
        saved(face)


JOBS = {
    "import": lambda workspace, source, _: importing.import_dataset(
        workspace, importing.ImportRequest(str(source), "d")
    ),
    "label": lambda workspace, *_: labelling.label(workspace, labelling.LabelRequest()),
    "train": lambda workspace, *_: students.train(
        workspace, students.StudentRequest("ert", "m", "fast", changes=SMALL)
    ),
    "review": review,
    "migrate": lambda *_: None,  # opening the workspace is the job
}


def run(kind, root, source, parent):
    importing._BATCH = 5
    import_opening._MANY_PHOTOS = 10
    if kind == "migrate":
        db.migrate.MIGRATIONS = source
        db.workspace.FORMAT = "next"
    parent.send("started")
    JOBS[kind](db.workspace.Workspace(root), source, parent.send)
