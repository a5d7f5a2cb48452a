"""The paper's teacher-student experiment, scored against people's points on AFLW's test faces.

One student learns from 300-W alone. Another also learns from AFLW's training photos, imported bare and labelled by the
teacher, which has itself trained on them. An argument n takes only every n-th photo.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.common import DATA, publish
from benchmarks.students import ALONE, ERRORS, TestFaces, trained, workspace_with
from tests.helpers import in_process
from training import load_student


def main(every: int) -> None:
    photos = sorted((DATA / "aflw/train").glob("*.jpg"))[::every]

    def add(root: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for photo in photos:
                shutil.copy(photo, folder)
            in_process(root, "import", folder, "--name", "bare", "--split", "train")
        in_process(root, "label", "--dataset", "bare", "--min-face", 50)

    root = workspace_with(f"bare-aflw-{every}", add)
    files = {
        "300-W alone": trained(root, "alone", "lbf", "--preset", "fast", *ALONE),
        f"and {len(photos):,} bare photos, teacher-labelled": trained(root, "taught", "lbf", "--preset", "fast"),
    }
    faces = TestFaces()
    rows = [[name, *faces.errors(load_student(file))] for name, file in files.items()]
    publish("teacher student", ["LBF fast, trained on", *ERRORS], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
