"""What GTX and the teacher's labels each give in the dark and on pitched heads: the 2021 paper's Table 14."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, copy_of_base, faces_of, publish
from benchmarks.teacher import is_on_head, pitch_rows
from db.workspace import Workspace
from tests.helpers import curator, error_of, rows_of
from training import load_student
from training.faces import Faces

# Table 14's errors on 300-W, its pitch faces and its low-light faces.
PAPER = {
    "ERT": {
        "base": (8.0, 24.2, 19.8),
        "base + 150": (7.9, 18.1, 17.9),
        "base + 300": (8.0, 16.4, 17.5),
        "base + 450": (8.0, 13.7, 16.7),
        "base + 600": (8.2, 13.4, 16.0),
    },
    "LBF": {
        "base": (8.2, 25.5, 19.7),
        "base + 150": (8.2, 18.2, 15.4),
        "base + 300": (8.3, 16.5, 14.8),
        "base + 450": (8.2, 15.4, 14.2),
        "base + 600": (8.4, 13.8, 13.6),
    },
    "": {"teacher": (5.03, 3.89, 4.01)},
}


def gains(root: Path) -> None:
    steep = {row["file"]: row for row in pitch_rows() if abs(int(row["tilt"])) >= 60}
    rows = [
        row
        for row in rows_of(Workspace(root), "pitch")
        if row.name in steep and is_on_head(row.points, steep[row.name])
    ]
    images = [row.image.pixels() for row in rows]
    sets = [
        faces_of("300w", "test"),
        faces_of("dark", "test"),
        Faces(images.__getitem__, np.array([r.points for r in rows]), np.array([r.box for r in rows])),
    ]

    table = []
    for method in ("ert", "lbf"):
        errors = {}
        for gtx in ("--no-gtx", "--gtx"):
            for pools in (False, True):
                options = [
                    "--name",
                    f"{method}{gtx}{pools}",
                    gtx,
                    *(() if pools else ("--dataset", "300w")),
                ]
                student = load_student(Path(curator(root, "train", method, *options)["file"]))
                errors[gtx, pools] = own = np.array([error_of(student, faces) for faces in sets])
                falls = [
                    "/".join(f"{100 * (1 - own[i] / errors[key, False][i]):.0f}%" for i in (1, 2))
                    for key in ("--no-gtx", gtx)
                ]
                name = f"{method.upper()} {'GTX' if gtx == '--gtx' else 'base'}{' + pools' * pools}"
                table.append(
                    [
                        name,
                        *own,
                        falls[0] if pools or gtx == "--gtx" else "",
                        falls[1] if pools and gtx == "--gtx" else "",
                    ]
                )
                print(table[-1], file=sys.stderr)
    header = [
        "model",
        "300-W error",
        "low-light error",
        f"pitch: disagreement on {len(rows)} faces",
        "fall from base (dark/pitch)",
        "fall from GTX",
    ]
    publish("domains", header, table)


def table_fourteen(root: Path) -> None:
    paper = [(method, name, own) for method, values in PAPER.items() for name, own in values.items()]
    theirs = {f"{method} {name}".strip(): " / ".join(map(str, own)) for method, name, own in paper}
    columns = ("300w: error", "pitch: agreement with the teacher", "dark: error")
    rows_14 = [
        [row["variant"], theirs.get(row["variant"], ""), " / ".join(f"{row[key]:.1f}" for key in columns)]
        for row in curator(root, "experiment", "teacher")
        if row["variant"] in theirs
    ]
    publish("table fourteen", ["model", "the paper: 300-W / pitch / low light", "ours"], rows_14)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = copy_of_base(scratch)
        curator(root, "import", DATA / "lowlight/pool", "--name", "dark pool", "--domain", "low light")
        curator(root, "import", DATA / "pitch/pool", "--name", "pitch pool", "--domain", "extreme pitch")
        curator(root, "import", DATA / "pitch/test", "--name", "pitch", "--domain", "extreme pitch", "--split", "test")
        curator(root, "label")
        print(curator(root, "snapshot"), file=sys.stderr)
        gains(root)
        table_fourteen(root)


if __name__ == "__main__":
    main()
