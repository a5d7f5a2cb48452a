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


def main(preset: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = copy_of_base(scratch)
        curator(root, "import", DATA / "lowlight/pool", "--name", "dark pool", "--domain", "low light")
        curator(root, "import", DATA / "pitch/pool", "--name", "pitch pool", "--domain", "extreme pitch")
        curator(root, "import", DATA / "pitch/test", "--name", "pitch", "--domain", "extreme pitch", "--split", "test")
        curator(root, "label")
        print(curator(root, "snapshot"), file=sys.stderr)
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
                        "--preset",
                        preset,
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


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "fast")
