"""What teacher-labelled footage costs a student from scratch on ordinary hard faces: `python -m benchmarks.pools`."""

from pathlib import Path

from benchmarks.common import DATA, publish
from benchmarks.labelled_sets import boxed
from benchmarks.students import errors_of, trained, workspace_with
from tests.helpers import in_process
from training import load_student


def add_pools(root: Path) -> None:
    for name, domain in (("lowlight", "low light"), ("pitch", "extreme pitch")):
        in_process(root, "import", DATA / name / "pool", "--name", name, "--domain", domain)
    in_process(root, "label")


def main() -> None:
    root = workspace_with("with-pools", add_pools)
    w300, subsets = boxed("300w")
    sets = (w300.take(subsets == "challenging"), w300, boxed("lowlight/test")[0])
    rows = []
    for title, options in (("300-W alone", ("--dataset", "300w")), ("300-W and both pools", ())):
        student = load_student(trained(root, title, "lbf", *options))
        rows.append([title, *(float(errors_of(student, faces).mean()) for faces in sets)])
    publish("pools", ["default LBF, trained on", "300-W, challenging", "300-W", "low light"], rows)


if __name__ == "__main__":
    main()
