"""Champions, rules, experiments, jobs and the commands around them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from curator_app import jobs
from curator_app.workflows import experiments, labelling, models, networks, reviewing, students, tracking, triggers
from curator_app.workflows.importing import import_dataset
from curator_app.workflows.reviewing import Reviewer
from db.faces import FaceFilter
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.images import encode_image
from tests.helpers import TINY, TINY_OPTIONS, command, curator, error_of, free_port, refusal, rows_of, until
from training import load_student
from training.cascade import settings
from training.progress import silent


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setitem(settings.PRESETS, "fast", settings.PRESETS["fast"] | TINY)


def test_the_loop_from_the_command_line(small_300w, dark_photos, held_out, tmp_path):
    root = tmp_path / "new"
    curator(root, "import", small_300w, "--name", "300w", "--boxes", small_300w / "boxes.csv")
    curator(root, "import", dark_photos, "--name", "dark", "--domain", "low light")
    assert curator(root, "label", "--dataset", "dark")["no_face"] <= 4
    worst = curator(root, "outliers", "--dataset", "dark")
    assert worst[0]["score"] >= worst[1]["score"] and worst[0]["image"].startswith("pool_")
    curator(root, "review", "reject", worst[-1]["face"])
    assert (
        curator(root, "status")["datasets"]["dark"].items()
        >= {"images": 30, "faces": len(worst), "labelled": len(worst) - 1}.items()
    )

    curator(root, "train", "lbf", "--name", "mine", "--preset", "fast", *TINY_OPTIONS)
    assert worst[-1]["face"] not in [face["face"] for face in curator(root, "snapshot", "--model", "mine")["faces"]]
    result = curator(root, "evaluate", "mine", "--dataset", "300w")
    curator(root, "export-model", "mine", "--format", "native", "--out", tmp_path / "mine.lcm")
    assert (result["faces"], result["error"]) == (
        40,
        pytest.approx(error_of(load_student(tmp_path / "mine.lcm"), held_out), abs=1e-4),
    )
    card = (tmp_path / "mine.lcm.md").read_text()
    assert all(words in card for words in ("not commercially", "model-labelled", f"{result['error']:.2f}", "YuNet"))
    assert "--target dlib" in refusal(root, "export-model", "mine", "--format", "dlib", "--out", tmp_path / "mine.dat")

    reports = [option for name in ("a.html", "a.csv") for option in ("--report", tmp_path / name)]
    assert {row["verdict"] for row in curator(root, "compare", "mine", "student", *reports)["sets"]} == {"better"}
    assert "http" not in re.sub(r"base64,[^\"]*", "", (tmp_path / "a.html").read_text())
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 41


@pytest.mark.parametrize(("model", "points"), [("student", 68), ("teacher", 68), ("pose3d", 7)])
def test_predict_on_bare_photos(tmp_path, data, model, points):
    (blank := tmp_path / "blank.png").write_bytes(encode_image(np.full((99, 99), 90, np.uint8), ".png"))
    up_left, down_right = (
        next((data / "pitch/pool/person01").glob(f"*{angles}.jpg")) for angles in ("+60+30", "-60-30")
    )
    done = subprocess.run(
        command(tmp_path / "new", "predict", model, up_left, blank, down_right, "--json"),
        capture_output=True,
        text=True,
        check=True,
    )
    first, second = json.loads(done.stdout)
    assert (first["image"], len(first["points"]), len(first["box"])) == (str(up_left), points, 4)
    assert all(first["pose"][angle] > second["pose"][angle] + 15 for angle in ("yaw", "pitch"))
    assert done.stderr == f"no face found in {blank}\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("import nowhere --name a", "no file or folder"),
        ("evaluate nothing", "neither a file nor a model"),
        ("evaluate first --dataset nope", "no dataset 'nope'"),
        ("evaluate first --dataset dark", "no labelled test faces"),
        ("train ert --name first", "already a model"),
        ("train ert --name a --preset huge", "unknown preset"),
        ("train lbf --name a --depth 12", "depth must be from 1 to 8"),
        ("export --format gif --out x", "choose from pts"),
        ("app --host 0.0.0.0", "needs a login"),
    ],
)
def test_a_failure_is_one_clear_line(workspace, tmp_path, arguments, words):
    assert words in refusal(workspace.root, *arguments.split(), cwd=tmp_path)


def test_a_score_against_teacher_labels_is_agreement_and_nothing_is_left_out_silently(workspace, data, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/blank.png").write_bytes(encode_image(np.zeros((99, 99), np.uint8), ".png"))
    for photo in sorted((data / "pitch/test/person10").iterdir())[20:26]:
        (tmp_path / "in" / photo.name).symlink_to(photo)
    import_dataset(workspace, silent, str(tmp_path / "in"), "own", split="test")
    labelling.label(workspace, silent)
    result = curator(workspace.root, "evaluate", "first", "--dataset", "own")
    assert (result["error"], result["agreement"]["faces"], result["left_out"]) == (
        None,
        6,
        {"photos with no face found": 1},
    )


@pytest.mark.parametrize(("target", "file"), [("dlib", "model.dat"), ("opencv", "model.yaml")])
def test_a_librarys_own_model_file_is_evaluated_by_that_library(workspace, tmp_path, target, file):
    students.train(workspace, silent, "lbf", "own", "fast", changes=TINY | {"target": target})
    curator(workspace.root, "export-model", "own", "--format", target, "--out", tmp_path / file)
    (full, *_) = curator(workspace.root, "compare", "own", tmp_path / file)["sets"]
    assert (full["faces"], abs(full["difference"]) < 0.1) == (40, True)


def test_a_better_model_is_promoted_and_a_worse_one_is_not(workspace):
    worse = students.train(workspace, silent, "ert", "worse", "fast", changes=TINY | {"stages": 1})
    assert (worse["promoted"], models.champion(workspace).name) == (False, "first")
    assert worse["verdict"].startswith("worse on general")
    models.promote(workspace, "worse", "by request")
    assert students.train(workspace, silent, "lbf", "better", "fast", changes=TINY)["promoted"]
    assert [row["model"] for row in models.timeline(workspace) if row["champion"]] == ["better"]


def test_a_burst_gives_one_run_and_an_unchanged_snapshot_none(workspace, quick):
    me, faces = Reviewer(workspace, "tester"), rows_of(workspace, snapshot=1)
    triggers.add_rule(workspace, "changes", 3, {"method": "ert", "preset": "fast"})
    for face in faces[:2]:
        me.judge({face.id: None}, "rejected")
    assert triggers.retrain_if_due(workspace, silent)["runs"] == []
    for face in faces[2:9]:
        me.judge({face.id: None}, "rejected")
    restarted = Workspace(workspace.root)
    assert [run["model"] for _ in range(2) for run in triggers.retrain_if_due(restarted, silent)["runs"]] == [
        "auto-ert-1"
    ]
    me.judge({face.id: None for face in faces[9:14]}, "accepted")
    assert [run["model"] for run in triggers.retrain_if_due(workspace, silent)["runs"]] == [None]
    assert models.find_model(workspace, "auto-ert-1").cause == "after 3 new verdicts or edits"


def test_a_rules_student_can_be_shipped_in_the_champions_place(workspace, quick):
    students.train(workspace, silent, "ert", "eyes", "fast", points="eyes", changes={"target": "dlib"})
    models.promote(workspace, "eyes", "by request")
    triggers.add_rule(workspace, "schedule", 1e-9, {"method": "ert", "preset": "fast"})
    assert triggers.retrain_if_due(workspace, silent)["runs"][0]["model"] is None
    Reviewer(workspace, "tester").judge({rows_of(workspace, snapshot=1)[0].id: None}, "rejected")
    new = models.load_model(workspace, triggers.retrain_if_due(workspace, silent)["runs"][0]["model"])
    assert (new.settings.target, len(new.scheme)) == ("dlib", 12)


def test_the_other_rules_fall_due(workspace):
    for kind, amount in (("session", 1), ("labelling", 1), ("schedule", 5), ("schedule", 1e-9)):
        triggers.add_rule(workspace, kind, amount, {"method": "lbf", "preset": "fast"})
    assert [rule["due"] for rule in triggers.list_rules(workspace)] == [False, False, False, True]
    reviewing.start_session(workspace, "one", FaceFilter(), "as imported")
    reviewing.end_session(workspace, "one")
    jobs.work(workspace, jobs.create(workspace, "label", {}))
    assert [rule["due"] for rule in triggers.list_rules(workspace)] == [True, True, False, True]


def test_a_job_can_be_cancelled_and_a_dead_one_is_run_again(workspace):
    def running():
        job = jobs.submit(workspace, "train", method="ert", name="slow", preset="fast", changes=TINY | {"stages": 30})
        until(lambda: jobs.get(workspace, job).progress > 0.3)
        return job

    jobs.cancel(workspace, job := running())
    assert until(lambda: jobs.get(workspace, job).ended_at and jobs.get(workspace, job).state) == "cancelled"
    job = running()
    subprocess.run(["pkill", "-KILL", "-f", f"{workspace.root} jobs work {job}"], check=True)
    assert until(lambda: jobs.get(workspace, job).ended_at and jobs.get(workspace, job).state) == "failed"
    assert "Stage 1 of 30" in jobs.log_path(workspace, job).read_text()
    assert curator(workspace.root, "jobs", "rerun", job)["model"] == "slow"


def test_a_fine_tuned_teacher_and_a_new_detector_label(workspace):
    result = networks.train_teacher(workspace, silent, "tuned", "teacher", changes={"steps": 2, "batch": 6})
    assert result["faces"] > 100 and result["curve"][-1]["validation_error"] < 8
    networks.train_detector(workspace, silent, "own", changes={"steps": 1, "batch": 4, "imagenet": False})
    models.choose_teacher(workspace, "tuned")
    assert (
        labelling.label(workspace, silent, ["dark"], detector="own", again=True).items() >= {"teacher": "tuned"}.items()
    )
    with pytest.raises(CuratorError, match="not a teacher"):
        models.choose_teacher(workspace, "first")


@pytest.mark.parametrize(("kind", "rows"), [("teacher", 15), ("gtx", 15), ("pose3d", 6)])
def test_experiments_give_their_tables(workspace, monkeypatch, kind, rows):
    monkeypatch.setitem(settings.PRESETS, "fast", {"stages": 2, "trees": 20, "views": 200, "samples": 800})
    table = experiments.as_table(experiments.run_experiment(workspace, silent, kind))
    assert len(table) == rows
    assert len({list(row.values())[-1] for row in table}) > 2


def test_tracking_writes_its_files_and_sends_failed_frames_to_be_labelled(empty, data, tmp_path):
    capture = cv2.VideoCapture(str(data / "video/demo-sbr.mp4"))
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (450, 680))
    for index in range(30):
        writer.write(capture.read()[1] * (not 10 <= index < 14))
    writer.release()
    outs = [str(tmp_path / name) for name in ("points.csv", "points.json")]
    result = tracking.track(
        empty, silent, "student", str(tmp_path / "clip.avi"), outs, str(tmp_path / "shown.webm"), True, "lost"
    )
    assert (result["faces"], result["failed_frames"], result["sent_for_labelling"]) == (1, [10, 11, 12, 13], 1)
    assert (
        len(json.loads((tmp_path / "points.json").read_text()))
        == 26
        == len((tmp_path / "points.csv").read_text().splitlines()) - 1
    )
    assert cv2.VideoCapture(str(tmp_path / "shown.webm")).get(cv2.CAP_PROP_FRAME_COUNT) == 30


def test_a_cluster_gives_the_local_results_though_a_worker_dies(empty, workspace, dark_photos, tmp_path, monkeypatch):
    address, quiet = f"tcp://127.0.0.1:{free_port()}", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    dask = [sys.executable, "-m", "dask"]
    processes = [
        subprocess.Popen(
            [*dask, "scheduler", "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"], **quiet
        )
    ]
    options = [
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--host",
        "127.0.0.1",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    processes += [subprocess.Popen([*dask, "worker", address, *options], **quiet) for _ in range(2)]
    try:
        from distributed import Client

        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, 60)
        import_dataset(empty, silent, str(dark_photos), "dark", domain="low light")
        labelling.label(empty, lambda done, message: os.kill(processes[1].pid, signal.SIGKILL), scheduler=address)
        for spread, local in zip(rows_of(empty), rows_of(workspace, "dark"), strict=True):
            assert spread.name == local.name and np.allclose(spread.points, local.points, atol=0.3)

        monkeypatch.setitem(settings.PRESETS, "fast", {"stages": 1, "trees": 10, "views": 200, "samples": 400})
        remote = experiments.run_experiment(workspace, silent, "gtx", scheduler=address)
        shutil.rmtree(workspace.root / "cache")
        assert [row["sets"] for row in remote["rows"]] == [
            row["sets"] for row in experiments.run_experiment(workspace, silent, "gtx")["rows"]
        ]
    finally:
        for process in processes:
            process.kill()
            process.wait()
