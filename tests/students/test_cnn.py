"""What only the convolutional student does. The checks for all students are in test_predicting.py."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from landmarks.errors import CuratorError
from landmarks.schemes import IBUG, Scheme
from tests.students.helpers import miss
from training import load_student
from training.cnn.graph import network_with, weights_in
from training.cnn.settings import PATCH, CnnSettings
from training.cnn.trainer import train_cnn
from training.gtx.settings import Gtx
from training.networks import running

TINY = CnnSettings(steps=4, batch=4, views=24)


@pytest.fixture(scope="module")
def shipped():
    return load_student("student-cnn")


def error(student, faces):
    images = [faces.image(index) for index in range(len(faces))]
    return np.mean(list(map(miss, student.predict_batch(images, faces.boxes), faces.points)))


def test_it_predicts_without_torch():
    script = (
        "import sys, numpy; from training import load_student;"
        "load_student('student-cnn').predict(numpy.zeros((50, 50), 'u1'), (5, 5, 45, 45));"
        "print({'torch', 'sqlalchemy', 'streamlit'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_the_network_that_trains_is_the_graph_that_predicts(shipped):
    patch = np.random.default_rng(0).uniform(0, 255, (1, 1, PATCH, PATCH)).astype(np.float32)
    network = network_with(weights_in(shipped.graph), IBUG).cpu()
    assert np.allclose(
        network(torch.from_numpy(patch)).points.detach(), shipped._session.run(None, {"patch": patch})[0], atol=0.01
    )


def test_fine_tuning_learns_another_way_of_labelling(shipped, faces, unseen):
    def lower(some):
        return replace(some, points=some.points + np.array([0, 5]))

    settings = CnnSettings(steps=40, batch=8, views=200, start_share=0, gtx=Gtx.base())
    tuned = train_cnn(lower(faces), settings, start=shipped)
    assert error(tuned, lower(unseen)) < 0.7 * error(shipped, lower(unseen))


def test_another_scheme_starts_from_the_nearest_points(shipped, faces, unseen):
    def own(some):
        between = (some.points[:, [21]] + some.points[:, [22]]) / 2
        points = np.concatenate([some.points[:, [36, 45, 8]], between], 1)
        return replace(some, points=points, scheme=Scheme("own", ["a", "b", "c", "d"]))

    student = train_cnn(own(faces), replace(TINY, steps=1, rate=1e-6), start=shipped)
    images = [unseen.image(index) for index in range(len(unseen))]
    expected = own(replace(unseen, points=shipped.predict_batch(images, unseen.boxes))).points
    assert np.linalg.norm(student.predict_batch(images, unseen.boxes) - expected, axis=-1).mean(0).max() < 4
    assert student.fit(images[0], unseen.boxes[0]).hidden.shape == (4,)


def test_a_network_that_lacks_a_layer_is_refused(shipped):
    weights = {name: array for name, array in weights_in(shipped.graph).items() if not name.startswith("eyes.")}
    with pytest.raises(CuratorError):
        network_with(weights, IBUG)


def test_a_stopped_training_resumes_exactly(shipped, faces, tmp_path):
    def stop(done, message):
        if done > 0.5:
            raise KeyboardInterrupt

    few = faces.take(range(8))
    with pytest.raises(KeyboardInterrupt):
        train_cnn(few, TINY, start=shipped, progress=stop, checkpoint=tmp_path / "checkpoint")
    steps = []
    resumed = train_cnn(few, TINY, None, shipped, lambda _, message: steps.append(message), tmp_path / "checkpoint")
    assert sum(message.startswith("Training") for message in steps) == 2
    assert resumed.graph == train_cnn(few, TINY, start=shipped).graph != shipped.graph
    assert resumed.scheme == IBUG


def test_a_card_that_torch_cannot_run_on_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(running, "_runs_on", lambda device: device == "cpu")
    assert running.best_device.__wrapped__().type == "cpu"


def test_the_device_can_be_named(monkeypatch):
    monkeypatch.setenv("CURATOR_DEVICE", "CPU")
    assert running.best_device.__wrapped__().type == "cpu"
    monkeypatch.setenv("CURATOR_DEVICE", "gpu")
    with pytest.raises(CuratorError, match="CURATOR_DEVICE"):
        running.best_device.__wrapped__()
