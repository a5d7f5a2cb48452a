"""The loop, failures, jobs and the cluster, through the commands."""

import os
import re
import shutil
import signal
import subprocess
import sys
from copy import copy

import numpy as np
import psutil
import pytest

from curator_app import jobs
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.evaluation import experiments
from curator_app.workflows.labels import labelling
from curator_app.workflows.training.students import StudentRequest
from db.workspace import Workspace
from landmarks.errors import CuratorError
from tests.helpers import TINY, TINY_OPTIONS, error_of, free_port, in_process, refusal, rows_of, until
from training import load_student
from training.cascade import settings


def test_the_loop_from_the_command_line(small_300w, dark_photos, held_out, tmp_path):
    root = tmp_path / "new"
    in_process(root, "import", small_300w, "--name", "300w", "--boxes", small_300w / "boxes.csv")
    in_process(root, "import", dark_photos, "--name", "dark", "--domain", "low light")
    assert in_process(root, "label", "--dataset", "dark")["no_face"] <= 4
    worst = in_process(root, "outliers", "--dataset", "dark")
    assert worst[0]["score"] >= worst[1]["score"] and worst[0]["image"].startswith("p200")
    in_process(root, "review", "reject", worst[-1]["face"])
    assert (
        in_process(root, "status")["datasets"]["dark"].items()
        >= {"images": 30, "faces": len(worst), "labelled": len(worst) - 1}.items()
    )

    in_process(root, "train", "lbf", "--name", "mine", "--preset", "fast", *TINY_OPTIONS)
    assert worst[-1]["face"] not in [face["face"] for face in in_process(root, "snapshot", "--model", "mine")["faces"]]
    result = in_process(root, "evaluate", "mine", "--dataset", "300w")
    in_process(root, "export-model", "mine", "--format", "native", "--out", tmp_path / "mine.lcm")
    # The boxes as stored: rounding them to float32 can tip a tree's test.
    held_out = copy(held_out)
    held_out.boxes = np.array([row.box for row in rows_of(Workspace(root), "300w", splits=["test"])])
    assert (result["faces"], result["error"]) == (
        40,
        pytest.approx(error_of(load_student(tmp_path / "mine.lcm"), held_out), abs=1e-4),
    )
    card = (tmp_path / "mine.lcm.md").read_text()
    assert all(
        words in card for words in ("not for commercial use", "model-labelled", f"{result['error']:.2f}", "YuNet")
    )
    with pytest.raises(CuratorError, match="target dlib"):
        in_process(root, "export-model", "mine", "--format", "dlib", "--out", tmp_path / "mine.dat")

    in_process(
        root, "train", "lbf", "--name", "worse", "--stages", "1", "--trees", "4", "--views", "99", "--samples", "400"
    )
    assert "mine is better" in in_process(root, "compare", "worse", "mine", "--fail-if-worse")["answer"]
    assert "worse is worse" in refusal(root, "compare", "mine", "worse", "--fail-if-worse")
    reports = [option for name in ("a.html", "a.csv") for option in ("--report", tmp_path / name)]
    assert {row["verdict"] for row in in_process(root, "compare", "worse", "mine", *reports)["sets"]} == {"better"}
    assert "http" not in re.sub(r"base64,[^\"]*", "", (tmp_path / "a.html").read_text())
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 41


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
        ("export --format gif --out x", "pts"),
    ],
)
def test_a_failure_names_its_cause(workspace, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CuratorError, match=words):
        in_process(workspace.root, *arguments.split())


def test_the_app_refuses_the_network_without_a_login(empty):
    assert "needs a login" in refusal(empty.root, "app", "--host", "0.0.0.0")


def test_a_job_that_is_asked_for_twice_runs_once(empty, dark_photos):
    first, second = (jobs.submit(empty, ImportRequest(str(dark_photos), "dark")) for _ in range(2))
    assert first == second
    assert until(lambda: jobs.get(empty, first).result)["images"] == 30


def test_a_job_can_be_cancelled_and_a_dead_one_is_run_again(workspace):
    def running():
        job = jobs.submit(
            workspace,
            StudentRequest(method="ert", name="slow", preset="fast", changes=TINY | {"stages": 20, "views": 300}),
        )
        until(lambda: jobs.get(workspace, job).progress > 0.3)
        return job

    jobs.cancel(workspace, job := running())
    assert until(lambda: jobs.get(workspace, job).ended_at and jobs.get(workspace, job).state) == "cancelled"
    job = running()
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    (worker,) = (child for child in children if f"{workspace.root} jobs work {job}" in " ".join(child.cmdline()))
    worker.kill()
    assert until(lambda: jobs.get(workspace, job).ended_at and jobs.get(workspace, job).state) == "failed"
    assert "Stage 1 of 20" in jobs.log_path(workspace, job).read_text()
    assert in_process(workspace.root, "jobs", "rerun", job)["model"] == "slow"


@pytest.mark.slow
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
        import_dataset(empty, ImportRequest(str(dark_photos), "dark", domain="low light"))
        labelling.label(
            empty,
            labelling.LabelRequest(scheduler=address),
            lambda done, message: os.kill(processes[1].pid, signal.SIGKILL),
        )
        for spread, local in zip(rows_of(empty), rows_of(workspace, "dark"), strict=True):
            assert spread.name == local.name and np.allclose(spread.points, local.points, atol=0.3)

        monkeypatch.setitem(settings.PRESETS, "fast", {"stages": 1, "trees": 10, "views": 40, "samples": 200})
        remote = experiments.run_experiment(workspace, experiments.ExperimentRequest("gtx", scheduler=address))
        shutil.rmtree(workspace.cache_path(""))
        assert [row["sets"] for row in remote["rows"]] == [
            row["sets"] for row in experiments.run_experiment(workspace, experiments.ExperimentRequest("gtx"))["rows"]
        ]
    finally:
        for process in processes:
            process.kill()
            process.wait()
