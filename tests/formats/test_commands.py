"""The commands that import and export."""

import shlex

import pytest

from landmarks.errors import CuratorError
from tests.formats.saved import as_csv, scenes
from tests.helpers import in_process


def test_a_dry_run_an_import_and_an_export(folder, tmp_path):
    root = tmp_path / "workspace"
    as_csv(folder, {name: points / 2 for name, points in scenes(folder, range(2)).items()})
    command = ("import", folder, "--name", "a", "--read-as", "x2", "--split", "validation", "--terms", "ours")
    dry = in_process(root, *command, "--dry-run")
    assert (dry["faces"], dry["effects"]["images"]) == ({"validation": 2}, 2) and not in_process(root, "status")[
        "datasets"
    ]
    result = in_process(root, *command)
    assert (result["faces"], result["problems"]) == (2, [])
    assert (
        in_process(root, "export", "--format", "yolo", "--split", "validation", "--out", tmp_path / "out")["faces"] == 2
    )
    assert "val: images/val" in (tmp_path / "out/data.yaml").read_text()


def test_a_stopped_files_problem_names_the_option_that_reads_it(folder, tmp_path):
    as_csv(folder, scenes(folder, [0]), name="good.csv")
    as_csv(folder, {name: points.T for name, points in scenes(folder, [1, 2]).items()}, name="bad one.csv")
    command = (tmp_path / "workspace", "import", folder, "--name", "a")
    (problem,) = in_process(*command)["problems"]
    words = shlex.split(problem["cause"][problem["cause"].index("--read-as") :])
    result = in_process(*command, *words[:2])
    assert (result["faces"], result["already_there"], result["problems"]) == (2, 1, [])


def test_a_refusal_names_options_only_for_the_command_that_has_them(folder, tmp_path):
    as_csv(folder, {name: points.T for name, points in scenes(folder, [1, 2]).items()})
    root = tmp_path / "workspace"
    with pytest.raises(CuratorError, match=r"nothing was imported.*Use --read-as"):
        in_process(root, "import", folder, "--name", "a")
    with pytest.raises(CuratorError, match="nothing was imported") as refusal:
        in_process(root, "adapt", folder, "--name", "a")
    shown_on_pages = [job["message"] for job in in_process(root, "jobs", "list")]
    assert len(shown_on_pages) == 2
    assert not any("--" in message for message in (str(refusal.value), *shown_on_pages))
