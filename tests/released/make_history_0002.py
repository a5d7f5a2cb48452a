"""Make a workspace with a history of every kind in format 0002, which kept actions and changes in two tables.

Run `python -m tests.released.make_history_0002 RELEASE` with a checkout of commit 7ddca0c, whose code fills it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import made_up
from tests.datasets.people import write_copy

WORK = """
import json, sys
from curator_app.workflows.admin import backups
from curator_app.workflows.datasets import copy_actions, correcting, undoing
from curator_app.workflows.datasets.importing import ImportRequest, import_dataset
from curator_app.workflows.datasets.splitting import SplitRequest, split_photos
from curator_app.workflows.labels import face_views, guided_test_set
from curator_app.workflows.labels.reviewing import Reviewer
from db.faces import FaceFilter, read_faces
from db.workspace import Workspace
from training.progress import silent

workspace = Workspace("workspace")
ann, bob = Reviewer(workspace, "ann"), Reviewer(workspace, "bob")
def rows():
    with workspace.read() as session:
        return sorted(read_faces(session, workspace.root, FaceFilter()), key=lambda row: row.id)
def bring(folder, name, **options):
    import_dataset(workspace, ImportRequest(folder, name, read_as="as-is", **options))
def edit(reviewer, face, by):
    reviewer.edit(face.id, face.annotation_id, face.points + by, face.box)

bring("first", "people", terms="first terms")
bring("copy", "copies")
first = rows()
bob.judge({1: None}, "rejected", "blurred")
edit(ann, first[1], 3)
bring("second", "people", terms="second terms")
bring("third", "people")
undoing.undo(workspace)
copy_actions.keep_one(workspace, 6)
split_photos(workspace, SplitRequest("people", to="test", images=["p5.jpg"]))
correcting.correct_dataset(workspace, "people", domain="dusk")
guided_test_set.start_test_set(workspace, "own", FaceFilter(["people"]), 1)
ann.judge({3: None}, "accepted")
ann.undo()
ann.redo()
seen = rows()[3]
edit(bob, seen, 4)
edit(ann, seen, 5)
ann.judge({5: None}, "rejected")
ann.undo()
bring("third", "unused", made_by="theirs")
backups.backup(workspace, silent, backups.Path(sys.argv[1] + ".zip"))
stored = {
    "changes": [[row["change"], row["title"]] for row in undoing.list_changes(workspace)],
    "history": [[[e["who"], e["what"]] for e in face_views.history(workspace, row.id)] for row in rows()],
    "first": [round(float(row.points.sum())) for row in first],
}
open(sys.argv[1] + ".json", "w").write(json.dumps(stored) + "\\n")
"""


def main(release):
    target = Path(__file__).with_name("history-0002").absolute()
    target.with_suffix(".zip").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for shift, name in enumerate(("first", "second", "third")):
            made_up.write_folder(folder / name, range(1, 7))
            for number in range(1, 5):
                made_up.write_pts(folder / name / f"p{number}.pts", made_up.face(number).points + shift)
        write_copy(folder / "copy/small.jpg", 6, "resized")
        environment = os.environ | {"PYTHONPATH": release}
        subprocess.run([sys.executable, "-P", "-c", WORK, target], env=environment, check=True, cwd=folder)
    target.with_suffix(".zip").chmod(0o644)


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).absolute()))
